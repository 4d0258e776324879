//! Uploads a partition's closed files and commits them, one shipment at a time.

use std::mem;

use futures::{StreamExt, TryStreamExt, stream};

use crate::ArchiveError;
use crate::destination::CONNECTIONS;
use crate::files::{MOST_TRACKING, Shipment};
use crate::marker::Pending;
use crate::offsets::Offsets;
use crate::owner::Owner;
use crate::upload::{Uploaded, Uploader};

/// What one commit has made visible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Committed {
    /// All records before this offset are stored.
    pub next_offset: u64,
    /// The records in data files.
    pub records: u64,
    /// The data files.
    pub files: u64,
    /// Their stored size.
    pub bytes: u64,
    /// The records among the dead letters.
    pub dead_letters: u64,
}

pub(crate) struct Committer {
    uploader: Uploader,
    /// Absent for at-least-once delivery, where a file is visible as soon as it is up.
    owner: Option<Owner>,
    uploaded: Vec<Uploaded>,
}

impl Committer {
    pub(crate) fn new(uploader: Uploader, owner: Option<Owner>) -> Self {
        Self { uploader, owner, uploaded: Vec::new() }
    }

    pub(crate) async fn ship(
        &mut self,
        Shipment { files, progress }: Shipment,
    ) -> Result<Option<Committed>, ArchiveError> {
        let mut uploads =
            stream::iter(files).map(|file| self.uploader.upload(file)).buffer_unordered(CONNECTIONS);
        while let Some(uploaded) = uploads.try_next().await? {
            self.uploaded.extend(uploaded);
        }
        let Some(progress) = progress else { return Ok(None) };
        let mut total = Committed { next_offset: progress.next_offset, ..Committed::default() };
        let mut pending = Vec::new();
        for Uploaded { counts, staged } in mem::take(&mut self.uploaded) {
            total.records += counts.records;
            total.files += counts.files;
            total.bytes += counts.bytes;
            total.dead_letters += counts.dead_letters;
            if let Some((upload, unoffered)) = staged {
                unoffered.keep();
                pending.push(upload);
            }
        }
        if let Some(owner) = &mut self.owner {
            limit_tracking(&mut pending);
            owner.commit(progress, pending).await?;
        }
        Ok(Some(total))
    }

    /// Fails if the marker is no longer ours.
    pub(crate) async fn verify(&self) -> Result<(), ArchiveError> {
        match &self.owner {
            Some(owner) => owner.verify().await,
            None => Ok(()),
        }
    }
}

/// A file's exact offsets only make a repair exact, so the longest lists give way.
fn limit_tracking(pending: &mut [Pending]) {
    let size = |pending: &Pending| pending.offsets.as_ref().map_or(0, Offsets::size);
    pending.sort_by_key(|pending| (size(pending), pending.first_offset));
    let mut total = 0;
    for pending in pending {
        total += size(pending);
        pending.offsets.take_if(|_| total > MOST_TRACKING);
    }
}
