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
mod rig;
mod sample;
mod segments;
mod store;
mod table;
mod target;
mod varint;
mod warm_up;
mod workloads;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::contender::Contender;
use crate::sample::{Results, Sample};
use crate::workloads::{Scale, Workload};

/// Measures Sluicebox against its peers. Progress goes to stderr and a Markdown table to stdout.
#[derive(Parser)]
#[command(after_help = "\
To profile the measured part of each run, set SLUICEBOX_BENCH_ATTACH to a command that takes a \
process id last and ends on SIGINT, such as `perf record -g -o perf.data -p`.")]
struct Options {
    /// ingest, small, huge (huge-plain and huge-gzip), latency, exactly-once, formats, archive, restore or engine (formats-csv, archive-zstd, engine-maps and their siblings) [default: all]
    #[arg(value_name = "WORKLOAD")]
    workloads: Vec<String>,
    /// How many runs of each contender to take the median of
    #[arg(long, value_name = "N", default_value_t = 3)]
    runs: usize,
    /// Runs only these contenders
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<Contender>,
    /// Multiplies the amount of work
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    scale: f64,
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    ensure!(options.scale > 0.0, "--scale must be above 0");
    let mut table = table::Table::default();
    let mut all_counted = true;
    for workload in workloads::named(&options.workloads)? {
        let (results, counted) = compete(workload, &options);
        table.add(workload, &results);
        all_counted &= counted;
    }
    print!("{table}");
    Ok(ExitCode::from(u8::from(!all_counted)))
}

/// Alternates the contenders, so that a drift in the machine's speed touches them alike. Gives
/// their medians, and whether every run counted.
fn compete(workload: &Workload, options: &Options) -> (Results, bool) {
    let mut trial = workload.trial(Scale(options.scale));
    let mut runs: Vec<(Contender, Vec<Sample>)> = (workload.contenders.iter())
        .filter(|it| options.only.is_empty() || options.only.contains(it))
        .map(|contender| (*contender, Vec::new()))
        .collect();
    for run in 1..=options.runs {
        for (contender, samples) in &mut runs {
            let label = format!("{} {contender} {run}/{}", workload.name, options.runs);
            match trial(*contender) {
                Ok(sample) => {
                    eprintln!("{label}: {sample}");
                    samples.push(sample);
                }
                Err(error) => eprintln!("{label} does not count: {error:#}"),
            }
        }
    }
    let all_counted = runs.iter().all(|(_, it)| it.len() == options.runs);
    let medians = runs.iter().map(|(name, it)| (*name, Sample::median(it)));
    (medians.collect(), all_counted)
}
