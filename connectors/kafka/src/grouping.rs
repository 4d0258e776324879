//! Laying keyed records out partition by partition.
//!
//! librdkafka walks each partition's records long after they have left the cache. If they are
//! scattered among the others, every one costs it several misses; a copy now costs far less.

use std::num::NonZeroU16;

use sluicebox_record::{Label, RecordBatch};

use crate::native::murmur2_partition;

/// Records with one key or target keep their order. librdkafka still picks a key's partition, so a
/// count that is out of date, or another partitioner, costs only speed.
pub(crate) fn by_partition(batch: RecordBatch, partitions: usize) -> RecordBatch {
    let count = u16::try_from(partitions).ok().and_then(NonZeroU16::new);
    let (Some(labels), Some(count)) = (batch.labels(), count) else { return batch };
    let by_key = |label: Label<'_>| label.key().map_or(-1, |key| murmur2_partition(key, count));
    let partitions = labels.iter().map(|label| label.target_partition().unwrap_or_else(|| by_key(label)));
    let mut order: Vec<_> = partitions.zip(0u32..).collect();
    if order.is_sorted() {
        return batch;
    }
    order.sort_unstable_by_key(|&(partition, index)| i64::from(partition) << 32 | i64::from(index));
    batch.retain(order.into_iter().map(|(_, index)| index as usize)).rewrite(|record, output| {
        output.extend_from_slice(record);
        true
    })
}
