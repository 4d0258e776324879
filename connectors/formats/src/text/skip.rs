//! Passing over the lines at an object's start.

use sluicebox_record::{Decoded, RecordBatch, Rejection};

use super::Lines;
use crate::reader::{Input, Reader, Step};

/// Lines, less the first `count`.
pub(crate) struct Skipping {
    pub(crate) lines: Lines,
    pub(crate) count: u64,
}

impl Skipping {
    fn rest(&self, batch: RecordBatch) -> RecordBatch {
        let skipped = (0..batch.len()).take_while(|&index| batch.position(index).line <= self.count).count();
        if skipped == 0 { batch } else { batch.skip(skipped) }
    }
}

impl Reader for Skipping {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        Ok(match self.lines.step(input)? {
            Step::Emit(Ok(batch)) => Step::Emit(Ok(self.rest(batch))),
            Step::Emit(Err(long)) if long.position.is_some_and(|it| it.line <= self.count) => Step::Yield,
            step => step,
        })
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        self.lines.reject(rejection)
    }
}
