//! One partition's way into the table: a transaction for each batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sluicebox_engine::Flow;
use sluicebox_record::{Consumed, Decoded, Rejection, Reservation};
use tokio_postgres::Client;

use crate::apply::{Applied, Apply};
use crate::database::Shared;
use crate::error::Result;
use crate::rows::{DELETE, Rows};
use crate::table::Table;
use crate::{Database, Log, PostgresError, columns, letters, rules};

/// What a record takes beyond its bytes.
const RECORD_OVERHEAD: usize = 64;
/// Rows, parameters and the client's message, for each byte of records.
const WORKING_FACTOR: usize = 8;

/// The right to write one partition's records, until somebody else takes it.
#[derive(Clone)]
pub struct Claim(Arc<Held>);

struct Held {
    shared: Arc<Shared>,
    log: Log,
    /// Tells our commits from those of others.
    writer: i64,
    next_offset: AtomicU64,
}

/// What one transaction has committed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Written {
    /// Records that were inserted, updated or deleted, or that a later one has replaced.
    pub delivered: u64,
    /// Records that `newer_by` has left out.
    pub stale: u64,
    /// Tombstones, if the table has no key.
    pub skipped: u64,
    /// Records that are in the table of dead letters.
    pub dead_letters: u64,
    /// The first of those.
    pub first_dead_letter: Option<Rejection>,
    /// The offset after all of them.
    pub next_offset: u64,
}

/// Stretches of the log, and the memory that they take.
struct Batch {
    records: Vec<Decoded>,
    next_offset: u64,
    size: usize,
    room: Vec<Reservation>,
}

impl Database {
    /// Takes a partition from whoever writes it now. One without a stored offset begins at `start`; if there
    /// is none either, it gives nothing.
    pub async fn claim(&self, log: &Log, start: Option<u64>) -> Result<Option<Claim>> {
        let (shared, writer) = (&self.0, fastrand::i64(..));
        let taken =
            shared.insist(async |client| shared.offset(client, log).take(writer, start).await).await?;
        let held = |offset: u64| Held {
            shared: shared.clone(),
            log: log.clone(),
            writer,
            next_offset: offset.into(),
        };
        Ok(taken.map(|offset| Claim(Arc::new(held(offset)))))
    }
}

impl Claim {
    /// The offset of the first record that has not been committed.
    pub fn next_offset(&self) -> u64 {
        self.0.next_offset.load(Relaxed)
    }

    /// Writes the log from [`next_offset`](Self::next_offset) on. What arrives during one transaction makes
    /// the next. It waits out any outage, and fails with a [`PostgresError`] once the claim is lost.
    pub fn flow(&self) -> Flow<Consumed, Written> {
        let (admitting, writing) = (self.0.clone(), self.0.clone());
        Flow::identity()
            .map_async(1, move |consumed| admitting.clone().admit(consumed))
            .batch_weighted(
                self.0.shared.batch_size as u64,
                |batch| batch.size as u64,
                |first| first,
                Batch::join,
            )
            .try_map_async(1, move |batch| writing.clone().write(batch))
    }
}

impl Batch {
    fn join(mut self, next: Self) -> Self {
        self.records.extend(next.records);
        self.room.extend(next.room);
        Self { next_offset: next.next_offset, size: self.size + next.size, ..self }
    }
}

fn size(element: &Decoded) -> usize {
    match element {
        Ok(batch) => {
            let keys = batch.labels().into_iter().flat_map(|labels| labels.iter()).filter_map(|it| it.key());
            batch.records().chain(keys).map(<[u8]>::len).sum::<usize>() + batch.len() * RECORD_OVERHEAD
        }
        Err(rejection) => rejection.size.unwrap_or(0) as usize + size_of::<Rejection>(),
    }
}

impl Held {
    async fn admit(self: Arc<Self>, Consumed { records, next_offset }: Consumed) -> Batch {
        let size = RECORD_OVERHEAD + records.iter().map(size).sum::<usize>();
        Batch { records, next_offset, size, room: vec![self.shared.waiting.reserve(size).await] }
    }

    async fn write(self: Arc<Self>, batch: Batch) -> Result<Written> {
        let mut in_doubt = Written::default();
        self.shared.insist(async |client| self.attempt(client, &batch, &mut in_doubt).await).await?;
        self.next_offset.store(batch.next_offset, Relaxed);
        Ok(Written { next_offset: batch.next_offset, ..in_doubt })
    }

    /// `written` outlasts an attempt whose commit gets no reply.
    async fn attempt(&self, client: &Client, batch: &Batch, written: &mut Written) -> Result<()> {
        let Shared { settings, place, working, .. } = &*self.shared;
        let _room = working.reserve(WORKING_FACTOR * batch.size).await;
        let (table, rows) = self.read(client, &batch.records).await?;
        let (offset, from) = (self.shared.offset(client, &self.log), self.next_offset.load(Relaxed));
        if !offset.advance(self.writer, from, batch.next_offset).await? {
            return Ok(());
        }
        let in_order = table.has_ties && rules::feels_order(client, place).await?;
        let apply = Apply {
            client,
            place,
            table: &table,
            rows: &rows,
            null_missing: settings.null_missing,
            in_order,
        };
        let Applied { stale, refused } =
            if table.exists && !rows.rows.is_empty() { apply.all().await? } else { Applied::default() };
        let delivered = (rows.rows.len() - refused.len()) as u64 - stale;
        let mut rejections = rows.rejections;
        rejections.extend(refused);
        rejections.sort_by_key(letters::offset);
        if !rejections.is_empty() {
            letters::store(client, place, &settings.pipeline, &self.log.partition, &rejections).await?;
        }
        let (dead_letters, first_dead_letter) = (rejections.len() as u64, rejections.into_iter().next());
        *written = Written {
            delivered,
            stale,
            skipped: rows.skipped,
            dead_letters,
            first_dead_letter,
            next_offset: 0,
        };
        Ok(client.batch_execute("COMMIT").await?)
    }

    /// The records as rows, once the table has been created or widened for them where that is allowed.
    async fn read<'a>(&self, client: &Client, records: &'a [Decoded]) -> Result<(Table, Rows<'a>)> {
        let Shared { settings, place, .. } = &*self.shared;
        // Another worker may create the table first, with other columns.
        let mut changes_left = 2;
        loop {
            let table = Table::describe(client, place, settings).await?;
            let rows = Rows::read(records, &table, settings);
            let may_change =
                changes_left > 0 && (!table.exists || (rows.lacks_columns && settings.add_columns));
            let change =
                may_change.then(|| columns::definition(records, &table, place, settings.add_columns));
            let Some(change) = change.flatten() else {
                if !table.exists && rows.rows.iter().any(|row| row.shape != DELETE) {
                    return Err(PostgresError::setting(
                        format!("table {place} could not be created"),
                        "create it",
                    ));
                }
                return Ok((table, rows));
            };
            match columns::define(client, &change).await {
                Ok(()) => {
                    tracing::info!(pipeline = settings.pipeline, statement = change, "changed the table")
                }
                // Such as a name that the database's encoding cannot hold. The records become dead letters.
                Err(error) if table.exists && error.refusal().is_some() => return Ok((table, rows)),
                Err(error) => return Err(error),
            }
            changes_left -= 1;
        }
    }
}
