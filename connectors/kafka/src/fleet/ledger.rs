//! Reading the ledger topic into a local copy, for an owner or for a look from outside.

use std::pin::pin;
use std::sync::Arc;

use futures::TryStreamExt;
use futures::future::try_join_all;
use jiff::Timestamp;

use super::cache::{Cache, Changes};
use super::commit::off_thread;
use super::stored::{self, EXPIRED_BEFORE, HEADER, Header, TASKS, Taken};
use super::{Fleet, Shared, Work};
use crate::{ConsumeError, FleetError};

/// How many bytes of changes are sorted and applied at once. Keys in no order have each chunk rewrite most of
/// the cache's pages, so chunks are large, and only one partition at a time gathers them.
const CHUNK: usize = 4 << 20;
/// So many records are read without waiting for a turn.
const FEW: u64 = 1000;
const PAGE: usize = 256;

/// A partition's cache, and the offset up to which the topic has been read into it.
pub(super) struct Replica {
    pub(super) cache: Arc<Cache>,
    next: u64,
}

impl Shared {
    /// Brings `replica`, or a new one, up to all that has been committed by now.
    ///
    /// The end that a `read_committed` client sees would not do: a frozen worker's open transaction holds
    /// it back, and so hides what later owners have committed.
    pub(super) async fn catch_up(
        &self,
        partition: i32,
        replica: Option<Replica>,
    ) -> Result<Replica, FleetError> {
        let reader = &self.ledger[partition as usize];
        let Replica { cache, next } = match replica {
            Some(replica) => replica,
            None => Replica { cache: Arc::new(Cache::new(&self.options.scratch)?), next: reader.log().start },
        };
        let end = reader.high_watermark().await?;
        let _turn = if end.saturating_sub(next) > FEW { Some(self.long_reading.lock().await) } else { None };
        let (mut stretches, mut changes, mut bytes) =
            (pin!(reader.stream(next, Some(end))), Changes::new(), 0);
        let mut reached = next;
        while let Some(stretch) = stretches.try_next().await? {
            reached = stretch.next_offset;
            for batch in stretch.records.into_iter().flatten() {
                for (value, label) in batch.records().zip(batch.labels().into_iter().flat_map(|it| it.iter()))
                {
                    let key = label.key().unwrap_or_default();
                    changes.insert(key.to_vec(), (!label.is_tombstone()).then(|| value.to_vec()));
                    bytes += key.len() + value.len();
                }
            }
            if bytes >= CHUNK {
                apply(&cache, std::mem::take(&mut changes)).await?;
                bytes = 0;
            }
        }
        // Another reading of the partition ends this one, and half a ledger would repeat records.
        if reached < end {
            return Err(ConsumeError::Internal(reader.partition().clone()).into());
        }
        apply(&cache, changes).await?;
        Ok(Replica { cache, next: end })
    }

    pub(super) fn header_in(&self, cache: &Cache) -> Result<Option<Header>, FleetError> {
        cache.get(HEADER, &[])?.map(|stored| self.options.check(&self.header, &stored)).transpose()
    }

    /// In the order in which they were queued.
    pub(super) fn unfinished_in(&self, cache: &Cache) -> Result<Vec<Taken>, FleetError> {
        let rows = cache.scan(TASKS, None, usize::MAX, &[])?;
        let tasks: Option<_> = rows.iter().map(|(key, value)| Taken::decode(key, value)).collect();
        tasks.ok_or_else(|| FleetError::Unreadable(self.options.ledger_topic()))
    }
}

/// Not on the caller's thread, which sends heartbeats too.
async fn apply(cache: &Arc<Cache>, changes: Changes) -> Result<(), redb::Error> {
    if changes.len() as u64 <= FEW {
        return cache.apply(changes);
    }
    let cache = cache.clone();
    off_thread(move || cache.apply(changes)).await
}

/// A cache and the changes that have not reached it, as subjects' entries.
pub(super) struct Entries<'a>(pub(super) &'a Cache, pub(super) &'a [&'a Changes]);

impl Entries<'_> {
    pub(super) fn get(&self, subject: &str, name: &str) -> Result<Option<String>, redb::Error> {
        let value = self.0.get(&stored::entry_key(subject, name), self.1)?;
        Ok(value.as_deref().and_then(stored::read_entry).map(|(_, text)| text.to_owned()))
    }

    pub(super) fn page(
        &self,
        subject: &str,
        prefix: &str,
        after: Option<&str>,
    ) -> Result<Vec<(String, String)>, redb::Error> {
        let after = after.filter(|&after| after >= prefix).map(|name| stored::entry_key(subject, name));
        let rows = self.0.scan(&stored::entry_key(subject, prefix), after.as_deref(), PAGE, self.1)?;
        let entries = rows.iter().filter_map(|(key, value)| {
            Some((stored::entry_name(key)?.to_owned(), stored::read_entry(value)?.1.to_owned()))
        });
        Ok(entries.collect())
    }
}

/// The whole ledger as it was at one time, in the scratch folder.
pub struct Snapshot {
    shared: Arc<Shared>,
    caches: Vec<Arc<Cache>>,
    /// The tasks that were started and not finished.
    pub unfinished: Vec<Unfinished>,
    /// When the first worker started.
    pub created: Timestamp,
    /// Entries that were written before this time may have expired. Absent if none has.
    pub expired_before: Option<Timestamp>,
}

/// A task that was started and not finished.
#[derive(Clone, Debug)]
pub struct Unfinished {
    /// What it is to do.
    pub work: Work,
    /// What it last noted, or nothing.
    pub progress: String,
}

impl Fleet {
    /// Reads the ledger without joining the group. Not for a fleet whose [`tasks`](Self::tasks) run here.
    pub async fn snapshot(&self) -> Result<Snapshot, FleetError> {
        let shared = self.0.clone();
        let partitions = 0..shared.header.partitions.get().into();
        let replicas = try_join_all(partitions.map(|partition| shared.catch_up(partition, None))).await?;
        let caches: Vec<_> = replicas.into_iter().map(|replica| replica.cache).collect();
        let (mut unfinished, mut created, mut expired) = (Vec::new(), stored::now(), None);
        for cache in &caches {
            let tasks = shared.unfinished_in(cache)?.into_iter();
            unfinished.extend(tasks.map(|Taken { work, progress, .. }| Unfinished { work, progress }));
            created = shared.header_in(cache)?.map_or(created, |header| created.min(header.created));
            expired = expired.max(cache.get(EXPIRED_BEFORE, &[])?.as_deref().and_then(stored::read_time));
        }
        let time = |millis| Timestamp::from_millisecond(millis).unwrap_or_default();
        Ok(Snapshot { shared, caches, unfinished, created: time(created), expired_before: expired.map(time) })
    }
}

impl Snapshot {
    /// Like [`Task::entry`](super::Task::entry), for any subject.
    pub fn entry(&self, subject: &str, name: &str) -> Result<Option<String>, FleetError> {
        Ok(Entries(&self.caches[self.shared.partition_of(subject) as usize], &[]).get(subject, name)?)
    }

    /// Like [`Task::entries`](super::Task::entries), for any subject.
    pub fn entries(
        &self,
        subject: &str,
        prefix: &str,
        after: Option<&str>,
    ) -> Result<Vec<(String, String)>, FleetError> {
        let cache = &self.caches[self.shared.partition_of(subject) as usize];
        Ok(Entries(cache, &[]).page(subject, prefix, after)?)
    }
}
