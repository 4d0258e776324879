//! A changelog's rows are rebuilt from its topic, so the topic must not forget what the reader still needs.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use sluicebox_engine::Source;
use sluicebox_kafka::{Administrator, TopicDescription, Topics};
use sluicebox_record::{Consumed, Health, TopicPartition};

use crate::RunError;
use crate::config::ConsumePlan;

/// For how long a record leaves the earlier ones of its key alone.
#[derive(Default)]
pub(crate) struct CompactionLags {
    pipeline: Arc<str>,
    /// Of each compacted topic that has one, in milliseconds.
    by_topic: HashMap<String, i64>,
}

impl CompactionLags {
    /// Warns if the first of the `records` at or after `from` is old enough to have replaced one before it.
    pub(crate) fn watch(
        &self,
        records: Source<Consumed>,
        partition: &TopicPartition,
        from: u64,
    ) -> Source<Consumed> {
        let Some(&lag) = self.by_topic.get(&*partition.topic) else { return records };
        let (pipeline, partition) = (self.pipeline.clone(), partition.clone());
        let mut has_looked = false;
        records.inspect(move |consumed| {
            if has_looked || consumed.next_offset <= from {
                return;
            }
            let Some(time) = first_time(consumed, from) else { return };
            has_looked = true;
            if Timestamp::now().as_millisecond().saturating_sub(time) > lag {
                tracing::warn!(
                    pipeline = &*pipeline,
                    "the changelog of {partition} goes on at offset {from}, from records older than \
                     `min.compaction.lag.ms`, so deletes may be missing and updates may appear as inserts; \
                     raise that setting"
                );
            }
        })
    }
}

fn first_time(consumed: &Consumed, from: u64) -> Option<i64> {
    consumed.records.iter().flatten().find_map(|batch| {
        let index = (0..batch.len()).find(|&index| batch.position(index).offset >= from)?;
        batch.labels()?.get(index).timestamp()
    })
}

/// Gives the lags of the topics that it has no need to warn of yet.
pub(crate) async fn warn_of_forgetful_topics(
    plan: &ConsumePlan,
    health: &Health,
) -> Result<CompactionLags, RunError> {
    let mut lags = CompactionLags { pipeline: plan.name.as_str().into(), by_topic: HashMap::new() };
    let (Some(_), Topics::Named(topics)) = (&plan.changelog, &plan.topics) else { return Ok(lags) };
    let administrator = Administrator::new(&plan.cluster, health)?;
    for topic in topics {
        let Some(description) = administrator.describe(topic).await else { continue };
        if let Some(fix) = fix(&description) {
            tracing::warn!(
                pipeline = plan.name,
                "topic `{topic}` may drop old rows that the changelog needs after a restart; {fix}"
            );
        } else if let Some(lag) = compaction_lag(&description) {
            lags.by_topic.insert(topic.clone(), lag);
        }
    }
    Ok(lags)
}

fn compaction_lag(topic: &TopicDescription) -> Option<i64> {
    let is_compacted = topic.effective.get("cleanup.policy")?.contains("compact");
    topic.effective.get("min.compaction.lag.ms").filter(|_| is_compacted)?.parse().ok()
}

fn fix(topic: &TopicDescription) -> Option<&'static str> {
    let setting = |name: &str| topic.effective.get(name).map(String::as_str);
    let policy = setting("cleanup.policy")?;
    let is_limited = ["retention.ms", "retention.bytes"].into_iter().any(|name| setting(name) != Some("-1"));
    if policy.contains("delete") && is_limited {
        return Some("set `cleanup.policy=compact`");
    }
    let is_eager = compaction_lag(topic) == Some(0);
    is_eager.then_some("set `min.compaction.lag.ms` to more than this reader is ever behind")
}
