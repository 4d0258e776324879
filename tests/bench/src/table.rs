//! The Markdown table: a row for each contender, then Sluicebox's ratios.

use std::fmt;

use crate::contender::Contender;
use crate::sample::{Metric, Results, Sample};
use crate::target::{self, Baseline};
use crate::workloads::Workload;

/// Rows of cells under a header.
pub struct Table(Vec<Vec<String>>);

impl Default for Table {
    fn default() -> Self {
        let titles = Metric::ALL.map(Metric::title);
        let header = ["Workload", "Contender"].into_iter().chain(titles);
        Self(vec![header.map(String::from).collect()])
    }
}

impl Table {
    pub fn add(&mut self, workload: &Workload, results: &Results) {
        for (contender, sample) in results {
            let cells = Metric::ALL.map(|metric| figure(workload, *contender, sample, metric));
            self.push(workload, &contender.to_string(), cells);
        }
        for (label, baseline) in [
            ("÷ best peer", Baseline::BestPeer),
            ("÷ floor", Baseline::Floor),
            ("÷ at-least-once", Baseline::AtLeastOnce),
        ] {
            let cells = Metric::ALL.map(|metric| comparison(workload, results, metric, baseline));
            if cells.iter().any(Option::is_some) {
                self.push(workload, label, cells);
            }
        }
    }

    fn push<const N: usize>(&mut self, workload: &Workload, who: &str, cells: [Option<String>; N]) {
        let mut row = vec![workload.name.to_owned(), who.to_owned()];
        row.extend(cells.map(Option::unwrap_or_default));
        self.0.push(row);
    }

    /// The index and width of each column that has something below its header.
    fn columns(&self) -> Vec<(usize, usize)> {
        let width = |index: usize| self.0.iter().map(|row| row[index].chars().count()).max();
        (0..self.0[0].len())
            .filter(|index| self.0[1..].iter().any(|row| !row[*index].is_empty()))
            .map(|index| (index, width(index).unwrap_or_default()))
            .collect()
    }
}

fn figure(workload: &Workload, who: Contender, sample: &Sample, metric: Metric) -> Option<String> {
    let value = sample.get(metric)?;
    let shown = metric.show(value);
    Some(match metric {
        Metric::PerCpuSecond | Metric::PerSecond => format!("{shown} {}", workload.unit),
        Metric::PeakRss if who == Contender::Sluicebox => {
            format!("{shown} ({})", target::memory_verdict(value))
        }
        Metric::OfLinear => format!("{shown} ({})", target::scaling_verdict(value)),
        _ => shown,
    })
}

fn comparison(workload: &Workload, results: &Results, metric: Metric, baseline: Baseline) -> Option<String> {
    let ratio = target::ratio(results, metric, baseline)?;
    let target = (workload.targets.iter()).find(|it| (it.metric, it.baseline) == (metric, baseline));
    let verdict = match (target, metric, baseline) {
        (Some(target), ..) => target.verdict(ratio, results),
        (None, Metric::Stored, Baseline::BestPeer) => target::output_verdict(ratio),
        (None, Metric::Services, _) => return None,
        (None, ..) => return Some(format!("{ratio:.2}×")),
    };
    Some(format!("{ratio:.2}× ({verdict})"))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.columns();
        for (number, row) in self.0.iter().enumerate() {
            for &(index, width) in &columns {
                write!(f, "| {:width$} ", row[index])?;
            }
            writeln!(f, "|")?;
            if number == 0 {
                for &(_, width) in &columns {
                    write!(f, "|-{:-<width$}-", "")?;
                }
                writeln!(f, "|")?;
            }
        }
        Ok(())
    }
}
