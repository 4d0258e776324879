//! The engine alone against Pekko Streams: the graphs of `tests/engine-cases`, with no services.

use std::io::{PipeWriter, Write, pipe};
use std::process::Command;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sluicebox_harness::{Process, Scratch};

use super::{Scale, Trial, Workload};
use crate::contender::{self, Contender};
use crate::cpu::ProcessCpu;
use crate::sample::{Metric, Sample};
use crate::target::Target;

const SECONDS: f64 = 2.0;
/// A JVM is warm after this many periods in a row in which its compiler took under 3% of the CPU.
const QUIET_PERIODS: u32 = 2;
const MOST_WARM_UP_PERIODS: u32 = 30;

const FUSED: &[Target] =
    &[Target::best_peer(Metric::PerCpuSecond, 5.0), Target::best_peer(Metric::PerSecond, 5.0)];
const OTHER: &[Target] =
    &[Target::best_peer(Metric::PerCpuSecond, 2.0), Target::best_peer(Metric::PerSecond, 2.0)];

/// A case of both programs, how many numbers a round has, and what the graph makes of each.
macro_rules! workload {
    ($case:literal, $count:literal $unit:literal, $targets:expr, $model:expr) => {
        Workload {
            name: concat!("engine-", $case),
            unit: $unit,
            contenders: &[Contender::Sluicebox, Contender::Pekko],
            targets: $targets,
            prepare: |scale| prepare($case, $count, $model, scale),
        }
    };
}

pub const MAPS: Workload = workload!("maps", 200_000 "elements", FUSED, scrambled::<10>);
pub const INLINED: Workload = workload!("inlined", 200_000 "elements", FUSED, scrambled::<10>);
pub const BROADCAST: Workload =
    workload!("broadcast", 200_000 "elements", FUSED, |n| scrambled::<1>(n).wrapping_mul(2));
pub const BOUNDARY: Workload = workload!("boundary", 200_000 "elements", OTHER, scrambled::<2>);
pub const WIDE_BOUNDARY: Workload = workload!("boundary-1024", 200_000 "elements", OTHER, scrambled::<2>);
pub const MAP_ASYNC: Workload = workload!("map-async", 200_000 "elements", OTHER, scrambled::<1>);
pub const MAP_ASYNC_PENDING: Workload =
    workload!("map-async-pending", 200_000 "elements", OTHER, scrambled::<1>);
pub const MATERIALIZE: Workload = workload!("materialize", 10_000 "graphs", OTHER, scrambled::<2>);

fn scrambled<const TIMES: usize>(number: u64) -> u64 {
    (0..TIMES).fold(number, |number, _| (number ^ (number >> 7)).wrapping_mul(31))
}

fn prepare(case: &'static str, count: u64, model: fn(u64) -> u64, scale: Scale) -> Trial {
    let sum = (0..count).map(model).fold(0, u64::wrapping_add);
    Box::new(move |contender| {
        let mut program = Program::start(contender, case, count, sum)?;
        program.warm_up()?;
        Ok(program.work_for(SECONDS * scale.0)?.0)
    })
}

/// Either side's program, waiting to be told for how long to work.
struct Program {
    process: Process,
    orders: PipeWriter,
    answers: usize,
    count: u64,
    /// What one round must add up to.
    sum: u64,
    _scratch: Scratch,
}

impl Program {
    fn start(contender: Contender, case: &str, count: u64, sum: u64) -> Result<Self> {
        let mut command = if contender.is_peer() {
            let mut java = contender::peer_command(&contender.to_string())?;
            java.env("PEER_MAIN", "peer.Engine");
            java
        } else {
            Command::new(xtask::target_dir().join("release/engine-cases"))
        };
        let (scratch, (stdin, orders)) = (Scratch::new("engine"), pipe()?);
        command.args([case, &count.to_string()]);
        let process = Process::spawn_reading(&mut command, stdin, &scratch.path().join("log"));
        Ok(Self { process, orders, answers: 0, count, sum, _scratch: scratch })
    }

    fn warm_up(&mut self) -> Result<()> {
        let mut quiet = 0;
        for _ in 0..MOST_WARM_UP_PERIODS {
            let (_, cpu) = self.work_for(1.0)?;
            quiet = if cpu.jit < cpu.work.mul_f64(0.03) { quiet + 1 } else { 0 };
            if quiet == QUIET_PERIODS {
                return Ok(());
            }
        }
        bail!("its compiler did not fall quiet")
    }

    fn work_for(&mut self, seconds: f64) -> Result<(Sample, ProcessCpu)> {
        let before = ProcessCpu::read(&self.process)?;
        writeln!(self.orders, "{seconds}")?;
        let answer = self.next_answer()?;
        let cpu = ProcessCpu::read(&self.process)?.since(before);
        let [rounds, wall, sum] = answer.split(' ').collect::<Vec<_>>()[..] else {
            bail!("it answered {answer}")
        };
        let rounds: u64 = rounds.parse()?;
        ensure!(sum.parse::<u64>()? == self.sum.wrapping_mul(rounds), "its sum is wrong");
        let work = (rounds * self.count) as f64;
        let sample = Sample::default()
            .with(Metric::PerCpuSecond, work / cpu.work.as_secs_f64())
            .with(Metric::PerSecond, work / wall.parse::<f64>()?)
            .with(Metric::PeakRss, self.process.peak_rss().context("cannot read its peak RSS")? as f64);
        Ok((sample, cpu))
    }

    fn next_answer(&mut self) -> Result<String> {
        loop {
            thread::sleep(Duration::from_millis(50));
            let output = self.process.output();
            let mut answers = output
                .split_inclusive('\n')
                .filter_map(|line| line.strip_prefix("done ")?.strip_suffix('\n'));
            if let Some(answer) = answers.nth(self.answers) {
                self.answers += 1;
                return Ok(answer.to_owned());
            }
            ensure!(self.process.exit_status().is_none(), "it ended: {output}");
        }
    }
}
