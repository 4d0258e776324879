//! The processes that a contender has started, whose cost is its own.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use sluicebox_harness::{Process, cpu_time_of, peak_rss_of};

/// They are killed on drop, as the end of their parent would not end them.
#[derive(Default)]
pub struct Children(Vec<u32>);

impl Children {
    /// Those that `parent` has now.
    pub fn of(parent: &Process) -> Result<Self> {
        let ids =
            fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mark = format!("\nPPid:\t{}\n", parent.id());
        let is_child =
            |id: &u32| fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|it| it.contains(&mark));
        Ok(Self(ids.filter(is_child).collect()))
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        self.0.iter().map(|id| cpu_time_of(*id).context("a child process has ended")).sum()
    }

    /// The sum of their peaks.
    pub fn peak_rss(&self) -> u64 {
        self.0.iter().filter_map(|id| peak_rss_of(*id)).sum()
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        for id in &self.0 {
            let _ = xtask::process::signal(*id, "KILL");
        }
    }
}
