//! Runs Sluicebox, its peers and the floor in turn on the same services, and prints one table.

mod archiving;
mod children;
mod contender;
mod cpu;
mod dataset;
mod drain;
mod floor;
mod meter;
mod packing;
mod paths;
mod report;
mod rig;
mod sample;
mod segments;
mod store;
mod table;
mod target;
mod varint;
mod warm_up;
mod workloads;

use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::contender::Contender;
use crate::report::Report;
use crate::sample::{Metric, Results, Sample};
use crate::workloads::{Scale, Workload};

/// Measures Sluicebox against its peers. Progress goes to stderr and a Markdown table to stdout.
#[derive(Parser)]
#[command(after_help = "\
To profile the measured part of each run, set SLUICEBOX_BENCH_ATTACH to a command that takes a \
process id last and ends on SIGINT, such as `perf record -g -o perf.data -p`.")]
struct Options {
    /// ingest, small, huge (huge-plain and huge-gzip), latency, exactly-once, formats, archive, restore, kinesis, postgres, engine or paths (formats-csv, archive-zstd, engine-maps and their siblings) [default: all]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// How many runs of each contender to take the median of [default: 3, and 1 for paths]
    #[arg(long, value_name = "N")]
    runs: Option<NonZeroUsize>,
    /// Runs only these contenders
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<Contender>,
    /// Multiplies the amount of work
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    scale: f64,
    /// Runs only the paths whose names have all of these words, such as `cat,csv`
    #[arg(long, value_name = "WORD", value_delimiter = ',')]
    having: Vec<String>,
    /// Also measures growth, lists each target that is missed or not measured, and fails if there is one
    #[arg(long)]
    check: bool,
}

fn main() -> Result<ExitCode> {
    if let Some(outcome) = paths::library::serve_if_asked() {
        return outcome.map(|()| ExitCode::SUCCESS);
    }
    let options = Options::parse();
    ensure!(options.scale > 0.0, "--scale must be above 0");
    let (named_paths, others): (Vec<_>, Vec<_>) =
        options.workloads.iter().cloned().partition(|name| name == paths::NAME);
    let only_paths = others.is_empty() && !named_paths.is_empty();
    let with_paths = others.is_empty() || !named_paths.is_empty();
    let workloads = if only_paths { Vec::new() } else { workloads::named(&others)? };
    let cases = if with_paths { paths::having(&options.having)? } else { Vec::new() };

    let (mut report, mut all_counted) = (Report::default(), true);
    for workload in workloads {
        all_counted &= measure(workload, &options, &mut report);
    }
    print!("{}", report.table);
    let (path_table, counted) = paths::measure(&cases, options.scale, options.runs.map_or(1, usize::from));
    print!("{}{path_table}", if with_paths && !only_paths { "\n" } else { "" });

    let misses = [report.table.misses(), path_table.misses()].concat();
    if options.check {
        println!("\nTargets missed: {}", misses.len());
        misses.iter().for_each(|miss| println!("- {miss}"));
    }
    let passed = all_counted && counted && (misses.is_empty() || !options.check);
    Ok(ExitCode::from(u8::from(!passed)))
}

/// Adds the workload's rows, and tells whether every run counted.
fn measure(workload: &Workload, options: &Options, report: &mut Report) -> bool {
    let runs = options.runs.map_or(3, usize::from);
    let (results, mut all_counted) = compete(workload, options.scale, &options.only, runs);
    report.add(workload, &results);
    let moves_data = target::ours(&results, Metric::Stored).is_some();
    if options.check && moves_data {
        let (at_a_tenth, counted) = compete(workload, options.scale / 10.0, &[Contender::Sluicebox], runs);
        report.add_growth(workload, &at_a_tenth, &results);
        all_counted &= counted;
    }
    all_counted
}

/// Alternates the contenders, so that a drift in the machine's speed touches them alike. Gives
/// their medians, and whether every run counted.
fn compete(workload: &Workload, scale: f64, only: &[Contender], count: usize) -> (Results, bool) {
    let mut trial = workload.trial(Scale(scale));
    let mut runs: Vec<(Contender, Vec<Sample>)> = (workload.contenders.iter())
        .filter(|it| only.is_empty() || only.contains(it))
        .map(|contender| (*contender, Vec::new()))
        .collect();
    for run in 1..=count {
        for (contender, samples) in &mut runs {
            let label = format!("{} {contender} {run}/{count}", workload.name);
            match trial(*contender) {
                Ok(sample) => {
                    eprintln!("{label}: {sample}");
                    samples.push(sample);
                }
                Err(error) => eprintln!("{label} does not count: {error:#}"),
            }
        }
    }
    let all_counted = runs.iter().all(|(_, it)| it.len() == count);
    let medians = runs.iter().map(|(name, it)| (*name, Sample::median(it)));
    (medians.collect(), all_counted)
}
