//! A changelog's rows are rebuilt from its topic, so the topic must not forget what the reader still needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sluicebox_engine::Source;
use sluicebox_kafka::{Administrator, Forgets, TopicDescription};
use sluicebox_record::{Consumed, Health, TopicPartition};

use crate::RunError;
use crate::config::ConsumePlan;

/// For how long a record leaves the earlier ones of its key alone.
#[derive(Default)]
pub(crate) struct CompactionLags {
    pipeline: Arc<str>,
    /// For each topic whose settings are known, its compaction if it has any.
    by_topic: HashMap<String, Option<Compaction>>,
}

/// In milliseconds.
#[derive(Clone, Copy)]
struct Compaction {
    lag: u64,
    /// For how much longer a tombstone stays.
    tombstones: u64,
}

impl CompactionLags {
    /// What a partition may have lost whose log begins at `first`. Unknown settings are taken for the worst.
    pub(crate) fn forgets(&self, partition: &TopicPartition, first: u64) -> Forgets {
        match self.by_topic.get(&*partition.topic) {
            _ if first > 0 => Forgets::Anything,
            Some(None) => Forgets::Nothing,
            Some(Some(Compaction { lag, .. })) => Forgets::Replaced(Duration::from_millis(*lag)),
            None => Forgets::Replaced(Duration::ZERO),
        }
    }

    /// Warns if the first of the `records` at or after `from` is old enough to have replaced one before it.
    pub(crate) fn watch(
        &self,
        records: Source<Consumed>,
        partition: &TopicPartition,
        from: u64,
    ) -> Source<Consumed> {
        let Some(&Some(Compaction { lag, tombstones })) = self.by_topic.get(&*partition.topic) else {
            return records;
        };
        let (pipeline, partition) = (self.pipeline.clone(), partition.clone());
        let mut has_looked = false;
        records.inspect(move |consumed| {
            if has_looked || consumed.next_offset <= from {
                return;
            }
            let Some(time) = first_time(consumed, from) else { return };
            has_looked = true;
            let (setting, harm) = match u64::try_from(Timestamp::now().as_millisecond().saturating_sub(time))
            {
                Ok(age) if age > lag.saturating_add(tombstones) => {
                    ("delete.retention.ms", "deletes may be missing")
                }
                // A lag of 0 was warned of at the start.
                Ok(age) if age > lag && lag > 0 => (
                    "min.compaction.lag.ms",
                    "updates may appear as inserts, and deletes with only their key",
                ),
                _ => return,
            };
            tracing::warn!(
                pipeline = &*pipeline,
                "the changelog of {partition} goes on at offset {from}, from records older than `{setting}`, \
                 so {harm}; raise that setting"
            );
        })
    }
}

fn first_time(consumed: &Consumed, from: u64) -> Option<i64> {
    consumed.records.iter().flatten().find_map(|batch| {
        let index = (0..batch.len()).find(|&index| batch.position(index).offset >= from)?;
        batch.labels()?.get(index).timestamp()
    })
}

/// Gives the lags of those that the plan names or matches.
pub(crate) async fn warn_of_forgetful_topics(
    plan: &ConsumePlan,
    health: &Health,
) -> Result<CompactionLags, RunError> {
    let mut lags = CompactionLags { pipeline: plan.name.as_str().into(), by_topic: HashMap::new() };
    if plan.changelog.is_none() {
        return Ok(lags);
    }
    let administrator = Administrator::new(&plan.cluster, health)?;
    for topic in &administrator.resolve(&plan.topics).await? {
        let Some(description) = administrator.describe(topic).await else { continue };
        if let Some(fix) = fix(&description) {
            tracing::warn!(
                pipeline = plan.name,
                "topic `{topic}` may drop old rows that the changelog needs after a restart; {fix}"
            );
        }
        if !description.effective.is_empty() {
            lags.by_topic.insert(topic.clone(), compaction(&description));
        }
    }
    Ok(lags)
}

fn compaction(topic: &TopicDescription) -> Option<Compaction> {
    let number = |name: &str| topic.effective.get(name).and_then(|it| it.parse().ok()).unwrap_or(0);
    let is_compacted = topic.effective.get("cleanup.policy")?.contains("compact");
    is_compacted.then(|| Compaction {
        lag: number("min.compaction.lag.ms"),
        tombstones: number("delete.retention.ms"),
    })
}

fn fix(topic: &TopicDescription) -> Option<&'static str> {
    let setting = |name: &str| topic.effective.get(name).map(String::as_str);
    let policy = setting("cleanup.policy")?;
    let is_limited = ["retention.ms", "retention.bytes"].into_iter().any(|name| setting(name) != Some("-1"));
    if policy.contains("delete") && is_limited {
        return Some("set `cleanup.policy=compact`");
    }
    let is_eager = compaction(topic).is_some_and(|it| it.lag == 0);
    is_eager.then_some("set `min.compaction.lag.ms` to more than this reader is ever behind")
}
