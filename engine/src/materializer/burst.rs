//! Letting a thread that starts many small graphs get ahead, while that pays.
//!
//! A woken worker tends to take the core of the thread that woke it. It runs the one graph and
//! sleeps, and the two change places for every graph. If it yields the core instead of sleeping, it
//! comes back to a batch. On a busy machine the core may go to a stranger for milliseconds, so after
//! a yield that brought too little it does without for long enough to make up for it.

use std::thread;
use std::time::{Duration, Instant};

/// About what sleeping and being woken costs, and so the most that a yield may take for each island.
const COST_OF_SLEEP: Duration = Duration::from_micros(10);
/// Islands that arrive this soon after the thread ran out of them come in a burst.
const GAP: Duration = Duration::from_micros(50);
/// A wasted yield is followed by this many times as long without any.
const PENALTY: u32 = 100;

pub(super) struct Burst {
    under_way: bool,
    /// Islands since the thread last waited for one.
    in_a_row: u32,
    no_yield_before: Instant,
}

impl Burst {
    pub(super) fn new() -> Self {
        Self { under_way: false, in_a_row: 0, no_yield_before: Instant::now() }
    }

    /// Awaits the next island.
    pub(super) async fn wait<T>(&mut self, next: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let next = next.await;
        self.under_way = began.elapsed() < GAP;
        self.in_a_row = 0;
        next
    }

    /// Counts an island that was there without waiting.
    pub(super) fn count(&mut self) {
        self.in_a_row = self.in_a_row.saturating_add(1);
    }

    /// For a thread with no island left. `arrived` counts those that are waiting for it.
    pub(super) fn give_way(&mut self, arrived: impl Fn() -> usize) {
        let busy = self.in_a_row > 1;
        let began = (self.under_way || busy).then(Instant::now);
        let Some(began) = began.filter(|now| *now >= self.no_yield_before) else { return };
        let mut before = began;
        loop {
            thread::yield_now();
            let (now, arrived) = (Instant::now(), arrived());
            if now - before > COST_OF_SLEEP.mul_f64((arrived + 1) as f64) {
                self.no_yield_before = now + (now - before) * PENALTY;
            }
            // With a core to itself it has merely caught up, and the next is not far off.
            if arrived > 0 || !busy || now - began > COST_OF_SLEEP {
                return;
            }
            before = now;
        }
    }
}
