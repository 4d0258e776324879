//! A job that ends: the objects under a prefix or in a folder, to Kafka or to standard output.

mod listing;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::FutureExt;
use listing::{Found, Listing};
use sluicebox_aws::Aws;
use sluicebox_engine::{Completion, Keep, Materializer, RunnableGraph, Sink, StreamError};
use sluicebox_record::{Budget, Health, ObjectId, Rejection};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use crate::config::Objects;
use crate::copy::{self, Copier, Origin, Route, Routed, Setting, Store, Stores, Turn};
use crate::{Counters, JobConfig, RunError, worker};

/// Until it has answered once, a cluster's address is more likely wrong than the cluster down.
const FIRST_CONTACT: Duration = Duration::from_secs(20);
/// The budget limits downloads further.
const DOWNLOADS: usize = 512;
/// Printed objects wait for their turn with their first bytes fetched.
const FETCHED_AHEAD: usize = 32;

/// How far a job is. Clones share it.
#[derive(Clone, Default)]
pub struct Progress {
    /// What it has done.
    pub counters: Arc<Counters>,
    total_bytes: Arc<OnceLock<u64>>,
}

impl Progress {
    /// What `bytes_read` will come to, once that is known.
    pub fn total_bytes(&self) -> Option<u64> {
        self.total_bytes.get().copied()
    }
}

/// One bounded job, ready to run.
pub struct Job {
    config: JobConfig,
    setting: Setting,
    control: Materializer,
    progress: Option<Progress>,
}

enum Work {
    Copy(Arc<Route>, Store),
    Reject(ObjectId, Rejection),
}

impl Job {
    /// Prepares `config`'s job to run within `memory` bytes.
    pub fn new(config: JobConfig, memory: usize) -> Result<Self, RunError> {
        let setting = Setting {
            budget: Budget::new(memory),
            health: Health::new(&config.plan.name),
            workers: Materializer::new("worker", worker::cores())?,
            counters: Arc::default(),
            attended: true,
        };
        Ok(Self { config, setting, control: Materializer::new("control", 1)?, progress: None })
    }

    /// What the job has done, now and later.
    pub fn counters(&self) -> Arc<Counters> {
        self.setting.counters.clone()
    }

    /// Has the job find its total size as well, which takes a second listing.
    pub fn progress(&mut self) -> Progress {
        let counters = self.counters();
        self.progress.get_or_insert_with(|| Progress { counters, ..Progress::default() }).clone()
    }

    /// Runs to the end, or until `stop` is ready and the objects in hand are done. Bad input is no
    /// error: it is counted, and logged as warnings. Nor is a reader that closes standard output.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), RunError> {
        let mut stop = std::pin::pin!(stop);
        let (copier, listing) = tokio::select! {
            connected = self.connect() => connected?,
            () = &mut stop => return Err(RunError::Interrupted),
        };
        let (mut outcome, control) = self.graph(copier, &listing).run_controlled(&self.control);
        if let Some(progress) = &self.progress {
            listing.measure(&self.config.plan, &progress.total_bytes, &self.control);
        }
        tokio::select! {
            outcome = &mut outcome => return outcome.map(drop).or_else(explain),
            () = stop => control.drain(),
        }
        tokio::select! {
            _ = outcome => {}
            () = sleep(self.config.process.drain_timeout) => {}
        }
        Err(RunError::Interrupted)
    }

    async fn connect(&self) -> Result<(Arc<Copier>, Listing), RunError> {
        let JobConfig { from, plan, envelope, .. } = &self.config;
        let (stores, listing) = match from {
            Objects::S3(prefix) => {
                let aws = Aws::load_anywhere(plan.role.as_deref()).await;
                let stores = copy::stores(plan, &aws, &self.setting).await?;
                let listing = Listing::S3(stores[&plan.role].clone(), prefix.clone());
                (stores, listing)
            }
            Objects::Local(path) => (Stores::new(), Listing::local(path, plan)?),
        };
        let connect = timeout(FIRST_CONTACT, Copier::connect(plan, &stores, *envelope, &self.setting));
        let copier =
            connect.await.map_err(|_| RunError::Unreachable(self.setting.health.problems().join("; ")))??;
        Ok((Arc::new(copier), listing))
    }

    fn graph(&self, copier: Arc<Copier>, listing: &Listing) -> RunnableGraph<Completion<()>> {
        let in_order = self.config.plan.kafka.is_none();
        let breadth = match listing {
            Listing::S3(..) if in_order => FETCHED_AHEAD,
            Listing::S3(..) => DOWNLOADS,
            Listing::Local(_) if in_order => 1,
            // Each waits for its last acknowledgement, and holds a chunk that no pool knows of.
            Listing::Local(_) => FETCHED_AHEAD,
        };
        let (admitting, mut last) = (copier.clone(), None::<Turn>);
        listing
            .source()
            .map_async(1, move |found| admit(admitting.clone(), found))
            .collect(|work| work)
            .try_map_async_unordered(breadth, move |work| {
                let (done, next) = oneshot::channel::<()>();
                let turn = in_order.then(|| last.replace(next.map(drop).boxed().shared())).flatten();
                let copier = copier.clone();
                async move {
                    let outcome = perform(&copier, work, turn.clone()).await;
                    // An empty object ends without having waited.
                    futures::future::OptionFuture::from(turn).await;
                    drop(done);
                    outcome
                }
            })
            .to_mat(Sink::ignore(), Keep::right)
    }
}

async fn admit(copier: Arc<Copier>, found: Found) -> Option<Work> {
    let (object, key) = found.names();
    match (copier.route(&object, &key), found) {
        (Routed::Ignored, _) => None,
        (Routed::Nowhere(rejection), _) => Some(Work::Reject(object, rejection)),
        (Routed::To(route), Found::Local(file)) => Some(Work::Copy(route, Store::Local(file))),
        (Routed::To(route), Found::S3(object)) => {
            let download = route.admit(object).await;
            Some(Work::Copy(route, Store::S3(download)))
        }
    }
}

async fn perform(copier: &Arc<Copier>, work: Work, turn: Option<Turn>) -> Result<(), StreamError> {
    match work {
        Work::Copy(route, store) => {
            drop(copier.copy(&route, &Origin::new(store, turn, &copier.counters)).await?)
        }
        Work::Reject(object, rejection) => copier.dead_letters.reject(Some(object), rejection).await,
    }
    Ok(())
}

fn explain(error: StreamError) -> Result<(), RunError> {
    if let Some(listing) = error.downcast_ref::<sluicebox_s3::ListError>() {
        return Err(listing.clone().into());
    }
    match error.downcast_ref::<io::Error>() {
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        Some(error) => Err(RunError::Local(error.to_string())),
        None => Err(error.into()),
    }
}
