//! What a run costs the process under test and the rest of the machine.

use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sluicebox_harness::Process;

use crate::children::Children;
use crate::cpu::{self, ProcessCpu};
use crate::sample::{Metric, Sample};

const PROFILER_VARIABLE: &str = "SLUICEBOX_BENCH_ATTACH";

/// The readings at the start of a run.
pub struct Meter {
    profiler: Option<Profiler>,
    peak_rss: Option<u64>,
    process_cpu: ProcessCpu,
    children: Children,
    children_cpu: Duration,
    machine_cpu: Duration,
    began: Instant,
}

impl Meter {
    pub fn start(process: &Process) -> Result<Self> {
        Self::start_with(process, Children::default())
    }

    /// Counts these processes as part of it, until they are killed at the stop.
    pub fn start_with(process: &Process, children: Children) -> Result<Self> {
        Ok(Self {
            profiler: Profiler::attach(process)?,
            peak_rss: None,
            process_cpu: ProcessCpu::read(process)?,
            children_cpu: children.cpu_time()?,
            children,
            machine_cpu: cpu::of_machine()?,
            began: Instant::now(),
        })
    }

    /// Counts all that the process has done since it was `spawned`.
    pub fn since_spawn(self, spawned: Instant) -> Self {
        Self { began: spawned, process_cpu: ProcessCpu::default(), ..self }
    }

    /// For a process that ends by itself, after which its peak cannot be read.
    pub fn note_memory(&mut self, process: &Process) {
        self.peak_rss = self.peak_rss.max(process.peak_rss());
    }

    pub fn stop(self, process: &Process, work: f64) -> Result<Sample> {
        let wall = self.began.elapsed().as_secs_f64();
        let mut own = ProcessCpu::read(process)?.since(self.process_cpu);
        own.work += self.children.cpu_time()? - self.children_cpu;
        let others = (cpu::of_machine()? - self.machine_cpu).saturating_sub(own.work + own.jit);
        drop(self.profiler);
        let cores = std::thread::available_parallelism()?.get() as f64;
        let peak_rss = process.peak_rss().or(self.peak_rss).context("cannot read its peak RSS")?;
        Ok(Sample::default()
            .with(Metric::PerCpuSecond, work / own.work.as_secs_f64())
            .with(Metric::PerSecond, work / wall)
            .with(Metric::PeakRss, (peak_rss + self.children.peak_rss()) as f64)
            .with(Metric::Services, others.as_secs_f64() / (wall * cores)))
    }
}

/// The user's profiler. It attaches rather than wraps, so that it sees only the measured work.
struct Profiler(Child);

impl Profiler {
    const TIME_TO_ATTACH: Duration = Duration::from_millis(500);

    fn attach(process: &Process) -> Result<Option<Self>> {
        let Ok(command) = std::env::var(PROFILER_VARIABLE) else {
            return Ok(None);
        };
        let script = format!("exec {command} {} >&2", process.id());
        let child = Command::new("sh").args(["-c", &script]).spawn()?;
        std::thread::sleep(Self::TIME_TO_ATTACH);
        Ok(Some(Self(child)))
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let _ = xtask::process::signal(self.0.id(), "INT");
        let _ = self.0.wait();
    }
}
