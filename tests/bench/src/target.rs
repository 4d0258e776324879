//! What Sluicebox has to reach, and whether it did.

use std::fmt;

use crate::contender::Contender;
use crate::sample::{MIB, Metric, Results};

/// At this share of the floor the codec is most of the work, which also meets a peer ratio.
const NEAR_THE_FLOOR: f64 = 0.8;
/// From this share of the machine on, the clock measures the services more than the contender.
const BUSY_SERVICES: f64 = 0.5;
/// Contenders whose outputs differ by more than this have not done the same work.
const OUTPUT_TOLERANCE: f64 = 0.05;
const MEMORY_LIMIT: f64 = 256.0 * MIB;
const SHARE_OF_LINEAR: f64 = 0.9;
const PATHS_SHARE_OF_FLOOR: f64 = 1.0 / 3.0;
/// What ten times the input may cost.
const CPU_GROWTH: f64 = 11.0;
/// Peaks that differ by no more are the same: the allocator alone moves one by a tenth or two.
const MEMORY_GROWTH: f64 = 1.25;

/// A bound, and how a figure stands to it.
pub struct Verdict {
    bound: String,
    reached: bool,
    /// Why a bound that was not reached is no miss.
    excuse: Option<&'static str>,
}

impl Verdict {
    fn new(bound: String, reached: bool) -> Self {
        Self { bound, reached, excuse: None }
    }

    pub fn is_missed(&self) -> bool {
        !self.reached && self.excuse.is_none()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.reached { "met" } else { self.excuse.unwrap_or("MISSED") };
        write!(f, "{}: {outcome}", self.bound)
    }
}

/// What Sluicebox's figure is divided by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Baseline {
    /// The best of the peers' figures for the metric.
    BestPeer,
    Floor,
    AtLeastOnce,
}

/// A ratio to reach: at least this where more is better, and otherwise at most.
pub struct Target {
    pub metric: Metric,
    pub baseline: Baseline,
    pub ratio: f64,
}

impl Target {
    pub const fn best_peer(metric: Metric, ratio: f64) -> Self {
        Self { metric, baseline: Baseline::BestPeer, ratio }
    }

    /// The bound and the outcome, for the ratio that was measured.
    pub fn verdict(&self, measured: f64, results: &Results) -> Verdict {
        let (sign, reached) = match self.metric.more_is_better() {
            true => ('≥', measured >= self.ratio),
            false => ('≤', measured <= self.ratio),
        };
        Verdict { bound: format!("{sign} {}", self.ratio), reached, excuse: self.excuse(results) }
    }

    fn excuse(&self, results: &Results) -> Option<&'static str> {
        match (self.metric, self.baseline) {
            (Metric::PerCpuSecond, Baseline::BestPeer) => {
                let of_floor = ratio(results, self.metric, Baseline::Floor)?;
                (of_floor >= NEAR_THE_FLOOR).then_some("met by the floor")
            }
            (Metric::PerSecond, _) => {
                let services = ours(results, Metric::Services)?;
                (services >= BUSY_SERVICES).then_some("void, services busy")
            }
            _ => None,
        }
    }
}

/// Sluicebox's figure over the baseline's, if both ran.
pub fn ratio(results: &Results, metric: Metric, baseline: Baseline) -> Option<f64> {
    let candidates = results.iter().filter(|(contender, _)| match baseline {
        Baseline::BestPeer => contender.is_peer(),
        Baseline::Floor => *contender == Contender::Floor,
        Baseline::AtLeastOnce => *contender == Contender::AtLeastOnce,
    });
    let figures = candidates.filter_map(|(_, sample)| sample.get(metric));
    let best = match metric.more_is_better() {
        true => figures.reduce(f64::max),
        false => figures.reduce(f64::min),
    };
    Some(ours(results, metric)? / best?)
}

pub fn ours(results: &Results, metric: Metric) -> Option<f64> {
    let (_, sample) = results.iter().find(|it| it.0 == Contender::Sluicebox)?;
    sample.get(metric)
}

/// The bound on memory that holds in every workload.
pub fn memory_verdict(peak_rss: f64) -> Verdict {
    Verdict::new(format!("≤ {}", MEMORY_LIMIT / MIB), peak_rss <= MEMORY_LIMIT)
}

/// The bound on a ratio of output sizes that holds in every workload.
pub fn output_verdict(ratio: f64) -> Verdict {
    Verdict::new(format!("± {}%", OUTPUT_TOLERANCE * 100.0), (ratio - 1.0).abs() <= OUTPUT_TOLERANCE)
}

/// The bound on a fleet's share of linear scaling.
pub fn scaling_verdict(share: f64) -> Verdict {
    Verdict::new(format!("≥ {}%", SHARE_OF_LINEAR * 100.0), share >= SHARE_OF_LINEAR)
}

/// The bound on any path's share of its floor.
pub fn path_verdict(share: f64) -> Verdict {
    Verdict::new(format!("≥ {:.0}%", PATHS_SHARE_OF_FLOOR * 100.0), share >= PATHS_SHARE_OF_FLOOR)
}

/// The bound on the factor by which ten times the input raises the CPU time.
pub fn cpu_growth_verdict(factor: f64) -> Verdict {
    Verdict::new(format!("≤ {CPU_GROWTH}"), factor <= CPU_GROWTH)
}

/// The bound on the factor by which ten times the input raises the peak RSS.
pub fn memory_growth_verdict(factor: f64) -> Verdict {
    Verdict::new(format!("≤ {MEMORY_GROWTH}"), factor <= MEMORY_GROWTH)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::Sample;

    fn verdict(metric: Metric, bound: f64, figures: &[(Contender, f64)]) -> String {
        let sample = |value| Sample::default().with(metric, value);
        let results = figures.iter().map(|it| (it.0, sample(it.1))).collect();
        let measured = ratio(&results, metric, Baseline::BestPeer).unwrap();
        Target::best_peer(metric, bound).verdict(measured, &results).to_string()
    }

    #[test]
    fn a_rate_must_be_higher_and_a_latency_lower() {
        let figures = [(Contender::Sluicebox, 30.0), (Contender::Pekko, 10.0)];
        assert_eq!(verdict(Metric::PerSecond, 3.0, &figures), "≥ 3: met");
        assert_eq!(verdict(Metric::P99, 1.0, &figures), "≤ 1: MISSED");
    }

    #[test]
    fn only_four_fifths_of_the_floor_stand_in_for_a_peer_ratio() {
        let with_floor = |floor| {
            let figures = [(Contender::Sluicebox, 80.0), (Contender::Pekko, 40.0), (Contender::Floor, floor)];
            verdict(Metric::PerCpuSecond, 3.0, &figures)
        };
        assert_eq!(with_floor(100.0), "≥ 3: met by the floor");
        assert_eq!(with_floor(101.0), "≥ 3: MISSED");
    }
}
