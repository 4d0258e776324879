//! The one retry schedule: an outage is waited out for ever, gently.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(5);

static RETRIES: AtomicU64 = AtomicU64::new(0);

/// Delays that double from 100 ms to 5 s, each lengthened at random by up to as much again.
#[derive(Debug)]
pub struct Backoff(ExponentialBackoff);

impl Default for Backoff {
    fn default() -> Self {
        let schedule = ExponentialBuilder::new().with_min_delay(FIRST_DELAY).with_max_delay(LONGEST_DELAY);
        Self(schedule.with_jitter().without_max_times().build())
    }
}

impl Backoff {
    /// How many delays the whole process has been given.
    pub fn retries() -> u64 {
        RETRIES.load(Relaxed)
    }

    /// The next delay.
    pub fn next_delay(&mut self) -> Duration {
        RETRIES.fetch_add(1, Relaxed);
        self.0.next().unwrap_or(LONGEST_DELAY)
    }

    /// Sleeps for the next delay.
    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next_delay()).await;
    }
}
