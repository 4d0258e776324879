//! The time of a run, shared by its threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub struct Clock {
    start: Instant,
    pub length: Duration,
    cut_short: AtomicBool,
}

impl Clock {
    pub fn start(length: Duration) -> Self {
        Self { start: Instant::now(), length, cut_short: AtomicBool::new(false) }
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn is_running(&self) -> bool {
        self.elapsed() < self.length && !self.cut_short.load(Ordering::Relaxed)
    }

    pub fn cut_short(&self) {
        self.cut_short.store(true, Ordering::Relaxed);
    }

    /// Yields once a second while the run lasts. Seconds that the caller misses are skipped.
    pub fn seconds(&self) -> impl Iterator<Item = Duration> {
        std::iter::from_fn(|| {
            std::thread::sleep(Duration::from_secs(1) - Duration::new(0, self.elapsed().subsec_nanos()));
            self.is_running().then(|| self.elapsed())
        })
    }
}

/// Such as `07:30`.
pub fn minutes_and_seconds(time: Duration) -> String {
    format!("{:02}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}
