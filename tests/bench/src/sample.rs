//! The figures of one run, and their medians over several.

use std::collections::BTreeMap;
use std::fmt;

use crate::contender::Contender;

/// Bytes in a mebibyte.
pub const MIB: f64 = (1 << 20) as f64;

/// The median figures of each contender in one workload.
pub type Results = Vec<(Contender, Sample)>;

/// Something that a run measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Metric {
    /// Work per CPU-second of the process under test.
    PerCpuSecond,
    /// Work per second on the clock.
    PerSecond,
    /// A fleet's rate, as a share of one worker's times their number.
    OfLinear,
    /// Median latency in seconds.
    P50,
    /// 99th percentile of latency in seconds.
    P99,
    /// In bytes.
    PeakRss,
    /// Bytes that the topic grew by.
    Stored,
    /// The share of the machine that all else used: services, proxy and this program.
    Services,
}

impl Metric {
    pub const ALL: [Self; 8] = [
        Self::PerCpuSecond,
        Self::PerSecond,
        Self::OfLinear,
        Self::P50,
        Self::P99,
        Self::PeakRss,
        Self::Stored,
        Self::Services,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::PerCpuSecond => "Per CPU-second",
            Self::PerSecond => "Per second",
            Self::OfLinear => "Of linear",
            Self::P50 => "p50",
            Self::P99 => "p99",
            Self::PeakRss => "Peak RSS",
            Self::Stored => "Stored",
            Self::Services => "Services",
        }
    }

    pub fn more_is_better(self) -> bool {
        matches!(self, Self::PerCpuSecond | Self::PerSecond)
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::PerCpuSecond | Self::PerSecond => with_commas(value),
            Self::P50 | Self::P99 => format!("{:.1} ms", value * 1e3),
            Self::PeakRss | Self::Stored => format!("{} MiB", with_commas(value / MIB)),
            Self::OfLinear | Self::Services => format!("{:.0}%", value * 1e2),
        }
    }
}

pub fn with_commas(value: f64) -> String {
    let mut text = format!("{value:.0}");
    for index in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(index, ',');
    }
    text
}

/// A value for each metric that applies.
#[derive(Clone, Debug, Default)]
pub struct Sample(BTreeMap<Metric, f64>);

impl Sample {
    pub fn with(mut self, metric: Metric, value: f64) -> Self {
        self.0.insert(metric, value);
        self
    }

    pub fn get(&self, metric: Metric) -> Option<f64> {
        self.0.get(&metric).copied()
    }

    /// The median of each metric on its own.
    pub fn median(samples: &[Self]) -> Self {
        let medians = Metric::ALL.into_iter().filter_map(|metric| {
            let values = samples.iter().filter_map(|sample| sample.get(metric));
            Some((metric, percentile(values.collect(), 50)?))
        });
        Self(medians.collect())
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |(metric, value): (&Metric, &f64)| {
            format!("{} {}", metric.title().to_lowercase(), metric.show(*value))
        };
        f.write_str(&Vec::from_iter(self.0.iter().map(show)).join("; "))
    }
}

/// The smallest value that `percent` of them do not exceed.
pub fn percentile(mut values: Vec<f64>, percent: usize) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let rank = (values.len() * percent).div_ceil(100);
    values.get(rank.checked_sub(1)?).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let values: Vec<f64> = (1..=300).rev().map(f64::from).collect();
        assert_eq!(percentile(values, 99), Some(297.0));
        assert_eq!(percentile(vec![9.0, 1.0, 5.0], 50), Some(5.0));
        assert_eq!(percentile(Vec::new(), 50), None);
    }

    #[test]
    fn thousands_are_set_apart() {
        let shown = [7.0, 999.0, 1000.0, 1_234_567.4].map(with_commas);
        assert_eq!(shown, ["7", "999", "1,000", "1,234,567"]);
    }
}
