//! A stage's keyed timers.

use std::pin::Pin;
use std::task;
use std::time::Duration;

use tokio::time::{Sleep, sleep};

/// Names one of a stage's timers.
pub type TimerKey = &'static str;

struct Timer {
    key: TimerKey,
    due: Pin<Box<Sleep>>,
    period: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Timers(Vec<Timer>);

impl Timers {
    pub(super) fn schedule(&mut self, key: TimerKey, delay: Duration, period: Option<Duration>) {
        self.cancel(key);
        self.0.push(Timer { key, due: Box::pin(sleep(delay)), period });
    }

    pub(super) fn cancel(&mut self, key: TimerKey) {
        self.0.retain(|timer| timer.key != key);
    }

    /// Takes one timer that is due. A periodic one goes to the back, so that it starves no other.
    pub(super) fn poll_due(&mut self, cx: &mut task::Context<'_>) -> Option<TimerKey> {
        let index = self.0.iter_mut().position(|timer| timer.due.as_mut().poll(cx).is_ready())?;
        let Timer { key, period, .. } = self.0.remove(index);
        if let Some(delay) = period {
            self.schedule(key, delay, period);
        }
        Some(key)
    }
}
