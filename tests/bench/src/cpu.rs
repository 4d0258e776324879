//! CPU time, user and system together, as Linux reports it.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use sluicebox_harness::Process;

/// The unit of `/proc/stat`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// The CPU time of all of a process's threads.
#[derive(Clone, Copy, Default)]
pub struct ProcessCpu {
    /// Everything but `jit`; garbage collection counts.
    pub work: Duration,
    /// A JVM's compiler threads. What they still do after the warm-up is warm-up too.
    pub jit: Duration,
}

impl ProcessCpu {
    pub fn read(process: &Process) -> Result<Self> {
        let total = process.cpu_time().context("cannot read its CPU time")?;
        let is_compiler = |thread: &Path| {
            fs::read_to_string(thread.join("comm")).is_ok_and(|name| name.contains("CompilerThre"))
        };
        let threads = fs::read_dir(format!("/proc/{}/task", process.id()))?.flatten();
        let compilers = threads.map(|it| it.path()).filter(|it| is_compiler(it));
        let jit = compilers.map(|it| of_thread(&it)).sum::<Result<_>>()?;
        Ok(Self { work: total.saturating_sub(jit), jit })
    }

    pub fn since(self, earlier: Self) -> Self {
        Self { work: self.work.saturating_sub(earlier.work), jit: self.jit.saturating_sub(earlier.jit) }
    }
}

pub fn of_this_thread() -> Result<Duration> {
    of_thread(Path::new("/proc/thread-self"))
}

fn of_thread(dir: &Path) -> Result<Duration> {
    let stat = fs::read_to_string(dir.join("schedstat"))?;
    let nanoseconds = stat.split(' ').next().unwrap_or_default();
    Ok(Duration::from_nanos(nanoseconds.parse()?))
}

/// The time for which all cores together have been busy.
pub fn of_machine() -> Result<Duration> {
    const USER_NICE_SYSTEM_IRQ_SOFTIRQ: [usize; 5] = [1, 2, 3, 6, 7];
    let stat = fs::read_to_string("/proc/stat")?;
    let fields: Vec<&str> = stat.split_whitespace().take(8).collect();
    let ticks = USER_NICE_SYSTEM_IRQ_SOFTIRQ.map(|index| fields[index].parse::<f64>());
    Ok(CLOCK_TICK.mul_f64(ticks.into_iter().sum::<Result<f64, _>>()?))
}
