//! Runs the pipelines of one file, within one memory budget, until it is told to stop.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures::future::join_all;
use sluicebox_engine::Materializer;
use sluicebox_record::{Budget, MIB, Pool};
use tokio::time::{Instant, interval_at, sleep};
use tokio_util::sync::CancellationToken;

use crate::archive::Archiver;
use crate::config::Pipeline;
use crate::consume::group_graph;
use crate::copy::Setting;
use crate::ingest::Ingest;
use crate::poll::Poller;
use crate::status::Watched;
use crate::{Config, Monitor, RunError};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(60);
/// After a drain's deadline, the time left for the last deletions and releases.
const LAST_REQUESTS: Duration = Duration::from_secs(4);

/// The pipelines of one file, ready to run.
pub struct Worker {
    config: Config,
    budget: Budget,
    /// How many of the pipelines write files.
    archives: usize,
    /// The memory for the open files of each of those. It is held for minutes, so it is not shared.
    open_files: usize,
    monitor: Monitor,
    /// One thread for the queues' graphs, so that no decompression delays a heartbeat.
    control: Materializer,
    workers: Materializer,
}

impl Worker {
    /// Prepares `config`'s pipelines to run within `memory` bytes.
    pub fn new(config: Config, memory: usize) -> Result<Self, RunError> {
        let threads = cores();
        tracing::info!(version = env!("CARGO_PKG_VERSION"), memory_mib = memory / MIB, threads, "starting");
        let pipelines = config.pipelines.iter().map(|pipeline| Watched::new(pipeline.name())).collect();
        let archives = config.pipelines.iter().filter(|it| matches!(it, Pipeline::Archive(_))).count();
        let fleets = config.pipelines.iter().filter(|it| it.has_fleet()).count();
        let budget = Budget::new(memory.saturating_sub(fleets * sluicebox_kafka::Fleet::MEMORY));
        let open_files = budget.decoding.capacity() / config.pipelines.len();
        let holders = config.pipelines.iter().filter(|it| it.holds_memory()).count();
        let decoding = Pool::new(budget.decoding.capacity() - holders * open_files);
        let budget = Budget { decoding, ..budget };
        Ok(Self {
            monitor: Monitor::new(pipelines, budget.clone(), memory),
            budget,
            archives,
            open_files,
            control: Materializer::new("control", 1)?,
            workers: Materializer::new("worker", threads)?,
            config,
        })
    }

    /// What the worker is doing, now and later.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Runs until `stop` is ready or a pipeline cannot go on, and then drains every pipeline.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), RunError> {
        let stopping = self.monitor.stopping();
        let pipelines =
            self.config.pipelines.iter().zip(self.monitor.pipelines()).map(async |(pipeline, watched)| {
                let _stop_the_others = stopping.drop_guard_ref();
                self.run_pipeline(pipeline, watched).await
            });
        let signal = async {
            tokio::select! {
                () = stop => {}
                _ = stopping.run_until_cancelled(self.monitor.follow_progress()) => {}
            }
            stopping.cancel();
        };
        tokio::join!(join_all(pipelines), signal).0.into_iter().collect()
    }

    async fn run_pipeline(&self, pipeline: &Pipeline, watched: &Watched) -> Result<(), RunError> {
        let (name, stopping) = (pipeline.name(), self.monitor.stopping());
        let (mut budget, health) = (self.budget.clone(), watched.health.clone());
        let workers = self.workers.observed_by(&watched.inner);
        if pipeline.holds_memory() {
            budget.decoding = Pool::new(self.open_files);
        }
        let setting = Setting {
            budget,
            health,
            workers,
            counters: watched.counters.clone(),
            total: Arc::default(),
            attended: false,
        };
        let deadline = CancellationToken::new();
        let connect = async {
            Ok::<_, RunError>(match pipeline {
                Pipeline::Ingest(plan) => {
                    Arc::new(Ingest::connect(plan, &setting).await?).graph(deadline.clone())
                }
                Pipeline::Poll(plan) => {
                    Arc::new(Poller::connect(plan, &setting).await?).graph(deadline.clone())
                }
                #[cfg(feature = "kinesis")]
                Pipeline::Stream(plan) => crate::kinesis::pipeline(plan, &setting, deadline.clone()).await?,
                #[cfg(not(feature = "kinesis"))]
                Pipeline::Stream(_) => unreachable!("the configuration was refused"),
                #[cfg(feature = "postgres")]
                Pipeline::Postgres(plan) => {
                    group_graph(crate::postgres::Loader::connect(plan, &setting).await?, deadline.clone())
                }
                Pipeline::Archive(plan) => {
                    group_graph(Archiver::connect(plan, &setting, self.archives).await?, deadline.clone())
                }
            })
        };
        let Some(graph) = stopping.run_until_cancelled(connect).await.transpose()? else { return Ok(()) };
        let (outcome, control) = graph.run_controlled(&self.control.observed_by(&watched.outer));
        watched.started.cancel();
        tracing::info!(pipeline = name, "pipeline started");

        let finish = async {
            let outcome = outcome.await;
            stopping.cancel();
            control.terminated().await;
            outcome.map(drop)
        };
        let supervise = async {
            let mut progress = interval_at(Instant::now() + PROGRESS_INTERVAL, PROGRESS_INTERVAL);
            while stopping.run_until_cancelled(progress.tick()).await.is_some() {
                setting.counters.log(name, "progress");
            }
            tracing::info!(pipeline = name, "draining");
            control.drain();
            sleep(self.config.process.drain_timeout).await;
            tracing::warn!(pipeline = name, "the drain timed out; handing unfinished work back");
            deadline.cancel();
            sleep(LAST_REQUESTS).await;
        };
        let outcome = tokio::select! {
            outcome = finish => outcome,
            () = supervise => Ok(()),
        };
        setting.counters.log(name, "pipeline stopped");
        Ok(outcome?)
    }
}

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}
