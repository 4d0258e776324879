//! Object container files, streamed block by block.

mod blocks;
mod header;
mod memory;
mod rows;

use header::{Header, Progress};
use memory::Memory;
use rows::Rows;
use sluicebox_record::{Decoded, Position, Rejection};

use crate::reader::{Input, Limit, Reader, Records, Step};

/// Each row as JSON. Its position is its number, and the offset of its block.
pub(crate) fn reader(limit: Limit, keep_original: bool) -> Records {
    Box::new(Container {
        limit,
        keep_original,
        memory: Memory::default(),
        header: Header::default(),
        rows: None,
    })
}

struct Container {
    limit: Limit,
    keep_original: bool,
    memory: Memory,
    header: Header,
    rows: Option<Rows>,
}

impl Reader for Container {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        let rows = match &mut self.rows {
            Some(rows) => rows,
            None => match self.header.read(input, self.limit, &mut self.memory)? {
                Progress::Wait(step) => return Ok(step),
                Progress::Done(schema, blocks) => {
                    self.rows.insert(Rows::new(schema, blocks, self.limit, self.keep_original))
                }
            },
        };
        Ok(rows.step(input, &mut self.memory))
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        Ok(Err(rejection.at(self.rows.as_ref().map_or(Position::START, Rows::position))))
    }
}
