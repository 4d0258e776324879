//! A store whose outages are waited out.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use sluicebox_record::{
    Attempt, Backoff, Description, Fingerprint, Health, Impact, MIB, Precondition, Store, StoreError,
    Troubles, Upload,
};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use crate::ArchiveError;

/// Requests at once, each of which takes a descriptor.
pub(crate) const CONNECTIONS: usize = 32;
/// Failures in a row that are an ordinary hiccup, not yet an outage.
const HICCUPS: u32 = 2;
/// With a second for each MiB. It doubles whenever it runs out, so that a slow store gets through.
const FIRST_TIMEOUT: Duration = Duration::from_secs(15);
/// S3 may take minutes to join an upload's parts, and a second request would race the first.
const COMPLETION_TIMEOUT: Duration = Duration::from_secs(180);
const MOST_DOUBLINGS: u32 = 6;
/// Tidying up is given up after this many tries.
pub(crate) const TIDYING_ATTEMPTS: u32 = 6;

/// A [`Store`] whose requests are repeated until it answers. Clones share it.
#[derive(Clone, Debug)]
pub struct Destination(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    store: Arc<dyn Store>,
    health: Health,
    troubles: Troubles,
    attended: bool,
    connections: Semaphore,
    /// Each task in the background holds a receiver.
    background: watch::Sender<()>,
}

impl Destination {
    /// Reports outages to `health`. Refusals are waited out too, unless the work is `attended` by a person.
    pub fn new(store: Arc<dyn Store>, health: &Health, attended: bool) -> Self {
        let troubles = Troubles::new(health.service("store", Impact::Report));
        let (connections, background) = (Semaphore::new(CONNECTIONS), watch::Sender::new(()));
        Self(Arc::new(Shared { store, health: health.clone(), troubles, attended, connections, background }))
    }

    pub(crate) fn health(&self) -> &Health {
        &self.0.health
    }

    /// The store itself, for its limits and names.
    pub fn store(&self) -> &dyn Store {
        &*self.0.store
    }

    /// A small object's bytes and version, if it exists.
    pub async fn get(&self, key: &str) -> Result<Option<(Bytes, String)>, ArchiveError> {
        self.insist("read", key, &[], || self.store().get(key)).await
    }

    /// Stores an object, and gives its version. After a lost reply, its own write fails a `precondition`.
    pub async fn put(
        &self,
        key: &str,
        body: &[Bytes],
        description: Description,
        precondition: Precondition<'_>,
    ) -> Result<String, ArchiveError> {
        self.insist("write", key, body, || self.store().put(key, body, description, precondition)).await
    }

    /// The keys under `folder`, in order.
    pub async fn list(&self, folder: &str) -> Result<Vec<String>, ArchiveError> {
        self.insist("list", folder, &[], || self.store().list(folder)).await
    }

    pub(crate) async fn head(&self, key: &str) -> Result<Option<Fingerprint>, ArchiveError> {
        self.insist("look for", key, &[], || self.store().head(key)).await
    }

    pub(crate) async fn complete(
        &self,
        upload: &Upload,
        receipts: &[String],
        create_only: bool,
    ) -> Result<(), ArchiveError> {
        let attempt = || self.store().complete(upload, receipts, create_only);
        self.repeat("complete", &upload.key, COMPLETION_TIMEOUT, attempt).await
    }

    /// Repeats a request that sends `body`.
    pub(crate) async fn insist<'a, T>(
        &self,
        action: &'static str,
        key: &str,
        body: &[Bytes],
        attempt: impl Fn() -> Attempt<'a, T>,
    ) -> Result<T, ArchiveError> {
        let mebibytes = body.iter().map(Bytes::len).sum::<usize>() / MIB;
        self.repeat(action, key, FIRST_TIMEOUT + Duration::from_secs(mebibytes as u64), attempt).await
    }

    async fn repeat<'a, T>(
        &self,
        action: &'static str,
        key: &str,
        first_limit: Duration,
        attempt: impl Fn() -> Attempt<'a, T>,
    ) -> Result<T, ArchiveError> {
        let (mut backoff, mut failures, mut doublings, mut trouble) = (Backoff::default(), 0, 0, None);
        loop {
            let limit = first_limit * (1 << doublings);
            let cause = match self.once(limit, &attempt).await {
                Some(Ok(answer)) => return Ok(answer),
                Some(Err(cause)) => cause,
                None => {
                    doublings = MOST_DOUBLINGS.min(doublings + 1);
                    StoreError::Outage(format!("no reply within {limit:?}"))
                }
            };
            failures += 1;
            let may_pass = match cause {
                StoreError::Outage(_) => true,
                StoreError::Refused(_) => !self.0.attended || failures <= HICCUPS,
                _ => false,
            };
            let error = ArchiveError::Store { action, url: self.store().url(key), cause };
            if !may_pass {
                return Err(error);
            }
            tracing::debug!(%error, "request failed");
            if failures > HICCUPS {
                // The new one comes first, so that the service does not seem to recover.
                drop(trouble.replace(self.0.troubles.report(error)));
            }
            backoff.wait().await;
        }
    }

    /// Gives nothing if `limit` runs out.
    async fn once<'a, T>(
        &self,
        limit: Duration,
        attempt: impl Fn() -> Attempt<'a, T>,
    ) -> Option<Result<T, StoreError>> {
        let _connection = self.0.connections.acquire().await;
        timeout(limit, attempt()).await.ok()
    }

    /// Makes a request that nothing depends on, without touching the store's health.
    pub(crate) async fn tidy<'a, T>(&self, attempt: impl Fn() -> Attempt<'a, T>) -> Result<T, StoreError> {
        let (mut backoff, mut attempts) = (Backoff::default(), 1);
        loop {
            let outcome = self.once(FIRST_TIMEOUT, &attempt).await;
            match outcome.unwrap_or_else(|| Err(StoreError::Outage("no reply".into()))) {
                Err(StoreError::Outage(_)) if attempts < TIDYING_ATTEMPTS => backoff.wait().await,
                outcome => return outcome,
            }
            attempts += 1;
        }
    }

    /// Aborts uploads that no marker names, or ever will.
    pub(crate) async fn abort(&self, uploads: Vec<Upload>) {
        let abort = |upload: Upload| async move {
            if let Err(error) = self.tidy(|| self.store().abort(&upload)).await {
                let url = self.store().url(&upload.key);
                tracing::warn!(url, %error, "cannot abort an upload; it stays until a lifecycle rule clears it");
            }
        };
        stream::iter(uploads).for_each_concurrent(CONNECTIONS / 2, abort).await;
    }

    /// Does `work` after its graph has gone.
    pub(crate) fn in_background<F: Future<Output = ()> + Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> F,
    ) {
        let (running, work) = (self.0.background.subscribe(), work(self.clone()));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                work.await;
                drop(running);
            });
        }
    }

    /// Waits until the uploads of the partitions that have stopped are aborted.
    pub async fn settled(&self) {
        self.0.background.closed().await;
    }
}
