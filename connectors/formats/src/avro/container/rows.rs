//! The rows of each block, as batches.
//!
//! Most codecs have no checksum, and damage can pass for rows. So none of a block's rows is emitted
//! until they are known to fill it exactly.

use std::sync::Arc;

use bytes::Bytes;
use sluicebox_record::{BatchBuilder, Cause, Decoded, Position, RecordBatch, Rejection};

use super::blocks::{Blocks, Next, damaged};
use super::memory::{Memory, Part};
use crate::avro::skip::skip;
use crate::avro::{AvroSchema, BadDatum};
use crate::reader::{Input, Limit, Step};

/// Rows may take no bytes, so a block's size alone does not bound their count.
const MOST_HOLLOW_ROWS: u64 = 1 << 20;
const FIRST_ROOM: usize = 4 << 10;
const SMALL_BATCH: usize = 16 << 10;
const LEFT_OVER: BadDatum = BadDatum::Malformed("bytes follow its last row");

pub(super) struct Rows {
    schema: Arc<AvroSchema>,
    blocks: Blocks,
    block: Option<Block>,
    limit: Limit,
    /// The size of row that there is memory for.
    room: usize,
    /// The number of the next row.
    line: u64,
    batch: BatchBuilder,
    originals: Option<BatchBuilder>,
    batched: usize,
    batched_bytes: usize,
    /// What follows the batch that was emitted last.
    queued: Option<Step<Decoded>>,
}

#[derive(Clone, Copy)]
struct Block {
    rows: u64,
    /// The rows and bytes that are done with.
    done: u64,
    at: usize,
    /// Whether its rows are known to fill it exactly.
    sound: bool,
}

impl Rows {
    pub(super) fn new(schema: Arc<AvroSchema>, blocks: Blocks, limit: Limit, keep_original: bool) -> Self {
        let (room, originals) = (FIRST_ROOM.min(limit.bytes()), keep_original.then(BatchBuilder::default));
        let batch = BatchBuilder::default();
        Self {
            schema,
            blocks,
            block: None,
            limit,
            room,
            line: 1,
            batch,
            originals,
            batched: 0,
            batched_bytes: 0,
            queued: None,
        }
    }

    pub(super) fn position(&self) -> Position {
        Position { line: self.line, offset: self.blocks.offset() }
    }

    pub(super) fn step(&mut self, input: &mut Input, memory: &mut Memory) -> Step<Decoded> {
        if let Some(step) = self.queued.take() {
            return step;
        }
        loop {
            let step = match self.block.take() {
                Some(block) => self.read(block, memory),
                None => self.open(input, memory),
            };
            if let Some(step) = step {
                return step;
            }
        }
    }

    fn open(&mut self, input: &mut Input, memory: &mut Memory) -> Option<Step<Decoded>> {
        // Ending a batch between blocks spares checking one ahead of its rows.
        if self.batched_bytes >= BatchBuilder::BYTES / 2 {
            return Some(self.flush_or(Step::Yield));
        }
        match self.blocks.next(input, memory) {
            Next::Wait(Step::NeedInput) => Some(self.flush_or(Step::NeedInput)),
            Next::Wait(step) => Some(self.flush_before(step)),
            Next::Bad(rows, rejection) => Some(self.reject(rows, rejection)),
            Next::Rows(rows) if rows > MOST_HOLLOW_ROWS.max(self.blocks.data().len() as u64) => {
                Some(self.reject(0, damaged(rows, "it is too small for them")))
            }
            Next::Rows(rows) => {
                self.block = Some(Block { rows, done: 0, at: 0, sound: false });
                None
            }
        }
    }

    fn read(&mut self, mut block: Block, memory: &mut Memory) -> Option<Step<Decoded>> {
        if let Some(step) = memory.grow(Part::Output, self.output_memory()) {
            self.block = Some(block);
            // Asking for memory may end the stream, so the rows in hand go first.
            return Some(self.flush_before(step));
        }
        let stop = self.decode(&mut block, memory.of(Part::Output));
        if let Err(problem) = self.check(&mut block) {
            return Some(self.discard(block, problem));
        }
        let step = match stop {
            Err(BadDatum::TooLarge(size)) if size <= self.limit.bytes() as u64 => {
                self.room = (size as usize + self.room).min(self.limit.bytes());
                None
            }
            Err(problem) => Some(self.reject_row(&mut block, problem)),
            Ok(()) => self.is_full().then(|| self.flush_or(Step::Yield)),
        };
        self.block = (block.done < block.rows).then_some(block);
        step
    }

    /// What the batch and one more row may take. A buffer may double as it grows.
    #[inline]
    fn output_memory(&self) -> usize {
        let batch = if self.batched_bytes < SMALL_BATCH { SMALL_BATCH } else { BatchBuilder::BYTES };
        (batch + self.room).saturating_mul(if self.originals.is_some() { 4 } else { 2 })
    }

    /// Goes on until the block ends, the batch is full, a row fails or `memory` is not enough.
    fn decode(&mut self, block: &mut Block, memory: usize) -> Result<(), BadDatum> {
        let data = self.blocks.data();
        while block.done < block.rows && !self.is_full() && self.output_memory() <= memory {
            let (row, position) = (&data[block.at..], self.position());
            let mut rest = row;
            self.schema.decode(&mut rest, self.batch.output(), self.room)?;
            self.batched_bytes = self.batch.output().len();
            let row = &row[..row.len() - rest.len()];
            self.batch.commit(position);
            if let Some(originals) = &mut self.originals {
                originals.output().extend_from_slice(row);
                originals.commit(position);
            }
            (block.at, block.done) = (block.at + row.len(), block.done + 1);
            (self.line, self.batched) = (self.line + 1, self.batched + 1);
        }
        Ok(())
    }

    fn check(&self, block: &mut Block) -> Result<(), BadDatum> {
        if !block.sound {
            let mut rest = &self.blocks.data()[block.at..];
            skip(&self.schema.plan, &mut rest, block.rows - block.done)?;
            block.sound = rest.is_empty();
        }
        if block.sound { Ok(()) } else { Err(LEFT_OVER) }
    }

    /// Takes a damaged block's rows back out of the batch.
    fn discard(&mut self, block: Block, problem: BadDatum) -> Step<Decoded> {
        self.line -= block.done;
        let mut rejection = damaged(block.rows, problem).at(self.position());
        if problem == BadDatum::TooDeep {
            rejection.cause = Cause::TooDeep;
        }
        self.line += block.rows;
        let earlier = self.batched - block.done as usize;
        let batch = self.take().filter(|_| earlier > 0).map(|batch| batch.select(0..earlier));
        self.emit_both(batch, Step::Emit(Err(rejection)))
    }

    fn reject_row(&mut self, block: &mut Block, problem: BadDatum) -> Step<Decoded> {
        let row = &self.blocks.data()[block.at..];
        let mut rest = row;
        let skipped = skip(&self.schema.plan, &mut rest, 1);
        debug_assert!(skipped.is_ok(), "the block was checked");
        let row = &row[..row.len() - rest.len()];
        (block.at, block.done) = (block.at + row.len(), block.done + 1);
        let bad = |cause| {
            let rejection = Rejection::new(cause, format!("an Avro row cannot be read: {problem}"));
            let data = (row.len() <= self.limit.bytes()).then(|| Bytes::copy_from_slice(row));
            Rejection { size: Some(row.len() as u64), data, ..rejection }
        };
        let rejection = match problem {
            BadDatum::TooLarge(size) => self.limit.exceeded("a row that begins with JSON", size),
            BadDatum::NotUtf8 => bad(Cause::InvalidEncoding),
            BadDatum::TooDeep => bad(Cause::TooDeep),
            BadDatum::Malformed(_) => bad(Cause::Malformed),
        };
        self.reject(1, rejection)
    }

    fn reject(&mut self, rows: u64, rejection: Rejection) -> Step<Decoded> {
        let rejection = rejection.at(self.position()).for_rows(rows);
        self.line += rows;
        self.flush_before(Step::Emit(Err(rejection)))
    }

    fn flush_before(&mut self, step: Step<Decoded>) -> Step<Decoded> {
        let batch = self.take();
        self.emit_both(batch, step)
    }

    fn emit_both(&mut self, batch: Option<RecordBatch>, step: Step<Decoded>) -> Step<Decoded> {
        let Some(batch) = batch else { return step };
        self.queued = Some(step);
        Step::Emit(Ok(batch))
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.batch.is_full() || self.originals.as_ref().is_some_and(BatchBuilder::is_full)
    }

    fn flush_or(&mut self, otherwise: Step<Decoded>) -> Step<Decoded> {
        self.take().map_or(otherwise, |batch| Step::Emit(Ok(batch)))
    }

    fn take(&mut self) -> Option<RecordBatch> {
        (self.batched, self.batched_bytes) = (0, 0);
        let batch = self.batch.take()?.with_schema(self.schema.text().clone());
        Some(match self.originals.as_mut().and_then(BatchBuilder::take) {
            Some(originals) => batch.with_original(originals),
            None => batch,
        })
    }
}
