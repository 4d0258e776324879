//! The protocol: taking a marker, and committing through it.
//!
//! Every write of a marker is on condition that it is still what its writer last saw, and gives it
//! new bytes. An upload is completed only after a marker has named it. So a worker that has been
//! replaced can make nothing visible but what its successor would complete as well.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use sluicebox_record::{Backoff, Description, Precondition, StoreError, TopicPartition, Upload};

use crate::destination::{CONNECTIONS, TIDYING_ATTEMPTS};
use crate::marker::{Marker, Pending, Progress};
use crate::{ArchiveError, Destination, Identity, Problem, names};

/// Looks for the object of an upload that is gone, in case someone else is just completing it.
const LOOKS: u32 = 4;

/// Whoever wrote a marker last, as far as it knows.
#[derive(Debug)]
pub(crate) struct Owner {
    destination: Destination,
    partition: TopicPartition,
    pub(crate) marker: Marker,
    version: String,
}

impl Owner {
    /// Fences the last owner by replacing the marker with what `succeed` makes of it.
    pub(crate) async fn take(
        destination: &Destination,
        partition: &TopicPartition,
        succeed: impl Fn(Result<Option<Marker>, Problem>) -> Result<Marker, Problem>,
    ) -> Result<Self, ArchiveError> {
        // These were begun by owners that are about to be fenced.
        let (store, owner, key) = (destination.store(), names::owner(partition), names::marker(partition));
        let leftovers = destination.tidy(|| store.leftovers(&owner)).await.unwrap_or_default();
        loop {
            let (json, old_version) = destination.get(&key).await?.unzip();
            let found = json.map(|json| Marker::parse(&json)).transpose();
            let marker =
                succeed(found).map_err(|problem| ArchiveError::Stopped(partition.clone(), problem))?;
            if let Some(version) = replace(destination, &key, old_version.as_deref(), &marker).await? {
                destination.abort(omitted(leftovers, &marker)).await;
                return Ok(Self {
                    destination: destination.clone(),
                    partition: partition.clone(),
                    marker,
                    version,
                });
            }
        }
    }

    /// Stores `progress` and makes `pending` visible, or else leaves both to the next owner.
    pub(crate) async fn commit(
        &mut self,
        progress: Progress,
        pending: Vec<Pending>,
    ) -> Result<(), ArchiveError> {
        let mut offer = Offer {
            destination: self.destination.clone(),
            key: names::marker(&self.partition),
            old_version: self.version.clone(),
            uploads: pending.iter().map(Pending::upload).collect(),
        };
        self.write(self.marker.identity.clone(), progress, pending).await?;
        offer.uploads.clear();
        self.finish().await
    }

    /// Completes the pending uploads, and clears them from the marker. Those that have vanished stay.
    pub(crate) async fn finish(&mut self) -> Result<(), ArchiveError> {
        let vanished = self.complete_pending().await?;
        let gaps = Vec::from_iter(vanished.iter().map(Pending::gap));
        // If the marker has been taken meanwhile, its new owner may be why an object is absent.
        if !self.marker.pending.is_empty() {
            self.write(self.marker.identity.clone(), self.marker.progress.clone(), vanished).await?;
        }
        match gaps.is_empty() {
            true => Ok(()),
            false => Err(ArchiveError::Stopped(self.partition.clone(), Problem::Vanished(gaps))),
        }
    }

    /// Gives those that have vanished.
    pub(crate) async fn complete_pending(&self) -> Result<Vec<Pending>, ArchiveError> {
        let attempts = self.marker.pending.iter().map(|pending| complete(&self.destination, pending));
        let attempts = stream::iter(Vec::from_iter(attempts)).buffer_unordered(CONNECTIONS);
        let outcomes: Vec<_> = attempts.try_collect().await?;
        let mut vanished = Vec::from_iter(outcomes.into_iter().flatten());
        vanished.sort_by_key(|pending| pending.first_offset);
        Ok(vanished)
    }

    pub(crate) async fn write(
        &mut self,
        identity: Identity,
        progress: Progress,
        pending: Vec<Pending>,
    ) -> Result<(), ArchiveError> {
        let (key, marker) = (names::marker(&self.partition), Marker::new(identity, progress, pending));
        let version = replace(&self.destination, &key, Some(&self.version), &marker).await?;
        self.version = version.ok_or_else(|| ArchiveError::Fenced(self.partition.clone()))?;
        self.marker = marker;
        Ok(())
    }

    /// Lets an owner that has nothing to commit learn that it has been fenced.
    pub(crate) async fn verify(&self) -> Result<(), ArchiveError> {
        let found = self.destination.get(&names::marker(&self.partition)).await?;
        let is_mine = found.is_some_and(|(_, version)| version == self.version);
        is_mine.then_some(()).ok_or_else(|| ArchiveError::Fenced(self.partition.clone()))
    }
}

/// Gives the new version, or nothing if someone else has written since `old_version`.
async fn replace(
    destination: &Destination,
    key: &str,
    old_version: Option<&str>,
    marker: &Marker,
) -> Result<Option<String>, ArchiveError> {
    let (json, mut backoff) = ([marker.to_json()], Backoff::default());
    let precondition = old_version.map_or(Precondition::Absent, Precondition::Version);
    loop {
        match destination.put(key, &json, Description::STATE, precondition).await {
            Err(error) if error.answer() == Some(&StoreError::Precondition) => {}
            written => return written.map(Some),
        }
        let (found, version) = destination.get(key).await?.unzip();
        if found.as_ref() == Some(&json[0]) {
            // The nonce is ours: an attempt whose reply was lost did this.
            return Ok(version);
        }
        if version.as_deref() != old_version {
            return Ok(None);
        }
        backoff.wait().await;
    }
}

/// Gives `pending` back if it has vanished.
async fn complete(destination: &Destination, pending: &Pending) -> Result<Option<Pending>, ArchiveError> {
    let (upload, mut backoff) = (pending.upload(), Backoff::default());
    for _ in 0..LOOKS {
        let Err(error) = destination.complete(&upload, &pending.parts, true).await else { return Ok(None) };
        if !matches!(
            error.answer(),
            Some(StoreError::Precondition | StoreError::NoUpload | StoreError::BadName(_))
        ) {
            return Err(error);
        }
        // A lost reply, or an earlier owner, may have completed it.
        if destination.head(&pending.key).await? == Some(pending.fingerprint()) {
            if error.answer() == Some(&StoreError::Precondition) {
                destination.abort(vec![upload]).await;
            }
            return Ok(None);
        }
        backoff.wait().await;
    }
    Ok(Some(pending.clone()))
}

fn omitted(mut uploads: Vec<Upload>, marker: &Marker) -> Vec<Upload> {
    let named: HashSet<_> = marker.pending.iter().map(|pending| &pending.upload_id).collect();
    uploads.retain(|upload| !named.contains(&upload.id));
    uploads
}

/// Uploads in a write of the marker that may or may not happen, even after its writer has gone. They
/// are aborted only once a later marker omits them.
struct Offer {
    destination: Destination,
    key: String,
    old_version: String,
    uploads: Vec<Upload>,
}

impl Drop for Offer {
    fn drop(&mut self) {
        if self.uploads.is_empty() {
            return;
        }
        let (key, old_version) = (self.key.clone(), self.old_version.clone());
        let uploads = std::mem::take(&mut self.uploads);
        self.destination.in_background(|destination| async move {
            let mut backoff = Backoff::default();
            for _ in 0..TIDYING_ATTEMPTS {
                let Ok(Some((json, version))) = destination.tidy(|| destination.store().get(&key)).await
                else {
                    return;
                };
                if let Some(later) = Marker::parse(&json).ok().filter(|_| version != old_version) {
                    return destination.abort(omitted(uploads, &later)).await;
                }
                backoff.wait().await;
            }
        });
    }
}
