//! Where a pipeline's unfinished work can be looked up.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicebox_kafka::{Lag, LagMeter};
use tokio::time::timeout;

use super::report::{ObjectInFlight, PartitionLag};
use crate::copy::Origin;
use crate::exactly_once::Owner;

/// After this, the brokers' last answer has to do.
const PATIENCE: Duration = Duration::from_secs(2);

/// It keeps nothing alive, so nobody has to report that work has ended.
#[derive(Default)]
pub(crate) struct Work {
    objects: Mutex<Vec<(Instant, Weak<Origin>)>>,
    pub(crate) lag: OnceLock<LagMeter>,
    pub(crate) owner: OnceLock<Weak<Owner>>,
    pub(super) shards: Mutex<Vec<Weak<super::ShardGauge>>>,
    pub(super) last_backlog: Mutex<Option<u64>>,
}

impl Work {
    /// Lists `origin` as in flight until it is dropped.
    pub(crate) fn begin(&self, origin: &Arc<Origin>) {
        let mut objects = self.objects.lock();
        if objects.len() == objects.capacity() {
            objects.retain(|(_, origin)| origin.strong_count() > 0);
            let room = objects.len();
            objects.reserve(room);
        }
        objects.push((Instant::now(), Arc::downgrade(origin)));
    }

    pub(super) fn objects_in_flight(&self) -> u64 {
        self.objects.lock().iter().filter(|(_, origin)| origin.strong_count() > 0).count() as u64
    }

    pub(super) fn oldest_objects(&self, most: usize) -> Vec<ObjectInFlight> {
        let describe = |(began, origin): (Instant, Weak<Origin>)| {
            let origin = origin.upgrade()?;
            let size = origin.size();
            Some(ObjectInFlight {
                object: origin.object().to_string(),
                seconds: began.elapsed().as_secs_f64(),
                fetched: origin.fetched().min(size.unwrap_or(u64::MAX)),
                size,
            })
        };
        let objects = self.objects.lock().clone();
        objects.into_iter().filter_map(describe).take(most).collect()
    }

    pub(super) async fn refresh(&self) {
        if let Some(meter) = self.lag.get() {
            let _ = timeout(PATIENCE, meter.refresh()).await;
        }
        if let Some(owner) = self.owner.get().and_then(Weak::upgrade)
            && let Ok(backlog) = timeout(PATIENCE, owner.fleet.backlog()).await
        {
            *self.last_backlog.lock() = Some(backlog);
        }
    }

    pub(super) fn partitions(&self) -> Vec<PartitionLag> {
        let describe = |Lag { partition, unread, uncommitted }| PartitionLag {
            topic: partition.topic.to_string(),
            partition: partition.partition,
            lag: unread,
            uncommitted,
        };
        self.lag.get().into_iter().flat_map(LagMeter::lags).map(describe).collect()
    }
}

impl fmt::Debug for Work {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Work").finish_non_exhaustive()
    }
}
