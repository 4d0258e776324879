//! Printing topics up to their present end.

use std::sync::Arc;

use sluicebox_engine::{Completion, Graph, Keep, Merge, RunnableGraph, Sink, Source};
use sluicebox_formats::{Envelope, Shaper};
use sluicebox_kafka::{Assignment, Delivered};
use sluicebox_record::{Consumed, Decoded, Rejection, TopicPartition};

use crate::config::ConsumePlan;
use crate::consume::changelog::warn_of_forgetful_topics;
use crate::copy::{Setting, count, print};
use crate::decode::Decoding;
use crate::{Counters, RunError, consume};

pub(super) async fn print(
    plan: &ConsumePlan,
    envelope: bool,
    setting: &Setting,
) -> Result<RunnableGraph<Completion<()>>, RunError> {
    let consumer = consume::open(plan, &setting.budget.downloads, &setting.health).await?;
    let mut partitions = Vec::new();
    for assignment in consumer.partitions().await? {
        let start =
            assignment.resolve(&plan.start).await.map_err(|error| RunError::Input(error.to_string()))?;
        partitions.push((assignment, start));
    }
    let sizes = partitions.iter().map(|(assignment, start)| assignment.log().end.saturating_sub(*start));
    setting.total.get_or_init(|| sizes.sum());
    let mut decoding = Decoding::new(plan, setting)?;
    if partitions.iter().any(|(assignment, start)| *start > assignment.log().start) {
        decoding = decoding.with_lags(warn_of_forgetful_topics(plan, &setting.health).await?);
    }
    let printer = Printer {
        decoding,
        shaper: plan.shaper.clone(),
        envelope: envelope.then_some(Envelope { key: plan.decode_key, value: plan.decoded() }),
        counters: setting.counters.clone(),
    };
    let printed =
        Source::from_iter(partitions).flat_map_concat(move |(it, start)| printer.partition(&it, start));
    Ok(until_drained(printed).to_mat(Sink::ignore(), Keep::right))
}

/// A drain alone would let the partition in hand be printed to its end.
pub(crate) fn until_drained(source: Source<()>) -> Source<()> {
    source.via(Graph::create(|builder| {
        let (through, [other]) = builder.fan_in(Merge::eager());
        builder.add(&Source::never() >> other);
        through
    }))
}

#[derive(Clone)]
struct Printer {
    decoding: Decoding,
    shaper: Option<Shaper>,
    envelope: Option<Envelope>,
    counters: Arc<Counters>,
}

impl Printer {
    fn partition(&self, assignment: &Assignment, start: u64) -> Source<()> {
        let ([shaping, counting], partition) = ([self.clone(), self.clone()], assignment.partition().clone());
        (self.decoding.source(assignment, assignment.log().start, start))
            .map_concat(move |consumed| shaping.shape(consumed))
            .via(print::flow(self.envelope, None))
            .map(move |outcome| counting.report(&partition, outcome))
    }

    fn shape(&self, consumed: Consumed) -> Vec<Decoded> {
        let records = consume::shape(self.shaper.as_ref(), &self.counters, consumed).records;
        self.counters.records_read.add(records.iter().map(count).sum());
        records
    }

    fn report(&self, partition: &TopicPartition, outcome: Result<Delivered, Rejection>) {
        match outcome {
            Ok(Delivered { records, skipped }) => {
                self.counters.records_delivered.add(records);
                self.counters.skipped.add(skipped);
            }
            Err(Rejection { cause, message, position, .. }) => {
                self.counters.records_dead_lettered.add(1);
                self.counters.dead_letters.add(1);
                let offset = position.map_or(0, |position| position.offset);
                tracing::warn!("{partition}, offset {offset}: {message} [{cause}]");
            }
        }
    }
}
