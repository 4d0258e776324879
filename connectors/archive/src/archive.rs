//! An archive, and the claim to one of its partitions.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicebox_engine::Flow;
use sluicebox_formats::Output;
use sluicebox_record::{Consumed, Pool, TopicPartition};
use tokio::sync::Semaphore;

use crate::committer::Committer;
use crate::destination::CONNECTIONS;
use crate::files::Files;
use crate::marker::{Marker, Progress};
use crate::owner::Owner;
use crate::space::{Scratch, Space};
use crate::stage::Archiving;
use crate::upload::Uploader;
use crate::{ArchiveError, Beginning, Destination, Identity, Markers, Problem, Report, probe};

/// When a file is closed: at the first of these that it reaches.
#[derive(Clone, Copy, Debug)]
pub struct Flush {
    /// Its stored size in bytes.
    pub size: usize,
    /// Its number of records.
    pub count: Option<u64>,
    /// The time since its first record arrived.
    pub interval: Duration,
}

/// How an archive is written.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The name in logs and dead letters.
    pub pipeline: String,
    /// Which files records become.
    pub output: Output,
    /// When they are closed.
    pub flush: Flush,
    /// Without it there are no markers, and the caller keeps the offsets that are committed.
    pub exactly_once: bool,
    /// The bytes of memory for open files and for encoding them.
    pub memory: usize,
    /// The memory for parts that are read back from the scratch disk.
    pub uploads: Pool,
    /// The folder that takes what memory cannot.
    pub scratch_folder: PathBuf,
    /// How many bytes it takes at most.
    pub scratch_size: u64,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub(crate) destination: Destination,
    pub(crate) settings: Settings,
    /// The memory for blocks while they are encoded.
    pub(crate) workspace: Pool,
    /// Limits the files that are between their last block and their last part.
    pub(crate) uploading: Semaphore,
    space: Arc<Space>,
}

/// Writes partitions to one destination, within one budget. Clones share both.
#[derive(Clone, Debug)]
pub struct Archive(Arc<Shared>);

/// The right to write one partition, until someone else claims it.
#[derive(Debug)]
pub struct Claim {
    shared: Arc<Shared>,
    partition: TopicPartition,
    progress: Progress,
    owner: Option<Owner>,
    shares_offsets: bool,
}

impl Archive {
    /// Checks that the store exists, takes writes and, for exactly-once delivery, honours conditions.
    pub async fn open(destination: Destination, settings: Settings) -> Result<Self, ArchiveError> {
        probe::probe(&destination, settings.exactly_once).await?;
        let (workspace, uploading) = (Pool::new(settings.memory / 3), Semaphore::new(CONNECTIONS));
        let scratch =
            Scratch::new(settings.scratch_folder.clone(), settings.scratch_size, destination.health());
        let space = Space::new(settings.memory - workspace.capacity(), scratch);
        Ok(Self(Arc::new(Shared { destination, settings, workspace, uploading, space })))
    }

    /// Where it is written.
    pub fn destination(&self) -> &Destination {
        &self.0.destination
    }

    /// Fences whoever has `partition`, and finishes what they committed. Without a marker, the
    /// partition begins at what `start` gives.
    pub async fn claim<E: From<ArchiveError>>(
        &self,
        partition: &TopicPartition,
        log: &Identity,
        start: impl AsyncFnOnce() -> Result<u64, E>,
    ) -> Result<Claim, E> {
        self.claim_from(partition, log, async || start().await.map(Beginning::at)).await
    }

    /// Like [`claim`](Self::claim), for a partition of which some later records may be stored too.
    pub async fn claim_from<E: From<ArchiveError>>(
        &self,
        partition: &TopicPartition,
        log: &Identity,
        start: impl AsyncFnOnce() -> Result<Beginning, E>,
    ) -> Result<Claim, E> {
        let (shared, partition) = (self.0.clone(), partition.clone());
        if !shared.settings.exactly_once {
            let progress = start().await?.progress();
            return Ok(Claim { shared, partition, progress, owner: None, shares_offsets: false });
        }
        // It also serves if someone deletes the marker meanwhile.
        let start = match Markers::new(shared.destination.clone()).show(&partition).await? {
            Some(standing) => Progress::at(standing.next_offset),
            None => start().await?.progress(),
        };
        let succeed = |found: Result<Option<Marker>, Problem>| {
            Ok(match found? {
                Some(marker) => {
                    let identity = marker.identify(log)?;
                    marker.progress.check_uncut()?;
                    Marker::new(identity, marker.progress, marker.pending)
                }
                None => Marker::new(log.clone(), start.clone(), Vec::new()),
            })
        };
        let mut owner = Owner::take(&shared.destination, &partition, succeed).await?;
        owner.finish().await?;
        let progress = owner.marker.progress.clone();
        Ok(Claim { shared, partition, progress, owner: Some(owner), shares_offsets: false })
    }
}

impl Claim {
    /// Where reading has to start.
    pub fn next_offset(&self) -> u64 {
        self.progress.next_offset
    }

    /// Fails unless a log with these `offsets`, as they are after the claim, continues what is stored.
    /// If the log was cut back, the marker keeps that until it is set or repaired.
    pub async fn check(mut self, offsets: &Range<u64>) -> Result<Self, ArchiveError> {
        let Err(problem) = self.progress.check(offsets) else { return Ok(self) };
        if let (Problem::Ahead { end, .. }, Some(owner)) = (&problem, &mut self.owner) {
            owner.write(owner.marker.identity.clone(), self.progress.cut_at(*end), Vec::new()).await?;
        }
        Err(ArchiveError::Stopped(self.partition, problem))
    }

    /// Says whether several records in a row, of one batch, may have the same offset. A marker cannot tell
    /// them apart, so each commit then closes all open files.
    pub fn with_shared_offsets(self, shares_offsets: bool) -> Self {
        Self { shares_offsets, ..self }
    }

    /// Writes the partition from [`next_offset`](Self::next_offset) on. It can be run once.
    ///
    /// - **Emits** a report for each stretch and each commit.
    /// - **Backpressures** while memory is full, or closed files wait for the store.
    /// - **Completes** or fails as upstream does, after committing all that it has taken. It fails
    ///   with an [`ArchiveError`] if it is fenced or stopped.
    /// - **Cancels** when downstream does. Open files are dropped then, and uploads aborted.
    pub fn flow(self) -> Flow<Consumed, Report> {
        let claim = Mutex::new(Some(self));
        Flow::from_stage("archive", {
            let claim = Arc::new(claim);
            move |input, output| {
                let Self { shared, partition, progress, owner, shares_offsets } =
                    claim.lock().take().expect("a claim runs once");
                let (tenant, interval) = (shared.space.tenant(), shared.settings.flush.interval);
                let files =
                    Files::new(shared.clone(), partition.clone(), tenant.clone(), &progress, shares_offsets);
                let committer = Committer::new(Uploader { shared, partition }, owner);
                Archiving::new((input, output), tenant, files, committer, interval)
            }
        })
    }
}
