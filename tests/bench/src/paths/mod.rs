//! Sluicebox alone on many paths: each against its own floor, on a small input, and at two sizes.

mod case;
mod cases;
mod census;
mod cost;
mod input;
pub mod library;
mod trial;

use std::panic::catch_unwind;

use anyhow::{Context, Result, anyhow, ensure};
pub use case::{Case, Feature, passes_filter};
pub use input::Input;
use sluicebox_harness::Scratch;
use sluicebox_harness::logs::Shape;

use self::case::Interface;
use self::cost::Cost;
use crate::packing::Codec;
use crate::sample::{Metric, percentile, with_commas};
use crate::table::{Cell, Table};
use crate::{floor, report, target};

pub const NAME: &str = "paths";

const HEADER: [&str; 8] = [
    "Path",
    "Of its floor",
    "Records per CPU-second",
    "Peak RSS",
    "CPU at 10×",
    "RSS at 10×",
    "10 records: CPU",
    "10 records: clock",
];
const SMALL_INPUT: u32 = 10;
/// The usual input fills the buffers of this budget. Those of the default one take 750 MB or more.
const LEAST_MEMORY: &str = "64MiB";

/// The paths whose names have all of the `words`.
pub fn having(words: &[String]) -> Result<Vec<&'static Case>> {
    let has_all = |case: &&Case| words.iter().all(|word| case.to_string().split(' ').any(|own| own == word));
    let chosen = Vec::from_iter(cases::ALL.iter().filter(has_all));
    let known = String::from_iter(cases::ALL.iter().map(|case| format!("\n  {case}")));
    ensure!(!chosen.is_empty(), "no path has the words {}; there are:{known}", words.join(", "));
    Ok(chosen)
}

/// Gives a row for each path, the furthest from its floor first, and whether every run counted.
pub fn measure(cases: &[&Case], scale: f64, runs: usize) -> (Table, bool) {
    let (mut table, mut measured) = (Table::new(HEADER), Vec::new());
    for case in cases {
        // The harness panics when a service fails it, which is to cost only this row.
        match catch_unwind(|| Figures::of(case, scale, runs)).unwrap_or_else(|_| Err(anyhow!("see above"))) {
            Ok(figures) => {
                eprintln!("{case}: {:.0}% of its floor", figures.share_of_floor() * 100.0);
                measured.push((case, figures));
            }
            Err(error) => {
                eprintln!("{case} does not count: {error:#}");
                table.push(&[&case.to_string()], [Cell::unmeasured()]);
            }
        }
    }
    measured.sort_by(|(_, a), (_, b)| a.share_of_floor().total_cmp(&b.share_of_floor()));
    measured.iter().for_each(|(case, figures)| table.push(&[&case.to_string()], figures.cells()));
    (table, measured.len() == cases.len())
}

struct Figures {
    small: Cost,
    usual: Cost,
    tenfold: Cost,
    /// The factor between their peak RSS in the least memory, if that at the default is too high.
    growth_in_least_memory: Option<f64>,
    /// Records per CPU-second, at ten times the usual size.
    rate: f64,
    floor: f64,
}

impl Figures {
    fn of(case: &Case, scale: f64, runs: usize) -> Result<Self> {
        let records = ((f64::from(usual_records(case)) * scale) as u32).max(SMALL_INPUT);
        let cost = |input: &Input, memory| median_cost(case, input, memory, runs);
        let small = cost(&Input::new(case, SMALL_INPUT)?, None)?;
        let (tenth, input) = (Input::new(case, records)?, Input::new(case, 10 * records)?);
        let (usual, tenfold) = (cost(&tenth, None)?, cost(&input, None)?);
        let mut growth_in_least_memory = None;
        let has_grown = target::memory_growth_verdict(tenfold.peak_rss / usual.peak_rss).is_missed();
        if has_grown && case.interface != Interface::Library {
            let [less, more] = [&tenth, &input].map(|input| cost(input, Some(LEAST_MEMORY)));
            growth_in_least_memory = Some(more?.peak_rss / less?.peak_rss);
        }
        let dir = Scratch::new("floor");
        let floor = |_| floor::path::run(case, &input, &dir.path().join("printed"));
        let floors = (0..runs).map(floor).collect::<Result<Vec<_>>>().context("the floor failed")?;
        let floor = median(floors.iter().filter_map(|sample| sample.get(Metric::PerCpuSecond)));
        Ok(Self {
            small,
            usual,
            tenfold,
            growth_in_least_memory,
            rate: f64::from(input.records) / tenfold.cpu,
            floor,
        })
    }

    fn share_of_floor(&self) -> f64 {
        self.rate / self.floor
    }

    fn cells(&self) -> impl Iterator<Item = Cell> {
        let (Self { small, usual, tenfold, .. }, share) = (self, self.share_of_floor());
        let at_full_size = [
            Cell::judged(format!("{:.0}%", share * 100.0), target::path_verdict(share)),
            with_commas(self.rate).into(),
            Cell::judged(Metric::PeakRss.show(tenfold.peak_rss), target::memory_verdict(tenfold.peak_rss)),
        ];
        let at_default = tenfold.peak_rss / usual.peak_rss;
        let mut growth = report::growth(Some(tenfold.cpu / usual.cpu), Some(at_default));
        if let Some(factor) = self.growth_in_least_memory {
            let figure = format!("{at_default:.2}×, and in {LEAST_MEMORY} {factor:.2}×");
            growth[1] = Cell::judged(figure, target::memory_growth_verdict(factor));
        }
        let when_small = [small.cpu, small.clock].map(|seconds| format!("{:.0} ms", seconds * 1e3).into());
        at_full_size.into_iter().chain(growth).chain(when_small)
    }
}

/// About 15 MB, or less where making or checking the input would take most of the time.
fn usual_records(case: &Case) -> u32 {
    let records = match case.shape {
        Shape::Short => 150_000,
        Shape::Long => 300,
        _ => 50_000,
    };
    let is_slow = matches!(case.codec, Codec::Bzip2 | Codec::Xz) || case.has(Feature::TinyFiles);
    if is_slow { records / 4 } else { records }
}

fn median_cost(case: &Case, input: &Input, memory: Option<&str>, runs: usize) -> Result<Cost> {
    let costs = (0..runs).map(|_| trial::run(case, input, memory)).collect::<Result<Vec<_>>>();
    let costs = costs.with_context(|| format!("{} records of seed {}", input.records, input.seed))?;
    let of = |figure: fn(&Cost) -> f64| median(costs.iter().map(figure));
    Ok(Cost { cpu: of(|it| it.cpu), clock: of(|it| it.clock), peak_rss: of(|it| it.peak_rss) })
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    percentile(values.collect(), 50).expect("at least one run")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_floor_finds_every_record_of_its_input() {
        let dir = Scratch::new("floor");
        for case in cases::ALL {
            let input = Input::new(case, if case.shape == Shape::Long { 3 } else { 40 }).unwrap();
            floor::path::run(case, &input, &dir.path().join("printed"))
                .unwrap_or_else(|it| panic!("{case}: {it}"));
        }
    }
}
