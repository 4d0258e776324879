//! What the pipelines from Kafka share, whatever they write to.

use sluicebox_engine::StreamError;
use sluicebox_kafka::{Assignment, ConsumeError};
use sluicebox_record::Consumed;

use crate::Counters;
use crate::config::ConsumePlan;
use crate::copy::count;

/// A group may assign any number; the budget bounds what they hold together.
pub(crate) const PARTITIONS: usize = 1 << 20;

/// Applies `where`, `select` and `drop`, and counts what is left out.
pub(crate) fn shape(
    plan: &ConsumePlan,
    counters: &Counters,
    Consumed { records, next_offset }: Consumed,
) -> Consumed {
    let Some(shaper) = &plan.shaper else { return Consumed { records, next_offset } };
    let before: u64 = records.iter().map(count).sum();
    let records = Vec::from_iter(records.into_iter().flat_map(|it| shaper.apply_consumed(it)));
    let filtered = before.saturating_sub(records.iter().map(count).sum());
    counters.records_read.add(filtered);
    counters.records_filtered.add(filtered);
    Consumed { records, next_offset }
}

/// The offset to which the log was cut back, if that is what `error` means.
pub(crate) fn cut(error: &StreamError) -> Option<u64> {
    match error.downcast_ref() {
        Some(ConsumeError::Truncated { offset, .. }) => Some(*offset),
        Some(ConsumeError::OutsideLog { offset, log, .. }) => (*offset > log.end).then_some(log.end),
        _ => None,
    }
}

pub(crate) async fn until_revoked<T>(assignment: &Assignment, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = assignment.revoked() => None,
        outcome = work => Some(outcome),
    }
}
