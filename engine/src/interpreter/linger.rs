//! Spinning for a moment instead of sleeping, while that pays.
//!
//! Two busy islands on either side of a small boundary wait for each other every few elements.
//! Sleeping and being woken costs some ten microseconds, and the other side's answer takes under
//! one. So an island with a channel keeps an account: an answer earns what sleeping would have
//! cost, and spinning spends it. When the account is empty it sleeps, and tries again ever more rarely.

use std::hint::spin_loop;
use std::time::{Duration, Instant};

/// Less than a sleep really costs, so that spinning has to win clearly.
const COST_OF_SLEEP: Duration = Duration::from_micros(5);
/// Enough for the other side to wake up, if it has gone to sleep.
const FULL_ACCOUNT: Duration = Duration::from_micros(60);
/// Sleeps before the first try, which short-lived graphs never reach, and between two at the most.
const FIRST_PAUSE: u32 = 32;
const LONGEST_PAUSE: u32 = 4096;

pub(super) struct Linger {
    account: Duration,
    sleeps: u32,
    pause: u32,
    /// Answers since the account was last opened.
    answers: u32,
}

impl Default for Linger {
    fn default() -> Self {
        Self { account: Duration::ZERO, sleeps: 0, pause: FIRST_PAUSE, answers: 0 }
    }
}

impl Linger {
    /// Returns whether `answered` came true while it was worth waiting.
    pub(super) fn wait(&mut self, has_channel: impl FnOnce() -> bool, answered: impl Fn() -> bool) -> bool {
        if self.account.is_zero() && !self.reopen(has_channel) {
            return false;
        }
        let began = Instant::now();
        let mut spent = Duration::ZERO;
        while spent < self.account {
            for _ in 0..8 {
                if answered() {
                    self.account = (self.account - spent + COST_OF_SLEEP).min(FULL_ACCOUNT);
                    self.answers = self.answers.saturating_add(1);
                    return true;
                }
                spin_loop();
            }
            spent = began.elapsed();
        }
        // After a long run of answers, this is more likely a hiccup than a change of pace.
        self.pause =
            if self.answers > LONGEST_PAUSE / FIRST_PAUSE { 1 } else { (self.pause * 2).min(LONGEST_PAUSE) };
        (self.account, self.answers) = (Duration::ZERO, 0);
        false
    }

    fn reopen(&mut self, has_channel: impl FnOnce() -> bool) -> bool {
        self.sleeps += 1;
        if self.sleeps >= self.pause {
            self.sleeps = 0;
            self.account = if has_channel() { FULL_ACCOUNT } else { Duration::ZERO };
        }
        !self.account.is_zero()
    }
}
