//! One partition from a reading of its ledger until it is revoked or a transaction is aborted: its open
//! tasks, and what has changed since the last commit.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Shared;
use super::cache::{Cache, Changes};
use super::ledger::Entries;
use super::refusals::Refusals;
use super::stored::{self, ENTRIES, EXPIRED_BEFORE, Taken};
use crate::{Assignment, Revocation};

/// Each commit looks at this many entries for ones that have expired, and at two more for each change.
const SWEPT: usize = 16;
/// Bounds the tasks that are parked, or wait for another on their subject.
const MOST_OPEN: usize = 4096;

/// Words a task's progress.
pub(super) type Note = Box<dyn FnOnce() -> String + Send>;

/// A revoked partition is handed back once this is stopped and its changes are committed, or it is dropped.
pub(super) struct Holding {
    pub(super) shared: Arc<Shared>,
    pub(super) assignment: Assignment,
    pub(super) cache: Arc<Cache>,
    /// When the partition's ledger was begun. No entry is older.
    pub(super) created: i64,
    pub(super) refusals: Refusals,
    /// Cancelled by an abort, which voids every change.
    pub(super) epoch: CancellationToken,
    /// Cancelled by that too, and by a revocation: its tasks are to write no more.
    pub(super) stopped: CancellationToken,
    /// Rings when a task that has finished lets another start.
    pub(super) freed: Notify,
    pub(super) cache_failed: Arc<AtomicBool>,
    pub(super) state: Mutex<State>,
    pub(super) _alive: DropGuard,
}

#[derive(Default)]
pub(super) struct State {
    /// In the work topic, after what has been taken.
    next_offset: u64,
    /// The unfinished tasks, by offset.
    open: BTreeMap<u64, Open>,
    last_queued: i64,
    /// Each subject that has a task, and the tasks that wait for it.
    busy: HashMap<String, VecDeque<Arc<Taken>>>,
    ready: VecDeque<Arc<Taken>>,
    changes: Changes,
    /// What is being committed, until the cache has it.
    sealed: Arc<Changes>,
    /// Whether the next commit includes the partition.
    touched: bool,
    swept_to: Option<Vec<u8>>,
}

/// Most tasks end before a commit sees them, so a task's record is made only then.
struct Open {
    taken: Arc<Taken>,
    /// Progress that the next commit is to store.
    noted: Option<Note>,
    is_stored: bool,
}

impl State {
    pub(super) fn resuming(next_offset: u64, unfinished: Vec<Taken>) -> Self {
        let mut state = Self { next_offset, ..Self::default() };
        unfinished.into_iter().for_each(|taken| state.line_up(taken, true));
        state
    }

    pub(super) fn has_room(&self) -> bool {
        self.open.len() < MOST_OPEN
    }

    pub(super) fn next_ready(&mut self) -> Option<Arc<Taken>> {
        self.ready.pop_front()
    }

    /// Moves a task from the work topic to the ledger, so that the offset need not wait for its end.
    pub(super) fn take(&mut self, taken: Taken) {
        (self.next_offset, self.last_queued) = (taken.offset + 1, taken.queued);
        // A group that stays empty for days loses its offsets, and reads again what was not trimmed.
        if !self.open.contains_key(&taken.offset) {
            self.line_up(taken, false);
        }
    }

    /// Passes what holds no work, such as a transaction's marker.
    pub(super) fn skip_to(&mut self, offset: u64) {
        self.next_offset = offset;
    }

    pub(super) fn is_before(&self, offset: u64) -> bool {
        self.next_offset < offset
    }

    pub(super) fn note(&mut self, offset: u64, progress: Note) {
        if let Some(open) = self.open.get_mut(&offset) {
            open.noted = Some(progress);
        }
    }

    fn store_notes(&mut self) {
        for (&offset, Open { taken, noted, is_stored }) in &mut self.open {
            if let Some(progress) = noted.take() {
                self.changes.insert(stored::task_key(offset), Some(taken.encode(&progress())));
                *is_stored = true;
            }
        }
    }

    pub(super) fn change(&mut self, key: Vec<u8>, value: Option<Vec<u8>>) {
        self.changes.insert(key, value);
    }

    /// Says whether another task may have waited for this one.
    pub(super) fn finish(&mut self, Taken { offset, work, .. }: &Taken) -> bool {
        let was_full = !self.has_room();
        let Some(open) = self.open.remove(offset) else { return false };
        if open.is_stored {
            self.change(stored::task_key(*offset), None);
        }
        match self.busy.get_mut(&work.subject).and_then(VecDeque::pop_front) {
            Some(next) => self.ready.push_back(next),
            None => drop(self.busy.remove(&work.subject)),
        }
        was_full || !self.ready.is_empty()
    }

    fn line_up(&mut self, taken: Taken, is_stored: bool) {
        let (taken, noted) = (Arc::new(taken), (!is_stored).then(|| Box::new(String::new) as Note));
        self.open.insert(taken.offset, Open { taken: taken.clone(), noted, is_stored });
        match self.busy.entry(taken.work.subject.clone()) {
            Entry::Occupied(mut waiting) => waiting.get_mut().push_back(taken),
            Entry::Vacant(free) => {
                free.insert(VecDeque::new());
                self.ready.push_back(taken);
            }
        }
    }
}

impl Holding {
    pub(super) fn partition(&self) -> i32 {
        self.assignment.partition().partition
    }

    pub(super) fn is_lost(&self) -> bool {
        self.assignment.revocation() == Some(Revocation::Lost)
    }

    pub(super) fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.open.is_empty() && !state.touched && state.sealed.is_empty() && !self.stopped.is_cancelled()
    }

    /// Changes the state, and has the next commit include the partition.
    pub(super) fn update(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if !mem::replace(&mut state.touched, true) && !self.epoch.is_cancelled() {
            self.shared.transactions.include(self.clone());
        }
    }

    /// Reads entries, as they will be once all that has been written is committed.
    pub(super) fn read<T>(&self, read: impl FnOnce(Entries<'_>) -> Result<T, redb::Error>) -> Option<T> {
        let state = self.state.lock();
        self.checked(read(Entries(&self.cache, &[&state.sealed, &state.changes])))
    }

    /// What to commit: the work topic's offset, and the ledger's changes.
    pub(super) fn seal(&self) -> (u64, Arc<Changes>) {
        let mut state = self.state.lock();
        self.checked(self.expire(&mut state));
        state.store_notes();
        (state.sealed, state.touched) = (Arc::new(mem::take(&mut state.changes)), false);
        (state.next_offset, state.sealed.clone())
    }

    /// Only what is committed enters the cache.
    pub(super) fn committed(&self, sealed: Arc<Changes>) {
        // Held throughout, so that no reader finds the changes in neither place.
        let mut state = self.state.lock();
        state.sealed = Arc::default();
        self.checked(self.cache.apply(Arc::unwrap_or_clone(sealed)));
    }

    /// Time is measured by the work, not by the clock: a duplicate that waited long still finds its entry.
    fn expire(&self, state: &mut State) -> Result<(), redb::Error> {
        let queued = state.open.values().map(|open| open.taken.queued);
        let oldest_work = queued.chain([state.last_queued, stored::now()]).min();
        let retention = i64::try_from(self.shared.options.retention.as_millis()).unwrap_or(i64::MAX);
        let cutoff = oldest_work.unwrap_or(0).saturating_sub(retention);
        if cutoff < self.created {
            return Ok(());
        }
        let most = SWEPT + 2 * state.changes.len();
        let rows = self.cache.scan(ENTRIES, state.swept_to.as_deref(), most, &[])?;
        state.swept_to = rows.last().filter(|_| rows.len() == most).map(|(key, _)| key.clone());
        let before = state.changes.len();
        for (key, value) in rows {
            if stored::read_entry(&value).and_then(|(written, _)| written).is_some_and(|time| time < cutoff) {
                state.changes.entry(key).or_insert(None);
            }
        }
        if state.changes.len() > before {
            let known = self.cache.get(EXPIRED_BEFORE, &[])?.as_deref().and_then(stored::read_time);
            state.change(EXPIRED_BEFORE.to_vec(), Some(cutoff.max(known.unwrap_or(0)).to_string().into()));
        }
        Ok(())
    }

    /// A cache that fails stops the tasks, and is made again.
    fn checked<T>(&self, outcome: Result<T, redb::Error>) -> Option<T> {
        let fail = |error| {
            self.shared.report_scratch(&error);
            self.cache_failed.store(true, SeqCst);
            self.stopped.cancel();
        };
        outcome.map_err(fail).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Work;

    /// One whose tasks have all been given out, except those that wait for another on their subject.
    fn running(subjects: impl Iterator<Item = usize>) -> (State, Vec<Arc<Taken>>) {
        let mut state = State::default();
        for (offset, subject) in (0..).zip(subjects) {
            let work = Work { subject: subject.to_string(), order: String::new() };
            state.take(Taken { offset, queued: 0, work, progress: String::new() });
        }
        let tasks = std::iter::from_fn(|| state.next_ready()).collect();
        (state, tasks)
    }

    #[test]
    fn the_task_that_makes_room_says_so() {
        let (mut state, tasks) = running(0..MOST_OPEN);
        assert_eq!([state.finish(&tasks[0]), state.finish(&tasks[1])], [true, false]);
    }

    #[test]
    fn the_task_that_frees_its_subject_for_another_says_so() {
        let (mut state, tasks) = running([0, 1, 1].into_iter());
        assert_eq!([state.finish(&tasks[0]), state.finish(&tasks[1])], [false, true]);
    }
}
