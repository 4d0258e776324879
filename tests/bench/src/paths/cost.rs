//! What a short process costs from its start to its end, more finely than `/proc` counts.

use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sluicebox_harness::PATIENCE;

const POLL_INTERVAL: Duration = Duration::from_millis(1);
const POLLS_BETWEEN_QUESTIONS: u32 = 20;

/// In seconds and bytes.
#[derive(Clone, Copy)]
pub struct Cost {
    pub cpu: f64,
    pub clock: f64,
    pub peak_rss: f64,
}

/// Runs `command` until it ends, or is killed because it `is_done`. Then it has no status.
pub fn of(command: &mut Command, mut is_done: impl FnMut() -> bool) -> Result<(Cost, Option<ExitStatus>)> {
    let (cpu_before, began) = (cpu_of_children(), Instant::now());
    let mut child = command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let (mut peak_rss, mut polls) = (None, 0);
    let status = loop {
        peak_rss = peak_rss.max(sluicebox_harness::peak_rss_of(child.id()));
        polls += 1;
        match child.try_wait()? {
            Some(status) => break Some(status),
            None if polls % POLLS_BETWEEN_QUESTIONS == 0 && (is_done() || began.elapsed() > PATIENCE) => {
                break None;
            }
            None => std::thread::sleep(POLL_INTERVAL),
        }
    };
    let clock = began.elapsed();
    child.kill().and_then(|()| child.wait())?;
    ensure!(clock <= PATIENCE, "it hung");
    let peak_rss = peak_rss.context("cannot read its peak RSS")? as f64;
    Ok((Cost { cpu: cpu_of_children() - cpu_before, clock: clock.as_secs_f64(), peak_rss }, status))
}

/// The user and system seconds of all children that have been waited for.
#[allow(unsafe_code, reason = "the standard library does not wrap getrusage")]
fn cpu_of_children() -> f64 {
    // SAFETY: `rusage` is plain numbers, for which zeros are valid, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}
