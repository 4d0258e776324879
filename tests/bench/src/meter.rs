//! What a run costs the process under test, the rest of the machine and the broker's disk.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sluicebox_harness::{Process, Topic};

use crate::cpu::{self, ProcessCpu};
use crate::sample::{Metric, Sample};

const PROFILER_VARIABLE: &str = "SLUICEBOX_BENCH_ATTACH";

/// The readings at the start of a run.
pub struct Meter {
    profiler: Option<Profiler>,
    segments: HashMap<PathBuf, u64>,
    process_cpu: ProcessCpu,
    machine_cpu: Duration,
    began: Instant,
}

impl Meter {
    pub fn start(process: &Process, topic: &Topic) -> Result<Self> {
        Ok(Self {
            profiler: Profiler::attach(process)?,
            segments: segment_sizes(topic),
            process_cpu: ProcessCpu::read(process)?,
            machine_cpu: cpu::of_machine()?,
            began: Instant::now(),
        })
    }

    pub fn stop(self, process: &Process, topic: &Topic, work: f64) -> Result<Sample> {
        let wall = self.began.elapsed().as_secs_f64();
        let own = ProcessCpu::read(process)?.since(self.process_cpu);
        let others = (cpu::of_machine()? - self.machine_cpu).saturating_sub(own.work + own.jit);
        drop(self.profiler);
        let cores = std::thread::available_parallelism()?.get() as f64;
        // File by file, because the broker may delete the warm-up's segments at any time.
        let stored: u64 = (segment_sizes(topic).iter())
            .map(|(file, size)| size - self.segments.get(file).unwrap_or(&0))
            .sum();
        let peak_rss = process.peak_rss().context("cannot read its peak RSS")?;
        Ok(Sample::default()
            .with(Metric::PerCpuSecond, work / own.work.as_secs_f64())
            .with(Metric::PerSecond, work / wall)
            .with(Metric::PeakRss, peak_rss as f64)
            .with(Metric::Stored, stored as f64)
            .with(Metric::Services, others.as_secs_f64() / (wall * cores)))
    }
}

/// The topic's log files, read from the broker's folder: librdkafka cannot ask for their sizes.
fn segment_sizes(topic: &Topic) -> HashMap<PathBuf, u64> {
    let entries = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
    let partition_prefix = format!("{}-", topic.name);
    entries(&xtask::cache_dir().join("run/kafka/data"))
        .filter(|dir| (dir.file_name().to_string_lossy()).starts_with(&partition_prefix))
        .flat_map(|partition| entries(&partition.path()))
        .filter(|file| file.path().extension().is_some_and(|it| it == "log"))
        .filter_map(|file| Some((file.path(), file.metadata().ok()?.len())))
        .collect()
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
