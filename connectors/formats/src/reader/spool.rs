//! Lets a reader seek in any input.

use std::mem;
use std::ops::Range;

use bytes::Bytes;
use sluicebox_record::{MIB, Rejection};

use super::{Input, Reader, Step};

/// Up to this size an object comes in one request anyway.
const WORTH_HOLDING: u64 = 8 * MIB as u64;
/// One growing buffer would need twice its size whenever it moves.
const BLOCK: usize = MIB;
/// An object up to this size needs no reservation.
const FREE: usize = 32 << 10;

/// Gives its reader an input with a `size`. A small object, or one that is compressed or inside an
/// archive, is held in memory for that.
pub(crate) struct Spool<R> {
    reader: R,
    blocks: Vec<Bytes>,
    filling: Vec<u8>,
    held: usize,
    /// The reader's input, once the whole object is here.
    served: Option<Input>,
    unserved: Range<usize>,
}

impl<R> Spool<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self { reader, blocks: Vec::new(), filling: Vec::new(), held: FREE, served: None, unserved: 0..0 }
    }

    fn fill<T>(&mut self, input: &mut Input) -> Step<T> {
        let size = self.blocks.len() * BLOCK + self.filling.len() + input.bytes.len();
        if size > self.held {
            self.held = input.size.map_or(size + (size / 2).min(BLOCK), |stated| size.max(stated as usize));
            let purpose = "holding a Parquet or zip file that is compressed or inside an archive";
            return Step::NeedMemory(self.held, purpose);
        }
        while !input.bytes.is_empty() {
            let piece = input.bytes.split_to(input.bytes.len().min(BLOCK - self.filling.len()));
            self.filling
                .reserve_exact((self.held - self.blocks.len() * BLOCK).min(BLOCK) - self.filling.len());
            self.filling.extend_from_slice(&piece);
            if self.filling.len() == BLOCK {
                self.blocks.push(mem::take(&mut self.filling).into());
            }
        }
        if !input.ended {
            return Step::NeedInput;
        }
        self.blocks.push(mem::take(&mut self.filling).into());
        self.served = Some(Input { size: Some(size as u64), ..Input::default() });
        Step::Yield
    }
}

impl<R: Reader> Reader for Spool<R> {
    type Out = R::Out;

    fn step(&mut self, input: &mut Input) -> Result<Step<R::Out>, Rejection> {
        if input.size.is_some_and(|size| size > WORTH_HOLDING) {
            return self.reader.step(input);
        }
        let Some(served) = &mut self.served else { return Ok(self.fill(input)) };
        match self.reader.step(served)? {
            Step::Seek(range) => {
                self.unserved = range.start as usize..range.end as usize;
                served.bytes.clear();
            }
            Step::NeedInput if !served.ended => {}
            Step::NeedMemory(bytes, purpose) => {
                return Ok(Step::NeedMemory(bytes.saturating_add(self.held), purpose));
            }
            step => return Ok(step),
        }
        let (block, start) = (self.unserved.start / BLOCK, self.unserved.start % BLOCK);
        let length = self.unserved.len().min(BLOCK - start);
        served.append(self.blocks[block].slice(start..start + length));
        self.unserved.start += length;
        served.ended = self.unserved.is_empty();
        Ok(Step::Yield)
    }

    fn reject(&mut self, rejection: Rejection) -> Result<R::Out, Rejection> {
        self.reader.reject(rejection)
    }
}
