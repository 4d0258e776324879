//! What the pipelines from Kafka share, whatever they write to. The graph over a group's assignments is in `group`.

pub(crate) mod changelog;
mod drain;
mod group;

pub(crate) use drain::draining;
pub(crate) use group::{PartitionWriter, Setback, group_graph, leave, until_revoked};
use sluicebox_engine::{Source, StreamError};
use sluicebox_formats::Shaper;
use sluicebox_kafka::{Assignment, ConsumeError, Consumer, ConsumerOptions};
use sluicebox_record::{Consumed, Health, Impact, Pool, Troubles};

use crate::config::ConsumePlan;
use crate::copy::{Setting, filter};
use crate::decode::Decoding;
use crate::{Counters, RunError};

/// The source of a pipeline from Kafka.
pub(crate) struct Subscription {
    pub(crate) consumer: Consumer,
    pub(crate) decoding: Decoding,
    plan: ConsumePlan,
    setting: Setting,
    /// The partitions that cannot go on.
    stopped: Troubles,
}

impl Subscription {
    /// Waits for as long as Kafka is out of reach.
    pub(crate) async fn connect(plan: &ConsumePlan, setting: &Setting) -> Result<Self, RunError> {
        let Setting { budget, health, counters, .. } = setting;
        let decoding = Decoding::new(plan, setting)?;
        let consumer = open(plan, &budget.downloads, health).await?;
        let decoding = decoding.with_lags(changelog::warn_of_forgetful_topics(plan, health).await?);
        counters.work.lag.get_or_init(|| consumer.lag_meter());
        let stopped = Troubles::new(health.service("partitions", Impact::Report));
        Ok(Self { consumer, decoding, plan: plan.clone(), setting: setting.clone(), stopped })
    }

    /// The decoded and shaped records of a partition whose log begins at `first`, from offset `from` on.
    pub(crate) fn records(&self, assignment: &Assignment, first: u64, from: u64) -> Source<Consumed> {
        let (shaper, counters) = (self.plan.shaper.clone(), self.setting.counters.clone());
        let decoded = self.decoding.source(assignment, first, from);
        decoded.map(move |consumed| shape(shaper.as_ref(), &counters, consumed)).named("decode")
    }
}

pub(crate) async fn open(plan: &ConsumePlan, memory: &Pool, health: &Health) -> Result<Consumer, RunError> {
    let options = ConsumerOptions { topics: plan.topics.clone(), group: plan.group.clone() };
    Ok(Consumer::open(&plan.cluster, options, memory, health).await?)
}

/// Applies `where`, `select` and `drop`, and counts what is left out.
pub(crate) fn shape(shaper: Option<&Shaper>, counters: &Counters, consumed: Consumed) -> Consumed {
    let Some(shaper) = shaper else { return consumed };
    let shape = |decoded| filter(decoded, Some(counters), |decoded| shaper.apply_consumed(decoded));
    let Consumed { records, next_offset } = consumed;
    Consumed { records: records.into_iter().flat_map(shape).collect(), next_offset }
}

/// The offset to which the log was cut back, if that is what `error` means.
pub(crate) fn cut(error: &StreamError) -> Option<u64> {
    match error.downcast_ref() {
        Some(ConsumeError::Truncated { offset, .. }) => Some(*offset),
        Some(ConsumeError::OutsideLog { offset, log, .. }) => (*offset > log.end).then_some(log.end),
        _ => None,
    }
}
