//! A progress bar, redrawn in place on a terminal and printed line by line elsewhere.

use std::io::{IsTerminal, stderr};

const WIDTH: u64 = 30;

pub struct Progress {
    what: &'static str,
    total: u64,
    /// How many times it is drawn on the way to `total`.
    steps: u64,
    step: u64,
}

impl Progress {
    pub fn new(what: &'static str, total: u64) -> Self {
        let steps = if stderr().is_terminal() { 200 } else { 4 };
        Self { what, total, steps, step: 0 }
    }

    pub fn show(&mut self, done: u64) {
        let step = done * self.steps / self.total;
        if std::mem::replace(&mut self.step, step) == step {
            return;
        }
        let bar = "#".repeat((done * WIDTH / self.total) as usize);
        let end = if stderr().is_terminal() && done < self.total { '\r' } else { '\n' };
        eprint!("[{bar:width$}] {done} of {} {}{end}", self.total, self.what, width = WIDTH as usize);
    }
}
