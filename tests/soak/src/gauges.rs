//! What the measured worker holds over time, and whether that is flat.

use std::time::Duration;
use std::{fmt, fs};

use sluicebox_harness::Worker;

use crate::clock::{Clock, minutes_and_seconds};

const ROWS: usize = 10;

struct Gauge {
    name: &'static str,
    read: fn(u32) -> Option<u64>,
    /// How far its level may rise and still count as flat.
    slack: u64,
}

/// Pages of the program are left out of memory: more of them are loaded as faults reach more code.
const GAUGES: [Gauge; 3] = [
    Gauge { name: "private RSS in KiB", read: |pid| status_field(pid, "RssAnon:"), slack: 6 << 10 },
    Gauge { name: "file descriptors", read: open_files, slack: 8 },
    Gauge { name: "threads", read: |pid| status_field(pid, "Threads:"), slack: 2 },
];

fn status_field(pid: u32, name: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.split_once(name)?.1.split_whitespace().next()?.parse().ok()
}

fn open_files(pid: u32) -> Option<u64> {
    Some(fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as u64)
}

struct Reading {
    time: Duration,
    /// One for each of [`GAUGES`].
    values: Vec<u64>,
}

/// A reading for each second.
#[derive(Default)]
pub struct History {
    readings: Vec<Reading>,
    unhealthy_seconds: u32,
    ended_at: Option<Duration>,
}

impl History {
    /// Watches the worker until the run ends, and asks it what a prober and a scraper would.
    pub fn record(worker: &mut Worker, clock: &Clock) -> Self {
        let mut history = Self::default();
        for time in clock.seconds() {
            if worker.exit_status().is_some() {
                history.ended_at = Some(time);
                clock.cut_short();
            }
            let values = Option::from_iter(GAUGES.iter().map(|gauge| (gauge.read)(worker.id())));
            history.readings.extend(values.map(|values| Reading { time, values }));
            history.unhealthy_seconds += u32::from(worker.get("/healthz").is_none_or(|it| it.0 != 200));
            worker.get("/metrics");
        }
        history
    }

    pub fn failures(&self) -> Vec<String> {
        if let Some(time) = self.ended_at {
            return vec![format!("the measured worker ended at {}", minutes_and_seconds(time))];
        }
        let risen = GAUGES.iter().enumerate().filter_map(|(index, gauge)| {
            let (early, late) = self.levels(index);
            (late > early + gauge.slack).then(|| format!("{} rose from {early} to {late}", gauge.name))
        });
        let unhealthy = self.unhealthy_seconds;
        risen.chain((unhealthy > 0).then(|| format!("/healthz failed {unhealthy} times"))).collect()
    }

    /// A gauge's level in the second quarter of the run, which is after warm-up, and in the last.
    /// The level is the lower quartile: a leak raises that, and the burst after an outage does not.
    fn levels(&self, gauge: usize) -> (u64, u64) {
        let count = self.readings.len();
        let level = |readings| percentile(readings, gauge, 25);
        (level(&self.readings[count / 4..count / 2]), level(&self.readings[count - count / 4..]))
    }
}

fn percentile(readings: &[Reading], gauge: usize, percent: usize) -> u64 {
    let mut values = Vec::from_iter(readings.iter().map(|reading| reading.values[gauge]));
    values.sort_unstable();
    values.get(values.len().saturating_sub(1) * percent / 100).copied().unwrap_or_default()
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = GAUGES.map(|gauge| gauge.name).join(" | ");
        writeln!(f, "Median (and peak):\n\n| From | {names} |\n|---|{}", "---|".repeat(GAUGES.len()))?;
        for readings in self.readings.chunks(self.readings.len().div_ceil(ROWS).max(1)) {
            write!(f, "| {} |", minutes_and_seconds(readings[0].time))?;
            for gauge in 0..GAUGES.len() {
                write!(f, " {} ({}) |", percentile(readings, gauge, 50), percentile(readings, gauge, 100))?;
            }
            writeln!(f)?;
        }
        writeln!(f, "\nLower quartile, from the second quarter of the run to the last:\n")?;
        for (index, Gauge { name, slack, .. }) in GAUGES.iter().enumerate() {
            let (early, late) = self.levels(index);
            writeln!(f, "{name}: {early} → {late} (may rise by {slack})")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_descriptors(at: impl Fn(u64) -> u64) -> History {
        let reading = |second| Reading { time: Duration::from_secs(second), values: vec![1, at(second), 1] };
        History { readings: (0..1800).map(reading).collect(), ..History::default() }
    }

    #[test]
    fn a_slow_leak_fails_and_a_late_burst_does_not() {
        let leak = with_descriptors(|second| 30 + second / 60);
        assert_eq!(leak.failures(), ["file descriptors rose from 39 to 54"]);
        assert!(with_descriptors(|second| if second > 1600 { 300 } else { 30 }).failures().is_empty());
    }
}
