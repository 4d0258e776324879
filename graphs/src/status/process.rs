//! What the process takes of the machine, from Linux's `/proc`.

use std::fs;

use super::report::Usage;
use crate::worker::cores;

/// `/proc` counts in these on every architecture that we run on.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn usage(memory_limit: usize) -> Usage {
    Usage {
        memory_limit: memory_limit as u64,
        resident: resident(),
        open_files: fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as u64),
        cpu_seconds: cpu_seconds(),
        cores: cores() as u64,
        cores_busy: None,
    }
}

pub(super) fn cpu_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // Counted from the end of the program's name, which may hold spaces.
    let user_and_system = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    let ticks: Option<f64> = user_and_system.map(|field| field.parse::<f64>().ok()).sum();
    Some(ticks? / TICKS_PER_SECOND)
}

fn resident() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024)
}
