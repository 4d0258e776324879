//! `cargo xtask soak`: SQS → Kafka → S3 at a steady rate, under random faults.
//!
//! One worker lives throughout and is measured. A second shares its work, and is killed and frozen.

mod account;
mod clock;
mod faults;
mod gauges;
mod site;

use std::process::ExitCode;
use std::time::Duration;
use std::{fs, thread};

use clap::Parser;
use sluicebox_harness::{PrivateBroker, Worker};

use crate::clock::Clock;
use crate::faults::Chaos;
use crate::gauges::History;
use crate::site::Site;

/// Runs both directions under random faults. It fails unless a worker's memory, file descriptors
/// and threads stay flat, and every record is accounted for.
#[derive(Parser)]
struct Options {
    /// How long objects and faults keep coming
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=720))]
    minutes: u64,
    /// Decides the objects' sizes, and the order and length of the faults [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Objects a second
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=20))]
    rate: u32,
    /// Deliver into Kafka exactly once, and fail on any duplicate
    #[arg(long)]
    exactly_once: bool,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("seed {seed}, {} minutes, {} objects a second", options.minutes, options.rate);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut broker = PrivateBroker::start();
    let site = Site::new(&broker, options.exactly_once);
    let mut worker = site.worker();
    worker.wait_for_readyz(200);
    let mut chaos = Chaos::new(&site, &mut broker, random.fork());

    let clock = Clock::start(Duration::from_secs(60 * options.minutes));
    let (lines_per_object, history) = thread::scope(|scope| {
        scope.spawn(|| chaos.run(&clock));
        let load = scope.spawn(|| site.drop_objects(options.rate, random, &clock));
        let history = History::record(&mut worker, &clock);
        (load.join().expect("drop objects"), history)
    });

    println!("\n{history}\n{chaos}");
    let mut failures = history.failures();
    failures.extend(account::settle(&site, &lines_per_object, options.exactly_once));
    failures.extend(chaos.finish());
    failures.extend(stop(&mut worker));
    conclude(&failures, &worker)
}

/// Drains a worker, and says what was wrong with its end or its log.
fn stop(worker: &mut Worker) -> Option<String> {
    worker.signal("TERM");
    let (status, log) = (worker.wait(), worker.output());
    if let Some(line) = log.lines().find(|line| line.contains("panicked")) {
        return Some(format!("a worker logged: {line}"));
    }
    let last = log.lines().last().unwrap_or_default();
    (!status.success()).then(|| format!("a worker ended with {status}, after: {last}"))
}

fn conclude(failures: &[String], worker: &Worker) -> ExitCode {
    let log = xtask::target_dir().join("soak.log");
    fs::write(&log, worker.output()).expect("keep the log");
    println!("\nThe measured worker's log is {}", log.display());
    if failures.is_empty() {
        println!("PASSED");
        return ExitCode::SUCCESS;
    }
    failures.iter().for_each(|failure| println!("FAILED: {failure}"));
    ExitCode::FAILURE
}
