//! A job that ends: objects to Kafka, topics to files, or either to standard output.

mod fleet;
mod listing;
mod objects;
mod resumable;
mod topics;

use std::io;
use std::sync::{Arc, OnceLock};

pub(crate) use fleet::work_through;
pub(crate) use listing::{Found, Listing};
use resumable::Resumable;
use sluicebox_archive::ArchiveError;
use sluicebox_engine::{Completion, Materializer, RunnableGraph, StreamError};
use sluicebox_kafka::{ConsumeError, Fleet, FleetError};
use sluicebox_record::{Budget, Health};
use tokio::time::timeout;
pub(crate) use topics::until_drained;

use crate::archive::Archiver;
use crate::config::{ObjectOrder, Objects, Task};
use crate::copy::Setting;
use crate::restore::Restore;
use crate::{Counter, Counters, JobConfig, RunError, worker};

/// How far a job is: in bytes of objects, or in records of topics.
#[derive(Clone)]
pub struct Progress {
    /// What it has done.
    pub counters: Arc<Counters>,
    /// Whether it reads topics.
    pub in_records: bool,
    /// Objects that an earlier run of the job has dealt with.
    pub done_before: Arc<Counter>,
    total: Arc<OnceLock<u64>>,
}

impl Progress {
    /// How much has been read.
    pub fn done(&self) -> u64 {
        if self.in_records { self.counters.records_read.get() } else { self.counters.bytes_read.get() }
    }

    /// What that will come to at most, once it is known.
    pub fn total(&self) -> Option<u64> {
        self.total.get().copied()
    }
}

/// One bounded job, ready to run.
pub struct Job {
    config: JobConfig,
    setting: Setting,
    control: Materializer,
    measured: bool,
    done_before: Arc<Counter>,
}

enum Work {
    Graph(RunnableGraph<Completion<()>>),
    /// It plans its graphs as it learns what the backup holds.
    Restore(Arc<Restore>),
    Resumable(Resumable),
}

impl Setting {
    /// For work that a person waits for.
    pub(crate) fn attended(name: &str, memory: usize) -> Result<Self, RunError> {
        Ok(Self {
            budget: Budget::new(memory),
            health: Health::new(name),
            workers: Materializer::new("worker", worker::cores())?,
            counters: Arc::default(),
            total: Arc::default(),
            attended: true,
        })
    }

    pub(crate) async fn first_contact<T>(&self, connect: impl Future<Output = T>) -> Result<T, RunError> {
        crate::first_contact(&self.health, connect).await
    }
}

impl Job {
    /// Prepares `config`'s job to run within `memory` bytes.
    pub fn new(config: JobConfig, memory: usize) -> Result<Self, RunError> {
        let fleet = if config.ledger().is_some() { Fleet::MEMORY } else { 0 };
        let setting = Setting::attended(config.name, memory.saturating_sub(fleet))?;
        let control = Materializer::new("control", 1)?;
        Ok(Self { config, setting, control, measured: false, done_before: Arc::default() })
    }

    /// Whether the job finds its total even if that takes a second listing.
    pub fn measured(self, measured: bool) -> Self {
        Self { measured, ..self }
    }

    /// How far the job is, now and later.
    pub fn progress(&self) -> Progress {
        let Setting { counters, total, .. } = self.setting.clone();
        Progress {
            counters,
            total,
            done_before: self.done_before.clone(),
            in_records: !matches!(self.config.task, Task::Objects(..) | Task::Restore(_)),
        }
    }

    /// Runs to the end, or until `stop` is ready and the work in hand is done. Bad input is no error:
    /// it is counted, and logged as warnings. Nor is a reader that closes standard output.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), RunError> {
        crate::contact::unless_denied(&self.setting.health, self.work(stop)).await?
    }

    async fn work(&self, stop: impl Future<Output = ()>) -> Result<(), RunError> {
        let mut stop = std::pin::pin!(stop);
        let work = tokio::select! {
            connected = self.setting.first_contact(self.connect()) => connected??,
            () = &mut stop => return Err(RunError::Interrupted),
        };
        let graph = match work {
            Work::Graph(graph) => graph,
            Work::Resumable(copy) => return copy.run(self, stop).await,
            // Half a restore cannot be resumed, so there is nothing to drain for.
            Work::Restore(restore) => tokio::select! {
                outcome = restore.run() => return match outcome {
                    Err(RunError::Failed(error)) => explain(error),
                    outcome => outcome,
                },
                () = stop => return Err(RunError::Interrupted),
            },
        };
        let (mut outcome, control) = graph.run_controlled(&self.control);
        tokio::select! {
            outcome = &mut outcome => return outcome.or_else(explain),
            () = stop => control.drain(),
        }
        tracing::warn!("finishing what has begun; Ctrl-C stops at once");
        let _ = timeout(self.config.process.drain_timeout, outcome).await;
        Err(RunError::Interrupted)
    }

    async fn connect(&self) -> Result<Work, RunError> {
        let (setting, envelope) = (&self.setting, self.config.envelope);
        let graph = match &self.config.task {
            Task::Restore(plan) => return Restore::connect(plan, setting).await.map(Work::Restore),
            Task::Objects(from, plan) => {
                let in_order = plan.kafka.is_none() || plan.order != ObjectOrder::Any;
                // Files that are printed one by one leave another thread nothing to do, and changing
                // threads costs more than a small file.
                let is_serial = plan.kafka.is_none() && matches!(from, Objects::Local(_));
                let workers = if is_serial { &self.control } else { &setting.workers }.clone();
                let setting = &Setting { workers, ..setting.clone() };
                let (copier, listing) = objects::connect(from, plan, envelope, setting).await?;
                if self.measured {
                    listing.measure(plan, &setting.total, &self.control);
                }
                if let Some((kafka, fleet)) = plan.kafka.as_ref().zip(plan.fleet.as_ref()) {
                    if let Some(kin) = &self.config.kin {
                        resumable::refuse_second_job(kafka, fleet, kin, setting).await?;
                    }
                    return Resumable::connect(kafka, fleet, plan.order, copier, listing, setting)
                        .await
                        .map(Work::Resumable);
                }
                Ok(objects::graph(copier, &listing, in_order))
            }
            Task::Archive(plan) => Arc::new(Archiver::connect(plan, setting, 1).await?).bounded().await,
            #[cfg(feature = "kinesis")]
            Task::Stream(plan) => crate::kinesis::job(plan, envelope, setting).await,
            #[cfg(not(feature = "kinesis"))]
            Task::Stream(_) => unreachable!("the configuration was refused"),
            #[cfg(feature = "postgres")]
            Task::Postgres(plan) => {
                Arc::new(crate::postgres::Loader::connect(plan, setting).await?).bounded().await
            }
            Task::PrintTopics(plan) => topics::print(plan, envelope, setting).await,
        };
        graph.map(Work::Graph)
    }
}

/// Why a listing, or a graph that starts with one, has failed.
pub(crate) fn failure(error: StreamError) -> RunError {
    explain(error.clone()).err().unwrap_or(RunError::Failed(error))
}

fn explain(error: StreamError) -> Result<(), RunError> {
    if let Some(listing) = error.downcast_ref::<sluicebox_s3::ListError>() {
        return Err(listing.clone().into());
    }
    #[cfg(feature = "kinesis")]
    if let Some(error) = error.downcast_ref::<sluicebox_kinesis::KinesisError>() {
        return Err(error.clone().into());
    }
    if error.downcast_ref::<FleetError>().is_some() {
        return Err(RunError::Partition(error));
    }
    if error.downcast_ref::<ArchiveError>().is_some() || error.downcast_ref::<ConsumeError>().is_some() {
        return Err(RunError::Partition(error));
    }
    #[cfg(feature = "postgres")]
    if error.downcast_ref::<sluicebox_postgres::PostgresError>().is_some() {
        return Err(RunError::Partition(error));
    }
    match error.downcast_ref::<io::Error>() {
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Some(error) => Err(RunError::Local(error.to_string())),
        None => Err(error.into()),
    }
}
