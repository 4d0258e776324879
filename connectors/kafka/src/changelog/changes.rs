//! What each record does to its row, and the changes that say so.

use std::collections::VecDeque;

use jiff::Timestamp;
use sluicebox_record::{
    BatchBuilder, CHANGE_HEADER, Cause, Consumed, Decoded, LOST_ROW_HEADER, Label, LabelsBuilder, Position,
    RecordBatch,
};

use super::Forgets;
use super::store::Table;

/// The records that only rebuild the rows.
pub(super) struct Past {
    /// The offset after them.
    pub(super) end: u64,
    forgets: Forgets,
    seen: u64,
    /// When the first record after them came.
    ended: Option<Timestamp>,
}

impl Past {
    pub(super) fn new(end: u64, forgets: Forgets) -> Self {
        Self { end, forgets, seen: 0, ended: None }
    }

    /// Says whether the record at `offset` is new.
    fn pass(&mut self, offset: u64) -> bool {
        if offset < self.end {
            self.seen += 1;
            return false;
        }
        self.ended.get_or_insert_with(Timestamp::now);
        true
    }

    /// Whether the row of a new tombstone may have been there for an earlier run, and gone for this one.
    fn may_lack_row(&self, tombstone: Label<'_>) -> bool {
        let age = || u128::try_from(self.ended?.as_millisecond().saturating_sub(tombstone.timestamp()?)).ok();
        self.seen < self.end
            && match self.forgets {
                Forgets::Nothing => false,
                Forgets::Replaced(lag) => {
                    tombstone.timestamp().is_none() || age().is_some_and(|age| age >= lag.as_millis())
                }
                Forgets::Anything => true,
            }
    }
}

/// What is left of an element. Small tombstones may delete large rows, so it is worked off in pieces.
pub(super) struct Stretch {
    records: VecDeque<Decoded>,
    /// How many of the first batch's records are done.
    done: usize,
    next_offset: u64,
}

impl From<Consumed> for Stretch {
    fn from(Consumed { records, next_offset }: Consumed) -> Self {
        Self { records: records.into(), done: 0, next_offset }
    }
}

impl Stretch {
    pub(super) fn is_done(&self) -> bool {
        self.records.is_empty()
    }

    /// About `size` bytes of changes, and how many records it took to make them.
    pub(super) fn next_piece(
        &mut self,
        rows: &mut Table<'_>,
        past: &mut Past,
        size: usize,
    ) -> Result<(Consumed, usize), redb::Error> {
        let (mut piece, mut taken) = (Piece::default(), 0);
        while let Some(element) = self.records.pop_front() {
            let batch = match element {
                Ok(batch) => batch,
                Err(rejection) => {
                    let is_new = rejection.position.is_none_or(|position| past.pass(position.offset));
                    piece.records.extend(is_new.then_some(Err(rejection)));
                    continue;
                }
            };
            for index in std::mem::take(&mut self.done)..batch.len() {
                let offset = batch.position(index).offset;
                if piece.bytes >= size {
                    piece.end_batch(&batch);
                    self.records.push_front(Ok(batch));
                    self.done = index;
                    return Ok((Consumed { records: piece.records, next_offset: offset }, taken));
                }
                piece.apply(&batch, index, past, rows)?;
                taken += 1;
            }
            piece.end_batch(&batch);
        }
        Ok((Consumed { records: piece.records, next_offset: self.next_offset }, taken))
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
    /// Changes the row of the record at `index`, and says how unless that is in the `past`.
    fn apply(
        &mut self,
        batch: &RecordBatch,
        index: usize,
        past: &mut Past,
        rows: &mut Table<'_>,
    ) -> Result<(), redb::Error> {
        let position = batch.position(index);
        let is_new = past.pass(position.offset);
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
        match (old.as_ref().map(|old| old.value()), new) {
            _ if !is_new => {}
            (None, Some(new)) => self.push("insert", new, label, position),
            (Some(old), None) => self.push("delete", old, label, position),
            (Some(old), Some(new)) if old != new => {
                self.push("update-before", old, label, position);
                self.push("update-after", new, label, position);
            }
            (None, None) if past.may_lack_row(label) => {
                self.labels.header(LOST_ROW_HEADER, None);
                self.push("delete", &[], label, position);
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
        self.bytes += row.len() + label.size(0) + change.len();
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
