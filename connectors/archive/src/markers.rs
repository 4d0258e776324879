//! Looking at markers and moving them, for a person.

use sluicebox_record::{Backoff, TopicPartition};

use crate::marker::{Marker, Pending, Progress};
use crate::offsets::Offsets;
use crate::owner::Owner;
use crate::{ArchiveError, Destination, Gap, Identity, Log, Problem, names};

/// The markers of one archive. A change fences the worker that has the partition, which then starts
/// again from the marker.
#[derive(Clone, Debug)]
pub struct Markers(Destination);

/// What a marker says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// Where reading would go on. All before it is stored.
    pub next_offset: u64,
    /// Nothing from here on is stored. From `next_offset` to here, some records are.
    pub stored_end: u64,
    /// The files that are committed but may not be visible yet. If they stay, they have vanished.
    pub pending: Vec<Gap>,
    marker: Marker,
}

impl Standing {
    /// Why `log` cannot be read from here, if it cannot. Its end has to be looked up after the marker.
    pub fn problem(&self, log: &Log) -> Option<Problem> {
        self.marker.identify(&log.identity).and_then(|_| self.marker.progress.check(&log.offsets)).err()
    }
}

/// What to do about records that are not stored although the marker has passed them, or cannot reach them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repair {
    /// Read them again.
    Replay,
    /// Go on without them.
    Accept,
}

/// What was done to a marker.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moved {
    /// Its offset before, if it had one.
    pub from: Option<u64>,
    /// Its offset now.
    pub to: u64,
    /// The missing records that will be read again.
    pub replayed: Vec<Gap>,
    /// The missing records that will stay missing.
    pub accepted: Vec<Gap>,
}

impl Markers {
    /// The markers in `destination`.
    pub fn new(destination: Destination) -> Self {
        Self(destination)
    }

    /// What the marker of `partition` says, if it has one. Changes nothing.
    pub async fn show(&self, partition: &TopicPartition) -> Result<Option<Standing>, ArchiveError> {
        let Some((json, _)) = self.0.get(&names::marker(partition)).await? else { return Ok(None) };
        let marker =
            Marker::parse(&json).map_err(|problem| ArchiveError::Stopped(partition.clone(), problem))?;
        Ok(Some(Standing {
            next_offset: marker.progress.next_offset,
            stored_end: marker.progress.end(),
            pending: marker.pending.iter().map(Pending::gap).collect(),
            marker,
        }))
    }

    /// Has `partition` go on from `offset` of `log`, whatever is stored. No object is replaced: a file
    /// that comes out the same is not written again, and another one gets a name of its own.
    pub async fn set(
        &self,
        partition: &TopicPartition,
        log: &Log,
        offset: u64,
    ) -> Result<Moved, ArchiveError> {
        log.check_offset(partition, offset)?;
        let from = match self.show(partition).await {
            Err(ArchiveError::Stopped(_, Problem::Unreadable(_))) => None,
            standing => standing?.map(|standing| standing.next_offset),
        };
        let decide = async |_: &Marker, vanished: &[Pending]| {
            let (replayed, accepted) = vanished.iter().map(Pending::gap).partition(|gap| gap.first >= offset);
            Ok((Progress::at(offset), Moved { from, to: offset, replayed, accepted }))
        };
        self.change(partition, &log.identity, offset, decide).await
    }

    /// Stops `partition` until it is set or repaired, because `log` was cut back to `offset` or further.
    pub async fn record_cut(
        &self,
        partition: &TopicPartition,
        log: &Identity,
        offset: u64,
    ) -> Result<(), ArchiveError> {
        let succeed = |found: Result<Option<Marker>, Problem>| {
            let marker = found?.unwrap_or_else(|| Marker::new(log.clone(), Progress::at(offset), Vec::new()));
            Ok(Marker::new(marker.identify(log)?, marker.progress.cut_at(offset), marker.pending))
        };
        Owner::take(&self.0, partition, succeed).await.map(drop)
    }

    /// Lets a stopped partition go on, and gives nothing if it is not stopped. `log` looks its log up.
    pub async fn repair(
        &self,
        partition: &TopicPartition,
        log: impl AsyncFn() -> Log,
        repair: Repair,
    ) -> Result<Option<Moved>, ArchiveError> {
        let Some(standing) = self.show(partition).await? else { return Ok(None) };
        let found = log().await;
        let has_problem = standing.problem(&found).is_some();
        if !has_problem && standing.pending.is_empty() {
            return Ok(None);
        }
        let decide = async |marker: &Marker, vanished: &[Pending]| {
            let repaired = repaired(marker, vanished, &log().await, repair);
            repaired.map_err(|gap| ArchiveError::Expired(partition.clone(), gap))
        };
        let moved = self.change(partition, &found.identity, standing.next_offset, decide).await?;
        Ok(Some(moved)
            .filter(|moved| has_problem || !moved.replayed.is_empty() || !moved.accepted.is_empty()))
    }

    /// Takes the marker, or makes one at `otherwise`, and stores what `decide` makes of it and of the
    /// uploads that have vanished.
    async fn change(
        &self,
        partition: &TopicPartition,
        identity: &Identity,
        otherwise: u64,
        decide: impl AsyncFn(&Marker, &[Pending]) -> Result<(Progress, Moved), ArchiveError>,
    ) -> Result<Moved, ArchiveError> {
        let succeed = |found| match found {
            Ok(Some(Marker { identity, progress, pending, .. })) => {
                Ok(Marker::new(identity, progress, pending))
            }
            Ok(None) | Err(Problem::Unreadable(_)) => {
                Ok(Marker::new(identity.clone(), Progress::at(otherwise), Vec::new()))
            }
            Err(problem) => Err(problem),
        };
        let mut backoff = Backoff::default();
        loop {
            let mut owner = Owner::take(&self.0, partition, succeed).await?;
            let vanished = owner.complete_pending().await?;
            let (progress, moved) = decide(&owner.marker, &vanished).await?;
            match owner.write(identity.clone(), progress, Vec::new()).await {
                Err(ArchiveError::Fenced(_)) => backoff.wait().await,
                written => {
                    written?;
                    self.0.abort(vanished.iter().map(Pending::upload).collect()).await;
                    return Ok(moved);
                }
            }
        }
    }
}

/// Fails with the records that cannot be replayed.
fn repaired(
    marker: &Marker,
    vanished: &[Pending],
    log: &Log,
    repair: Repair,
) -> Result<(Progress, Moved), Gap> {
    let (old, start) = (&marker.progress, log.offsets.start);
    let mut gaps = Vec::from_iter(vanished.iter().map(Pending::gap));
    let is_same_log = marker.identify(&log.identity).is_ok();
    let problem = old.check(&log.offsets).err().filter(|_| is_same_log);
    if let Some(Problem::Behind(gap)) = &problem {
        gaps.push(gap.clone());
    }
    let expired = gaps.iter().find(|gap| gap.first < start || !is_same_log);
    if let (Repair::Replay, Some(gap)) = (repair, expired) {
        return Err(gap.clone());
    }
    let progress = match (problem, repair) {
        _ if !is_same_log => Progress::at(start),
        // Nothing tells from where on the log's offsets have been used again.
        (Some(Problem::Ahead { .. } | Problem::Cut(_)), Repair::Replay) => Progress::at(start),
        _ => {
            let whole = |pending: &Pending| Offsets::from(pending.first_offset..pending.last_offset + 1);
            let again = vanished.iter().filter(|_| repair == Repair::Replay);
            let again = again.map(|pending| pending.offsets.clone().unwrap_or_else(|| whole(pending)));
            let end = old.uncut_end().clamp(start, log.offsets.end);
            let owed = again.chain([old.owed()]).map(|offsets| offsets.within(start..end));
            Progress::except(end, owed.collect())
        }
    };
    let (replayed, accepted) = if repair == Repair::Replay { (gaps, Vec::new()) } else { (Vec::new(), gaps) };
    let moved = Moved { from: Some(old.next_offset), to: progress.next_offset, replayed, accepted };
    Ok((progress, moved))
}
