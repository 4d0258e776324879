//! The files of one partition that have not gone up yet, and when each is closed.
//!
//! A file closes on its own size, count and age. To commit it while its neighbours stay open, the
//! marker has to list their offsets. That list has a limit: a file whose offsets are too scattered
//! for it is no longer *tracked*, and the next commit has to close it.

mod file;
mod intake;
mod replay;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

pub(crate) use file::{Address, File};
use replay::Replay;
use sluicebox_record::{MIB, TopicPartition};
use tokio::time::Instant;

use crate::archive::Shared;
use crate::marker::Progress;
use crate::space::Tenant;

/// How many bytes of a marker may list offsets, for open files and again for pending ones.
pub(crate) const MOST_TRACKING: usize = MIB;
/// Untracked files are closed early once this many full ones wait for each of them.
const FULL_FOR_EACH_SHORT: usize = 8;
/// Reading pauses when this many closed files, or bytes, wait for their turn to go up.
const BACKLOG: (usize, usize) = (1000, 32 * MIB);

/// Closed files, in the order of their closing.
#[allow(clippy::vec_box, reason = "they stay where they are when the table or the list grows")]
pub(crate) type Closed = Vec<Box<File>>;

/// Files to upload, and what may be committed once they and all earlier ones are up.
pub(crate) struct Shipment {
    pub(crate) files: Closed,
    pub(crate) progress: Option<Progress>,
}

pub(crate) struct Files {
    shared: Arc<Shared>,
    partition: TopicPartition,
    tenant: Arc<Tenant>,
    replay: Replay,
    /// Whether new files are tracked.
    tracks: bool,
    /// Where the next stretch starts.
    position: u64,
    /// The position at the last commit.
    committed: u64,
    open: HashMap<Arc<Address>, Box<File>>,
    /// No open file is older.
    oldest: Option<Instant>,
    tracking_size: usize,
    closed: Closed,
    /// How many files have gone up without a commit, and when the oldest was opened.
    uncommitted: Option<(usize, Instant)>,
    dead_letters: u64,
}

impl Files {
    pub(crate) fn new(
        shared: Arc<Shared>,
        partition: TopicPartition,
        tenant: Arc<Tenant>,
        progress: &Progress,
        shares_offsets: bool,
    ) -> Self {
        Self {
            tracks: shared.settings.exactly_once && !shares_offsets,
            shared,
            partition,
            tenant,
            replay: Replay::new(progress),
            position: progress.next_offset,
            committed: progress.next_offset,
            open: HashMap::new(),
            oldest: None,
            tracking_size: 0,
            closed: Vec::new(),
            uncommitted: None,
            dead_letters: 0,
        }
    }

    pub(crate) fn is_backlogged(&self) -> bool {
        self.closed.len() >= BACKLOG.0
            || self.closed.iter().map(|file| file.weight()).sum::<usize>() >= BACKLOG.1
    }

    /// When something may next have waited for the whole interval.
    pub(crate) fn deadline(&self) -> Option<Instant> {
        let oldest = self.oldest.into_iter().chain(self.uncommitted.map(|(_, opened)| opened)).min()?;
        oldest.checked_add(self.shared.settings.flush.interval)
    }

    /// Closes what is due, together with what nearly is, which saves commits.
    pub(crate) fn close_due(&mut self) {
        let (interval, now) = (self.shared.settings.flush.interval, Instant::now());
        if self.deadline().is_none_or(|deadline| deadline > now) {
            return;
        }
        let is_due = |opened: Instant| now - opened >= interval;
        if self.open.values().any(|file| is_due(file.opened)) {
            self.close_where(|file| now - file.opened >= interval - interval / 20);
        }
        if self.uncommitted.is_some_and(|(_, opened)| is_due(opened)) {
            self.close_untracked();
        }
        self.oldest = self.open.values().map(|file| file.opened).min();
    }

    pub(crate) fn close_all(&mut self) {
        self.close_where(|_| true);
    }

    /// Closes the largest files, until half of all that is held is on its way out.
    pub(crate) fn close_largest(&mut self) {
        let mut files = Vec::from_iter(self.open.values().map(|file| (file.weight(), file.address.clone())));
        files.sort_unstable_by_key(|(weight, _)| Reverse(*weight));
        let mut rest = files.iter().map(|(weight, _)| weight).sum::<usize>() / 2;
        for (weight, address) in files {
            self.close(&address);
            let Some(more) = rest.checked_sub(weight) else { break };
            rest = more;
        }
    }

    fn close_untracked(&mut self) {
        if self.shared.settings.exactly_once {
            self.close_where(|file| file.offsets.is_none());
        }
    }

    fn close_where(&mut self, matches: impl Fn(&File) -> bool) {
        let before = self.closed.len();
        self.closed.extend(self.open.extract_if(|_, file| matches(file)).map(|(_, file)| file));
        self.tracking_size -= self.closed[before..].iter().map(|file| file.tracking_size()).sum::<usize>();
    }

    fn close(&mut self, address: &Address) {
        if let Some(file) = self.open.remove(address) {
            self.tracking_size -= file.tracking_size();
            self.closed.push(file);
        }
    }

    fn limit_tracking(&mut self) {
        let limit = MOST_TRACKING.min(self.tenant.share() / 8);
        if self.tracking_size <= limit {
            return;
        }
        let mut files = Vec::from_iter(self.open.values_mut());
        files.sort_unstable_by_key(|file| file.tracking_size());
        while let Some(file) = files.pop().filter(|_| self.tracking_size > limit / 4 * 3) {
            self.tracking_size -= file.tracking_size();
            file.offsets = None;
            file.charge_overhead();
        }
    }

    /// Moves some bytes to the scratch disk if memory is short, and tells whether it has. Encoded
    /// blocks go first, because they are not needed again until their file goes up.
    pub(crate) fn spill(&mut self) -> bool {
        let (wanted, mut freed) = (self.tenant.to_spill(), 0);
        if wanted == 0 {
            return false;
        }
        let mut files = Vec::from_iter(self.open.values_mut().chain(&mut self.closed));
        files.iter_mut().for_each(|file| freed += file.body.spill(wanted.saturating_sub(freed)));
        files.retain(|file| freed < wanted && file.waiting.in_memory() > 0);
        files.sort_unstable_by_key(|file| file.waiting.in_memory());
        while let Some(file) = files.pop().filter(|_| freed < wanted) {
            freed += file.waiting.spill();
        }
        freed > 0
    }

    /// Takes the closed files, if there is anything to do. If `eager`, it is worth a commit that the
    /// position has moved past records that made no file.
    pub(crate) fn ship(&mut self, eager: bool) -> Option<Shipment> {
        let has_moved = eager && self.open.is_empty() && self.position > self.committed;
        if self.closed.is_empty() && !has_moved {
            return None;
        }
        let (earlier, since) = self.uncommitted.take().unzip();
        let waiting = earlier.unwrap_or(0) + self.closed.len();
        let since =
            self.closed.iter().map(|file| file.opened).chain(since).min().unwrap_or_else(Instant::now);
        let Self { shared, open, .. } = &*self;
        let untracked =
            open.values().filter(|file| shared.settings.exactly_once && file.offsets.is_none()).count();
        if waiting < untracked * FULL_FOR_EACH_SHORT && since.elapsed() < shared.settings.flush.interval {
            self.uncommitted = Some((waiting, since));
            return Some(Shipment { files: mem::take(&mut self.closed), progress: None });
        }
        self.close_untracked();
        self.close(&Address::DeadLetters);
        self.committed = self.position;
        Some(Shipment { progress: Some(self.progress()), files: mem::take(&mut self.closed) })
    }

    /// What is stored once the closed files are.
    fn progress(&mut self) -> Progress {
        if !self.shared.settings.exactly_once {
            return Progress::at(
                self.open.values().map(|file| file.rows().first).min().unwrap_or(self.position),
            );
        }
        let open = self.open.values().map(|file| file.offsets.clone().expect("untracked files are closed"));
        let owed = open.chain([self.replay.rest(self.position)]).collect();
        Progress::except(self.position.max(self.replay.end), owed)
    }
}
