//! An upsert sink's `buffer`: gathers an object's records, so that only each key's last change is sent.
//!
//! What is gathered becomes one batch. So a change and those that it replaces are acknowledged, or committed,
//! together, and nothing else has to know of the buffer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult, TimerKey};
use sluicebox_record::{Account, BatchBuilder, Decoded, Position, RecordBatch};

use super::Origin;

const DUE: TimerKey = "due";
/// What a record takes beyond its bytes, until it is sent.
const RECORD_OVERHEAD: usize = 128;
/// One batch grows while another is shaped, and a third is laid out for sending.
const COPIES: usize = 4;

/// The buffer is emptied at the first of these that it reaches.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    pub(crate) rows: usize,
    pub(crate) size: usize,
    pub(crate) interval: Duration,
}

impl Buffer {
    /// Joins batches, in what `memory` can spare. That stays reserved for as long as `origin` is in hand.
    pub(super) fn gather(self, memory: Account, origin: Arc<Origin>) -> Flow<Decoded, Decoded> {
        Flow::from_stage("buffer", move |input, output| Gather {
            input,
            output,
            limits: self,
            memory,
            origin,
            room: 0,
            held: None,
        })
    }
}

struct Gather {
    input: Inlet<Decoded>,
    output: Outlet<Decoded>,
    limits: Buffer,
    memory: Account,
    origin: Arc<Origin>,
    /// The size that has been reserved for.
    room: usize,
    held: Option<Held>,
}

struct Held {
    records: BatchBuilder,
    originals: Option<BatchBuilder>,
    member: Option<Arc<str>>,
    schema: Option<Arc<str>>,
    first: Position,
    rows: usize,
    size: usize,
}

impl Gather {
    fn add(&mut self, batch: RecordBatch, ctx: &mut Context<Self>) {
        if batch.is_empty() {
            return self.output.emit(Ok(batch));
        }
        if !self.make_room(&batch) {
            self.flush();
            let starts = (0..batch.len()).step_by(self.limits.rows);
            return self.output.emit_all(starts.map(|start| {
                let rows = start..batch.len().min(start.saturating_add(self.limits.rows));
                Ok(if start == 0 { batch.clone().retain(rows) } else { batch.select(rows) })
            }));
        }
        if self.held.as_ref().is_some_and(|held| !held.is_like(&batch)) {
            self.flush();
        }
        for index in 0..batch.len() {
            if self.held.as_ref().is_some_and(|held| !held.reaches(batch.position(index))) {
                self.flush();
            }
            let held = self.held.get_or_insert_with(|| {
                ctx.schedule_once(DUE, self.limits.interval);
                Held::starting(&batch, index)
            });
            held.push(&batch, index);
            if held.rows >= self.limits.rows || held.size >= self.limits.size {
                self.flush();
            }
        }
    }

    fn make_room(&mut self, batch: &RecordBatch) -> bool {
        let more: usize = (0..batch.len()).map(|index| size(batch, index)).sum();
        let needed = self.limits.size.min(self.held.as_ref().map_or(0, |held| held.size) + more);
        if needed > self.room {
            let Some(room) = self.memory.try_reserve_spare(COPIES * (needed - self.room)) else {
                return false;
            };
            self.origin.hold(room);
            self.room = needed;
        }
        true
    }

    fn flush(&mut self) {
        self.output.emit_all(self.held.take().and_then(Held::finish).map(Ok));
    }
}

impl GraphStage for Gather {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        match self.input.grab() {
            Ok(batch) => self.add(batch, ctx),
            Err(rejection) => {
                self.flush();
                self.output.emit(Err(rejection));
            }
        }
        if self.output.is_available() {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, _: &mut Context<Self>) -> StageResult {
        self.flush();
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.flush();
        ctx.complete_stage();
        Ok(())
    }
}

impl Held {
    fn starting(batch: &RecordBatch, index: usize) -> Self {
        Self {
            records: BatchBuilder::default(),
            originals: batch.original().map(|_| BatchBuilder::default()),
            member: batch.member().map(Arc::from),
            schema: batch.schema().cloned(),
            first: batch.position(index),
            rows: 0,
            size: 0,
        }
    }

    fn is_like(&self, batch: &RecordBatch) -> bool {
        self.member.as_deref() == batch.member()
            && self.schema.as_ref() == batch.schema()
            && self.originals.is_some() == batch.original().is_some()
    }

    /// A batch holds its positions as short distances from the first.
    fn reaches(&self, position: Position) -> bool {
        let is_near = |to: u64, from: u64| to.checked_sub(from).is_some_and(|it| u32::try_from(it).is_ok());
        is_near(position.line, self.first.line) && is_near(position.offset, self.first.offset)
    }

    fn push(&mut self, batch: &RecordBatch, index: usize) {
        if index == 0 {
            (0..batch.skipped()).for_each(|_| self.records.skip());
        }
        let originals = self.originals.as_mut().zip(batch.original());
        for (builder, source) in [(&mut self.records, batch)].into_iter().chain(originals) {
            builder.output().extend_from_slice(source.record(index));
            builder.commit(batch.position(index));
        }
        (self.rows, self.size) = (self.rows + 1, self.size + size(batch, index));
    }

    fn finish(mut self) -> Option<RecordBatch> {
        let batch = self.member.iter().fold(self.records.take()?, RecordBatch::inside);
        let batch = self.schema.into_iter().fold(batch, RecordBatch::with_schema);
        Some(self.originals.and_then(|mut it| it.take()).into_iter().fold(batch, RecordBatch::with_original))
    }
}

fn size(batch: &RecordBatch, index: usize) -> usize {
    batch.record(index).len() + batch.original().map_or(0, |it| it.record(index).len()) + RECORD_OVERHEAD
}

/// Leaves out each record that a later one with its key replaces. None does so across a rejection, at
/// which the object may be given up.
pub(super) fn keep_last(elements: Vec<Decoded>) -> Vec<Decoded> {
    let (mut later, mut kept) = (HashSet::new(), Vec::<Vec<usize>>::new());
    for element in elements.iter().rev() {
        let Ok(batch) = element else {
            later.clear();
            continue;
        };
        let key = |index| batch.labels()?.get(index).key();
        kept.push((0..batch.len()).rev().filter(|&at| key(at).is_none_or(|key| later.insert(key))).collect());
    }
    drop(later);
    let mut thin = |batch: RecordBatch| match kept.pop() {
        Some(kept) if kept.len() < batch.len() => batch.retain(kept.into_iter().rev()).copied(),
        _ => batch,
    };
    elements.into_iter().map(|element| element.map(&mut thin)).collect()
}
