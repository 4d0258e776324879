//! Comparing a bucket with the ledger.

use futures::TryStreamExt;
use jiff::Timestamp;
use sluicebox_record::{Cause, ObjectId};

use super::{Maintenance, Stored};
use crate::RunError;
use crate::exactly_once::Fate;

/// An object that is not wholly delivered.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The object.
    pub object: ObjectId,
    /// What is wrong.
    pub state: State,
}

/// What is wrong with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// No worker has begun it.
    Missing,
    /// A worker has begun it and delivered so many records. The workers go on with it by themselves.
    Unfinished(u64),
    /// Reading stopped for this cause, after so many records.
    Stopped(Cause, u64),
    /// So many of its dead letters have not been replayed.
    DeadLetters(u64),
    /// It has no entry, and was written before the ledger began. Something else may have delivered it.
    Older,
    /// It has no entry, and the ledger may have forgotten it.
    Forgotten,
}

/// Which objects an audit queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fix {
    /// None.
    Nothing,
    /// Those that are missing or stopped.
    Undelivered,
    /// Also those that the ledger cannot know about, which may then be delivered twice.
    UnknownToo,
}

impl Fix {
    fn queues(self, state: State) -> bool {
        match state {
            State::Missing | State::Stopped(..) => self != Self::Nothing,
            State::Older | State::Forgotten => self == Self::UnknownToo,
            State::Unfinished(_) | State::DeadLetters(_) => false,
        }
    }
}

/// What an audit has found. The counts are of objects.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Audited {
    /// Wholly delivered.
    pub delivered: u64,
    /// Not for this pipeline.
    pub excluded: u64,
    /// [`State::Missing`].
    pub missing: u64,
    /// [`State::Unfinished`] or [`State::Stopped`].
    pub half_done: u64,
    /// [`State::DeadLetters`].
    pub with_letters: u64,
    /// [`State::Older`].
    pub older: u64,
    /// [`State::Forgotten`].
    pub forgotten: u64,
    /// Handed to the workers.
    pub queued: u64,
    /// About how much waited in the queue and the work topic as the audit began.
    pub waiting: u64,
    /// When the ledger began.
    pub created: Timestamp,
    /// What was delivered before this time may have been forgotten.
    pub expired_before: Option<Timestamp>,
}

impl Maintenance {
    /// Tells `found` of each object that is not wholly delivered, in key order, and queues those that `fix`
    /// says. Objects written after the audit began are left out.
    pub async fn audit(
        &self,
        stored: &Stored,
        fix: Fix,
        mut found: impl FnMut(Finding),
    ) -> Result<Audited, RunError> {
        self.refuse_stream("`sluicebox status` shows how far each shard is behind")?;
        let Some(fleet) = self.fleet().await? else {
            return Err(RunError::Input(format!(
                "pipeline `{}` delivers at least once, so it has no ledger to compare with; that takes \
                 `delivery = \"exactly-once\"`. `sluicebox dead-letters list` shows what has failed",
                self.plan.name
            )));
        };
        let began = Timestamp::now();
        // In the order in which an object passes them, so that none slips between two looks.
        let waiting = self.queue_depth().await + fleet.backlog().await;
        let (ledger, replays) = tokio::try_join!(async { Ok(self.ledger(&fleet).await?) }, self.replays())?;
        let (created, expired_before) = (ledger.created(), ledger.expired_before());
        let mut tally = Audited { waiting, created, expired_before, ..Audited::default() };
        let until = Some(stored.until.map_or(began, |until| until.min(began)));
        let mut objects = self.stream(self.list(Stored { until, ..stored.clone() }).await);
        let (mut workers, mut batch) = (self.workers(Some((&fleet, &ledger))).await?, Vec::new());
        while let Some(object) = objects.try_next().await? {
            if !self.plan.reads(&object.id) || self.poll.as_ref().is_some_and(|poll| !poll.finds(&object)) {
                tally.excluded += 1;
                continue;
            }
            // Polling delivers what is older too.
            let is_older = self.poll.is_none() && object.modified.is_none_or(|time| time < created);
            let state = match ledger.of_listed(&object.id, object.modified)? {
                Fate::Absent if is_older => Some(State::Older),
                Fate::Absent => Some(State::Missing),
                Fate::Forgotten => Some(State::Forgotten),
                Fate::Unfinished { delivered } => Some(State::Unfinished(delivered)),
                Fate::Stopped { cause, delivered, .. } => Some(State::Stopped(cause, delivered)),
                Fate::Done { letters: 0 } => None,
                Fate::Done { letters } => Some(letters.saturating_add_signed(replays.balance(&object.id)?))
                    .filter(|&left| left > 0)
                    .map(State::DeadLetters),
            };
            tally.count(state);
            let Some(state) = state else { continue };
            found(Finding { object: object.id.clone(), state });
            if fix.queues(state) {
                tally.queued += 1;
                batch.push(object);
                workers.hand_if_full(&mut batch).await?;
            }
        }
        workers.hand(batch).await?;
        Ok(tally)
    }

    /// An audit is of use without it.
    async fn queue_depth(&self) -> u64 {
        if self.queue.is_none() {
            return 0;
        }
        let depth = self.open_queue().await.map(|(_, depth)| depth);
        depth.inspect_err(|error| tracing::warn!("objects may be waiting in the queue: {error}")).unwrap_or(0)
    }
}

impl Audited {
    /// Whether every object that the pipeline takes is wholly delivered.
    pub fn is_clean(&self) -> bool {
        self.missing + self.half_done + self.with_letters + self.older + self.forgotten == 0
    }

    fn count(&mut self, state: Option<State>) {
        *match state {
            None => &mut self.delivered,
            Some(State::Missing) => &mut self.missing,
            Some(State::Unfinished(_) | State::Stopped(..)) => &mut self.half_done,
            Some(State::DeadLetters(_)) => &mut self.with_letters,
            Some(State::Older) => &mut self.older,
            Some(State::Forgotten) => &mut self.forgotten,
        } += 1;
    }
}
