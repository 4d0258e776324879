//! From a partition of upserts and tombstones to every change of its rows.

use std::collections::VecDeque;
use std::path::PathBuf;

use redb::{Database, Table, TableDefinition};
use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_record::{
    BatchBuilder, CHANGE_HEADER, Cause, Consumed, Decoded, Label, LabelsBuilder, Position, RecordBatch,
};

use crate::ConsumeError;
use crate::fleet::scratch_database;

const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");

type Rows<'a> = Table<'a, &'static [u8], &'static [u8]>;

/// Turns one partition, read from its first offset, into its changes from offset `from` on. Each has the
/// key, offset, time and headers of the record that made it, and a last header [`CHANGE_HEADER`].
///
/// | The key's row | The record | Emitted |
/// |---|---|---|
/// | None | A value | `insert`, with the value |
/// | Another value | A value | `update-before` with the old one, then `update-after` with the new |
/// | Any | A tombstone | `delete`, with the old value |
/// | The same bytes, or none | The same bytes, or a tombstone | Nothing; it counts as skipped |
///
/// A record without a key is a rejection. The rows are kept in a nameless file in `scratch`, and each run
/// rebuilds them from the records before `from`.
///
/// - **Emits** stretches of a bounded size, which never part the two changes of one offset.
/// - **Backpressures** when downstream does.
/// - **Completes** when upstream has. It fails with [`ConsumeError::Scratch`] if the file does.
/// - **Cancels** when downstream does.
pub fn changelog(from: u64, scratch: PathBuf) -> Flow<Consumed, Consumed> {
    Flow::from_stage("changelog", move |input, output| Changelog {
        input,
        output,
        from,
        scratch,
        database: None,
        stretch: None,
    })
}

struct Changelog {
    input: Inlet<Consumed>,
    output: Outlet<Consumed>,
    from: u64,
    scratch: PathBuf,
    database: Option<Database>,
    stretch: Option<Stretch>,
}

/// What is left of an element. Small tombstones may delete large rows, so it is worked off in pieces.
struct Stretch {
    records: VecDeque<Decoded>,
    /// How many of the first batch's records are done.
    done: usize,
    next_offset: u64,
}

impl Changelog {
    fn advance(&mut self, ctx: &mut Context<Self>) -> StageResult {
        while self.output.is_available() {
            let grabbed = || self.input.try_grab().map(Stretch::from);
            let Some(mut stretch) = self.stretch.take().or_else(grabbed) else {
                self.input.try_pull();
                break;
            };
            let piece = self.next_piece(&mut stretch).map_err(|error| ConsumeError::Scratch {
                folder: self.scratch.clone(),
                reason: error.to_string(),
            })?;
            self.stretch = Some(stretch).filter(|rest| !rest.records.is_empty());
            if piece.next_offset > self.from {
                self.output.push(piece);
            }
        }
        if self.stretch.is_none() && self.input.is_exhausted() {
            ctx.complete_stage();
        }
        Ok(())
    }

    fn next_piece(&mut self, stretch: &mut Stretch) -> Result<Consumed, redb::Error> {
        let database = match self.database.take() {
            Some(database) => database,
            None => scratch_database(&self.scratch)?,
        };
        let writing = self.database.insert(database).begin_write()?;
        let piece = stretch.next_piece(&mut writing.open_table(ROWS)?, self.from)?;
        writing.commit()?;
        Ok(piece)
    }
}

impl GraphStage for Changelog {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }
}

impl From<Consumed> for Stretch {
    fn from(Consumed { records, next_offset }: Consumed) -> Self {
        Self { records: records.into(), done: 0, next_offset }
    }
}

impl Stretch {
    fn next_piece(&mut self, rows: &mut Rows<'_>, from: u64) -> Result<Consumed, redb::Error> {
        let mut piece = Piece::default();
        while let Some(element) = self.records.pop_front() {
            let batch = match element {
                Ok(batch) => batch,
                Err(rejection) => {
                    let is_new = rejection.position.is_none_or(|position| position.offset >= from);
                    piece.records.extend(is_new.then_some(Err(rejection)));
                    continue;
                }
            };
            for index in std::mem::take(&mut self.done)..batch.len() {
                let offset = batch.position(index).offset;
                if piece.bytes >= BatchBuilder::BYTES {
                    piece.end_batch(&batch);
                    self.records.push_front(Ok(batch));
                    self.done = index;
                    return Ok(Consumed { records: piece.records, next_offset: offset });
                }
                piece.apply(&batch, index, offset >= from, rows)?;
            }
            piece.end_batch(&batch);
        }
        Ok(Consumed { records: piece.records, next_offset: self.next_offset })
    }
}

/// One element of the output, in the making.
#[derive(Default)]
struct Piece {
    records: Vec<Decoded>,
    values: BatchBuilder,
    labels: LabelsBuilder,
    bytes: usize,
}

impl Piece {
    /// Changes the row of the record at `index`, and says how if that `is_new`.
    fn apply(
        &mut self,
        batch: &RecordBatch,
        index: usize,
        is_new: bool,
        rows: &mut Rows<'_>,
    ) -> Result<(), redb::Error> {
        let label = batch.labels().map(|labels| labels.get(index));
        let Some((label, key)) = label.zip(label.and_then(Label::key)) else {
            if is_new {
                self.end_batch(batch);
                let message = "the record has no key, so it changes no row".to_owned();
                self.records.push(Err(batch.reject(index, Cause::BadField, message)));
            }
            return Ok(());
        };
        let new = (!label.is_tombstone()).then(|| batch.record(index));
        let old = match new {
            Some(value) => rows.insert(key, value)?,
            None => rows.remove(key)?,
        };
        let position = batch.position(index);
        match (old.as_ref().map(|old| old.value()), new) {
            _ if !is_new => {}
            (None, Some(new)) => self.push("insert", new, label, position),
            (Some(old), None) => self.push("delete", old, label, position),
            (Some(old), Some(new)) if old != new => {
                self.push("update-before", old, label, position);
                self.push("update-after", new, label, position);
            }
            _ => self.values.skip(),
        }
        Ok(())
    }

    fn push(&mut self, change: &str, row: &[u8], label: Label<'_>, position: Position) {
        self.values.output().extend_from_slice(row);
        self.values.commit(position);
        label.headers().for_each(|(name, value)| self.labels.header(name, value));
        self.labels.header(CHANGE_HEADER, Some(change.as_bytes()));
        self.labels.push(label.key(), label.timestamp());
        self.bytes += row.len() + label.size(0);
    }

    fn end_batch(&mut self, source: &RecordBatch) {
        let Some(changes) = self.values.take() else { return };
        let changes = changes.with_labels(std::mem::take(&mut self.labels).finish());
        self.records.push(Ok(source
            .partition()
            .cloned()
            .into_iter()
            .fold(changes, RecordBatch::with_partition)));
    }
}
