//! How far behind the shards are that a worker reads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Work;
use super::report::ShardLag;

/// Lists a shard for as long as it lives.
pub(crate) struct ShardGauge {
    shard: String,
    /// What the last reply said, and when it came.
    behind: Mutex<(Duration, Instant)>,
}

impl ShardGauge {
    pub(crate) fn note(&self, behind: Duration) {
        *self.behind.lock() = (behind, Instant::now());
    }
}

impl Work {
    pub(crate) fn follow(&self, shard: &str) -> Arc<ShardGauge> {
        let gauge =
            Arc::new(ShardGauge { shard: shard.into(), behind: (Duration::ZERO, Instant::now()).into() });
        let mut shards = self.shards.lock();
        shards.retain(|gauge| gauge.strong_count() > 0);
        shards.push(Arc::downgrade(&gauge));
        gauge
    }

    /// The furthest behind come first.
    pub(super) fn shard_lags(&self) -> Vec<ShardLag> {
        let read = |gauge: Arc<ShardGauge>| {
            let (behind, since) = *gauge.behind.lock();
            ShardLag { shard: gauge.shard.clone(), seconds_behind: (behind + since.elapsed()).as_secs_f64() }
        };
        let mut lags =
            Vec::from_iter(self.shards.lock().iter().filter_map(|gauge| gauge.upgrade()).map(read));
        lags.sort_by(|left, right| right.seconds_behind.total_cmp(&left.seconds_behind));
        lags
    }
}
