//! When to restart, and after how long.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::StreamError;

/// The schedule of `restart_with_backoff`. Restart `n`, from zero, waits for
/// `min(max, min × 2ⁿ) × (1 + random × random_factor)`, so the jitter can exceed `max`.
///
/// By default every failure restarts, without limit, and completion does not.
#[derive(Clone)]
#[must_use]
pub struct RestartSettings {
    min: Duration,
    max: Duration,
    random_factor: f64,
    max_restarts: Option<u32>,
    pub(super) reset_after: Duration,
    on_completion: bool,
    on_failure: Arc<dyn Fn(&StreamError) -> bool + Send + Sync>,
}

impl RestartSettings {
    /// Delays that double from `min` to `max`, with a random factor of 0.2. An attempt that outlives
    /// `min` starts the count again.
    pub fn new(min: Duration, max: Duration) -> Self {
        assert!(!min.is_zero() && min <= max, "a backoff needs 0 < min ≤ max");
        let on_failure = Arc::new(|_: &StreamError| true);
        Self {
            min,
            max,
            random_factor: 0.2,
            max_restarts: None,
            reset_after: min,
            on_completion: false,
            on_failure,
        }
    }

    /// By how much, at most, chance lengthens a delay: 0 for not at all, 1 for as much again.
    pub fn random_factor(self, random_factor: f64) -> Self {
        assert!((0.0..=1.0).contains(&random_factor), "a random factor lies between 0 and 1");
        Self { random_factor, ..self }
    }

    /// Gives up after `count` restarts in a row, where an attempt that outlives `within` starts the
    /// count, and the delays, again.
    pub fn max_restarts(self, count: u32, within: Duration) -> Self {
        Self { max_restarts: Some(count), reset_after: within, ..self }
    }

    /// Restarts only on the failures that match.
    pub fn restart_on(self, matches: impl Fn(&StreamError) -> bool + Send + Sync + 'static) -> Self {
        Self { on_failure: Arc::new(matches), ..self }
    }

    /// Also restarts an attempt that completes, or a sink that is satisfied.
    pub fn also_on_completion(self) -> Self {
        Self { on_completion: true, ..self }
    }

    /// The delay before the next attempt, if there is to be one, after `restarts` in a row.
    pub(super) fn delay(&self, end: &Result<(), StreamError>, restarts: u32) -> Option<Duration> {
        let wanted = end.as_ref().map_or_else(|error| (self.on_failure)(error), |()| self.on_completion);
        (wanted && self.max_restarts.is_none_or(|most| restarts < most)).then(|| {
            let plain = self.min.saturating_mul(2u32.saturating_pow(restarts)).min(self.max);
            plain.saturating_add(plain.mul_f64(fastrand::f64() * self.random_factor))
        })
    }
}

impl fmt::Debug for RestartSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RestartSettings")
            .field("min", &self.min)
            .field("max", &self.max)
            .finish_non_exhaustive()
    }
}
