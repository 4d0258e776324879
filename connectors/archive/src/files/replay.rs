//! Tells the records that are read again from those that are stored already.

use std::iter::Peekable;

use sluicebox_record::{Decoded, RecordBatch};

use crate::marker::Progress;
use crate::offsets::{Offsets, Runs};

/// What an earlier owner left undone before `end`. Offsets are asked about in ascending order.
#[derive(Debug)]
pub(super) struct Replay {
    owed: Peekable<Runs>,
    pub(super) end: u64,
}

impl Replay {
    pub(super) fn new(progress: &Progress) -> Self {
        Self { owed: progress.owed().runs().peekable(), end: progress.end() }
    }

    /// What is left of `element` without the stored records.
    pub(super) fn sift(&mut self, element: Decoded) -> Option<Decoded> {
        match element {
            Ok(batch) => self.sift_batch(batch).map(Ok),
            Err(rejection) => {
                rejection.position.is_none_or(|it| self.wants(it.offset)).then_some(Err(rejection))
            }
        }
    }

    fn sift_batch(&mut self, batch: RecordBatch) -> Option<RecordBatch> {
        if !batch.is_empty() && batch.position(0).offset >= self.end {
            return Some(batch);
        }
        let wanted = batch.select((0..batch.len()).filter(|&index| self.wants(batch.position(index).offset)));
        Some(wanted).filter(|wanted| !wanted.is_empty())
    }

    fn wants(&mut self, offset: u64) -> bool {
        while self.owed.next_if(|run| run.end <= offset).is_some() {}
        offset >= self.end || self.owed.peek().is_some_and(|run| run.contains(&offset))
    }

    /// What is owed from `position` on.
    pub(super) fn rest(&mut self, position: u64) -> Offsets {
        self.wants(position);
        self.owed.clone().map(|run| run.start.max(position)..run.end).collect()
    }
}
