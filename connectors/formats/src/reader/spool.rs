//! Lets a reader seek in any input.

use std::mem;

use bytes::Bytes;
use sluicebox_record::{MIB, Rejection};

use super::{Input, Reader, Step};

/// Up to this size an object comes in one request anyway.
const WORTH_HOLDING: u64 = 8 * MIB as u64;

/// Gives its reader an input with a `size`. A small object, or one that is compressed or inside an
/// archive, is held in memory for that.
pub(crate) struct Spool<R> {
    reader: R,
    state: State,
    held: usize,
}

enum State {
    Filling(Vec<u8>),
    Serving { whole: Bytes, input: Input },
}

impl<R> Spool<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self { reader, state: State::Filling(Vec::new()), held: 0 }
    }
}

impl<R: Reader> Reader for Spool<R> {
    type Out = R::Out;

    fn step(&mut self, input: &mut Input) -> Result<Step<R::Out>, Rejection> {
        if input.size.is_some_and(|size| size > WORTH_HOLDING) {
            return self.reader.step(input);
        }
        match &mut self.state {
            State::Filling(buffer) => {
                let needed = buffer.len() + input.bytes.len();
                if needed > self.held {
                    self.held = input.size.map_or(needed + needed / 4, |size| needed.max(size as usize));
                    let purpose = "holding a Parquet or zip file that is compressed or inside an archive";
                    // Growing a buffer may copy it.
                    return Ok(Step::NeedMemory(self.held + buffer.len(), purpose));
                }
                buffer.reserve_exact(self.held - buffer.len());
                buffer.extend_from_slice(&mem::take(&mut input.bytes));
                if !input.ended {
                    return Ok(Step::NeedInput);
                }
                let whole = Bytes::from(mem::take(buffer));
                let input = Input { bytes: whole.clone(), ended: true, size: Some(whole.len() as u64) };
                self.state = State::Serving { whole, input };
                Ok(Step::Yield)
            }
            State::Serving { whole, input } => Ok(match self.reader.step(input)? {
                Step::Seek(range) => {
                    input.bytes = whole.slice(range.start as usize..range.end as usize);
                    Step::Yield
                }
                Step::NeedMemory(bytes, purpose) => {
                    Step::NeedMemory(bytes.saturating_add(self.held), purpose)
                }
                step => step,
            }),
        }
    }

    fn reject(&mut self, rejection: Rejection) -> Result<R::Out, Rejection> {
        self.reader.reject(rejection)
    }
}
