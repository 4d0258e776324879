//! How far behind its logs a consumer is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use rdkafka::Offset;
use sluicebox_record::TopicPartition;
use tokio::sync::Mutex;

use super::tenure::Tenure;
use super::{Consumer, Shared};

/// How far one partition has been read, and where its log was last seen to end.
#[derive(Default)]
pub(super) struct Reach {
    read: AtomicU64,
    end: AtomicU64,
}

impl Reach {
    pub(super) fn read_to(&self, offset: u64) {
        self.read.store(offset, Relaxed);
    }
}

/// What is left to do in one partition, in offsets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lag {
    /// The partition.
    pub partition: TopicPartition,
    /// In the log, and not yet emitted by the partition's source.
    pub unread: u64,
    /// Emitted, and not yet [committed](crate::Assignment::commit).
    pub uncommitted: u64,
}

/// Measures a consumer's lag without keeping it alive.
#[derive(Debug)]
pub struct LagMeter {
    consumer: Weak<Shared>,
    asking: Arc<Mutex<()>>,
}

impl Consumer {
    /// A meter for the partitions that are ours at any time.
    pub fn lag_meter(&self) -> LagMeter {
        LagMeter { consumer: Arc::downgrade(&self.0), asking: Arc::default() }
    }
}

impl LagMeter {
    /// Asks where the logs end, once; a stalled partition is not fetched, so fetching would not tell.
    /// The answer counts even if this future is dropped.
    pub async fn refresh(&self) {
        let asking = self.asking.clone().lock_owned().await;
        let Some(lookup) = self.consumer.upgrade().map(|consumer| consumer.lookup.clone()) else { return };
        let tenures = self.tenures();
        let ask = move || {
            let partitions = Vec::from_iter(tenures.iter().map(|tenure| tenure.partition.clone()));
            let ends = lookup.offsets(&partitions, Offset::End).unwrap_or_default();
            for (tenure, end) in tenures.iter().zip(ends) {
                tenure.reach.end.store(end.unwrap_or(0), Relaxed);
            }
            drop(asking);
        };
        let _ = tokio::task::spawn_blocking(ask).await;
    }

    /// The lag of each partition that has a position, as of the last [`refresh`](Self::refresh) that was
    /// answered.
    pub fn lags(&self) -> Vec<Lag> {
        let lag = |tenure: Arc<Tenure>| {
            let committed = (*tenure.offset.lock())?;
            let read = tenure.reach.read.load(Relaxed).max(committed);
            let unread = tenure.reach.end.load(Relaxed).saturating_sub(read);
            Some(Lag { partition: tenure.partition.clone(), unread, uncommitted: read - committed })
        };
        self.tenures().into_iter().filter_map(lag).collect()
    }

    /// In order, and one for each partition.
    fn tenures(&self) -> Vec<Arc<Tenure>> {
        let Some(consumer) = self.consumer.upgrade() else { return Vec::new() };
        let mut tenures = Vec::from_iter(consumer.tenures.lock().iter().filter_map(Weak::upgrade));
        tenures.retain(|tenure| !tenure.is_revoked() && !tenure.is_released());
        tenures.sort_by(|left, right| left.partition.cmp(&right.partition));
        tenures.dedup_by(|left, right| left.partition == right.partition);
        tenures
    }
}
