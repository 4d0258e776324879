//! The workloads' table: a row for each contender, then Sluicebox's ratios.

use crate::contender::Contender;
use crate::sample::{Metric, Results, Sample};
use crate::table::{Cell, Table};
use crate::target::{self, Baseline};
use crate::workloads::Workload;

const GROWTH: [&str; 2] = ["CPU at 10×", "RSS at 10×"];

pub struct Report {
    pub table: Table,
}

impl Default for Report {
    fn default() -> Self {
        let titles = Metric::ALL.map(Metric::title);
        Self { table: Table::new(["Workload", "Contender"].into_iter().chain(titles).chain(GROWTH)) }
    }
}

impl Report {
    pub fn add(&mut self, workload: &Workload, results: &Results) {
        for (contender, sample) in results {
            let cells = Metric::ALL.map(|metric| figure(workload, *contender, sample, metric));
            self.table.push(&[workload.name, &contender.to_string()], cells.map(Option::unwrap_or_default));
        }
        for (label, baseline) in [
            ("÷ best peer", Baseline::BestPeer),
            ("÷ floor", Baseline::Floor),
            ("÷ at-least-once", Baseline::AtLeastOnce),
        ] {
            let cells = Metric::ALL.map(|metric| comparison(workload, results, metric, baseline));
            if cells.iter().any(Option::is_some) {
                self.table.push(&[workload.name, label], cells.map(Option::unwrap_or_default));
            }
        }
    }

    /// Compares Sluicebox's cost with that of a tenth of the work.
    pub fn add_growth(&mut self, workload: &Workload, at_a_tenth: &Results, results: &Results) {
        let factor = |metric| Some(target::ours(results, metric)? / target::ours(at_a_tenth, metric)?);
        let cells = growth(factor(Metric::PerCpuSecond).map(|rate| 10.0 / rate), factor(Metric::PeakRss));
        let blanks = Metric::ALL.map(|_| Cell::default());
        self.table.push(&[workload.name, "÷ a tenth"], blanks.into_iter().chain(cells));
    }
}

/// The factors by which ten times the input raises CPU time and memory.
pub fn growth(cpu: Option<f64>, memory: Option<f64>) -> [Cell; 2] {
    let cpu = cpu.map(|it| Cell::judged(format!("{it:.1}×"), target::cpu_growth_verdict(it)));
    let memory = memory.map(|it| Cell::judged(format!("{it:.2}×"), target::memory_growth_verdict(it)));
    [cpu, memory].map(|cell| cell.unwrap_or_else(Cell::unmeasured))
}

fn figure(workload: &Workload, who: Contender, sample: &Sample, metric: Metric) -> Option<Cell> {
    let value = sample.get(metric)?;
    let shown = metric.show(value);
    Some(match metric {
        Metric::PerCpuSecond | Metric::PerSecond => format!("{shown} {}", workload.unit).into(),
        Metric::PeakRss if who == Contender::Sluicebox => Cell::judged(shown, target::memory_verdict(value)),
        Metric::OfLinear => Cell::judged(shown, target::scaling_verdict(value)),
        _ => shown.into(),
    })
}

fn comparison(workload: &Workload, results: &Results, metric: Metric, baseline: Baseline) -> Option<Cell> {
    let target = (workload.targets.iter()).find(|it| (it.metric, it.baseline) == (metric, baseline));
    let Some(ratio) = target::ratio(results, metric, baseline) else {
        return target.map(|_| Cell::unmeasured());
    };
    let shown = format!("{ratio:.2}×");
    Some(match (target, metric, baseline) {
        (Some(target), ..) => Cell::judged(shown, target.verdict(ratio, results)),
        (None, Metric::Stored, Baseline::BestPeer) => Cell::judged(shown, target::output_verdict(ratio)),
        (None, Metric::Services, _) => return None,
        (None, ..) => shown.into(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contender::Contender::{Floor, Pekko, Sluicebox};
    use crate::sample::MIB;

    /// Each contender's rate, in both measures, and its MiB.
    fn results(figures: &[(Contender, f64, f64)]) -> Results {
        let rates = |rate| Sample::default().with(Metric::PerCpuSecond, rate).with(Metric::PerSecond, rate);
        figures
            .iter()
            .map(|&(who, rate, size)| (who, rates(rate).with(Metric::PeakRss, size * MIB)))
            .collect()
    }

    fn misses(figures: &[(Contender, f64, f64)], at_a_tenth: (f64, f64)) -> Vec<String> {
        let (mut report, ingest) =
            (Report::default(), crate::workloads::named(&["ingest".into()]).unwrap()[0]);
        report.add(ingest, &results(figures));
        report.add_growth(ingest, &results(&[(Sluicebox, at_a_tenth.0, at_a_tenth.1)]), &results(figures));
        report.table.misses().to_vec()
    }

    #[test]
    fn nothing_is_listed_when_every_target_is_met_or_excused() {
        let figures = [(Sluicebox, 80.0, 100.0), (Pekko, 40.0, 900.0), (Floor, 100.0, 1.0)];
        assert_eq!(misses(&figures, (85.0, 90.0)), [""; 0]);
    }

    #[test]
    fn each_kind_of_miss_is_listed() {
        let figures = [(Sluicebox, 50.0, 300.0), (Pekko, 40.0, 900.0), (Floor, 100.0, 1.0)];
        let expected = [
            "ingest sluicebox, Peak RSS: 300 MiB (≤ 256: MISSED)",
            "ingest ÷ best peer, Per CPU-second: 1.25× (≥ 3: MISSED)",
            "ingest ÷ floor, Per CPU-second: 0.50× (≥ 0.6: MISSED)",
            "ingest ÷ a tenth, CPU at 10×: 12.0× (≤ 11: MISSED)",
            "ingest ÷ a tenth, RSS at 10×: 3.00× (≤ 1.25: MISSED)",
        ];
        assert_eq!(misses(&figures, (60.0, 100.0)), expected);
    }

    #[test]
    fn a_target_whose_baseline_did_not_run_is_not_met() {
        let figures = [(Sluicebox, 80.0, 100.0), (Pekko, 10.0, 900.0)];
        assert_eq!(misses(&figures, (80.0, 100.0)), ["ingest ÷ floor, Per CPU-second: not measured"]);
    }
}
