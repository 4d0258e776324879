//! The trials that start from a full topic: archiving it, and restoring its backup.

pub mod archive;
mod backlog;
mod filler;
mod peer;
pub mod restore;

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
pub use backlog::{Backlog, FIELD, VALUES, ValueFinder};
pub use filler::Filler;
use sluicebox_harness::{Process, Scratch};

use crate::meter::Meter;

const LONGEST_RUN: Duration = Duration::from_secs(10 * 60);
/// A process whose CPU time stands all but still for this long is waiting for what will not come.
const STALL: (Duration, Duration) = (Duration::from_secs(15), Duration::from_millis(200));
const POLL_INTERVAL: Duration = Duration::from_millis(40);

/// Starts a contender, and measures it from its first instruction.
pub fn start_measured(command: &mut Command, dir: &Scratch) -> Result<(Process, Meter)> {
    let spawned = Instant::now();
    let process = Process::spawn(command, &dir.path().join("log"));
    let meter = Meter::start(&process)?.since_spawn(spawned);
    Ok((process, meter))
}

/// Tells that a process has ended without reaping it, after which its CPU time would be gone.
fn has_ended(process: &Process) -> bool {
    process.peak_rss().is_none()
}

/// Waits for `is_done`, and fails if the process ends or stalls first.
pub fn watch(process: &Process, mut is_done: impl FnMut() -> bool) -> Result<()> {
    let (began, mut last_busy) = (Instant::now(), (Instant::now(), Duration::ZERO));
    loop {
        let had_ended = has_ended(process);
        if is_done() {
            return Ok(());
        }
        ensure!(!had_ended, "it ended early:\n{}", process.output());
        if let Some(cpu) = process.cpu_time().filter(|cpu| *cpu > last_busy.1 + STALL.1) {
            last_busy = (Instant::now(), cpu);
        }
        let is_moving = last_busy.0.elapsed() < STALL.0 && began.elapsed() < LONGEST_RUN;
        ensure!(is_moving, "it hung:\n{}", process.output());
        thread::sleep(POLL_INTERVAL);
    }
}
