//! What a worker is doing, gathered when somebody asks from what its pipelines keep anyway.

mod activity;
mod pipeline;
mod process;
pub mod report;
mod shards;
mod stages;
mod work;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
pub(crate) use pipeline::Watched;
use report::{PoolUse, Status};
pub(crate) use shards::ShardGauge;
use sluicebox_record::{Backoff, Budget};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
pub(crate) use work::Work;

const PULSE: Duration = Duration::from_secs(1);

/// Looks at a worker from outside. Clones see the same.
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

struct Shared {
    pipelines: Vec<Watched>,
    stopping: CancellationToken,
    budget: Budget,
    memory: usize,
    started: Timestamp,
    /// The last full status, and when it was finished.
    latest: Mutex<Option<(Instant, Status)>>,
}

impl Monitor {
    pub(crate) fn new(pipelines: Vec<Watched>, budget: Budget, memory: usize) -> Self {
        let (stopping, latest) = Default::default();
        Self(Arc::new(Shared { pipelines, stopping, budget, memory, started: Timestamp::now(), latest }))
    }

    pub(crate) fn pipelines(&self) -> &[Watched] {
        &self.0.pipelines
    }

    pub(crate) fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    /// Notes for ever whether each pipeline moves, so that a stall has its age before anybody asks.
    pub(crate) async fn follow_progress(&self) {
        loop {
            self.pipelines().iter().for_each(Watched::note_progress);
            sleep(PULSE).await;
        }
    }

    /// What keeps the worker from being ready, one line each.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::from_iter(self.pipelines().iter().flat_map(|it| it.health.problems()));
        if self.stopping().is_cancelled() {
            problems.push("draining".into());
        } else if self.pipelines().iter().any(|pipeline| !pipeline.started.is_cancelled()) {
            problems.push("starting".into());
        }
        problems
    }

    /// The counters and gauges. It leaves the running graphs alone, so there is no `activity`.
    pub async fn figures(&self) -> Status {
        self.refresh().await;
        self.read()
    }

    /// The figures, and what each pipeline did in the second that this takes. Callers that overlap
    /// share one look.
    pub async fn status(&self) -> Status {
        let (asked, mut latest) = (Instant::now(), self.0.latest.lock().await);
        if let Some((_, status)) = latest.as_ref().filter(|(finished, _)| *finished > asked) {
            return status.clone();
        }
        let (began, cpu_before) = (Instant::now(), process::cpu_seconds());
        let (samples, ()) =
            tokio::join!(join_all(self.pipelines().iter().map(activity::sample)), self.refresh());
        let mut status = self.read();
        let cpu = status.process.cpu_seconds.zip(cpu_before).map(|(after, before)| after - before);
        status.process.cores_busy = cpu.map(|seconds| seconds / began.elapsed().as_secs_f64());
        for (pipeline, samples) in status.pipelines.iter_mut().zip(samples) {
            pipeline.activity = Some(samples.map_or_else(activity::unanswered, |it| it.explain(pipeline)));
        }
        *latest = Some((Instant::now(), status.clone()));
        status
    }

    async fn refresh(&self) {
        join_all(self.pipelines().iter().map(|pipeline| pipeline.counters.work.refresh())).await;
    }

    fn read(&self) -> Status {
        let Shared { pipelines, stopping, budget, memory, started, .. } = &*self.0;
        let Budget { downloads, decoding, output, dead_letters } = budget;
        let pools = [
            ("downloads", downloads),
            ("decoding", decoding),
            ("output", output),
            ("dead_letters", dead_letters),
        ];
        let pools = pools.map(|(name, pool)| PoolUse {
            name: name.into(),
            used: pool.used() as u64,
            capacity: pool.capacity() as u64,
        });
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            ready: self.problems().is_empty(),
            time: Timestamp::now(),
            started: *started,
            process: process::usage(*memory),
            pools: pools.into(),
            retries: Backoff::retries(),
            pipelines: pipelines.iter().map(|pipeline| pipeline.read(stopping.is_cancelled())).collect(),
            errors: Vec::new(),
        }
    }
}
