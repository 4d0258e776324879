//! A container file's header, read entry by entry.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Buf;
use sluicebox_record::{Cause, Decoded, MIB, Rejection};

use super::blocks::Blocks;
use super::memory::{Memory, Part};
use crate::avro::binary::{self, CUT_SHORT};
use crate::avro::{AvroSchema, BadDatum};
use crate::compression::Unpacker;
use crate::reader::{Input, Limit, Step};

const MAGIC: usize = 4;
const LONGEST_ENTRY: usize = 4 * MIB;
const CACHED_SCHEMAS: usize = 64;
const CACHED_TEXT: usize = MIB / 4;

/// The schemas last compiled. Small objects come by the thousand, and most share one.
static SCHEMAS: Mutex<VecDeque<Arc<AvroSchema>>> = Mutex::new(VecDeque::new());

#[derive(Default)]
pub(super) struct Header {
    consumed: u64,
    /// The entries left in this run of the metadata map.
    left: u64,
    schema: Option<Arc<AvroSchema>>,
    unpacker: Option<Unpacker>,
}

pub(super) enum Progress {
    Wait(Step<Decoded>),
    Done(Arc<AvroSchema>, Blocks),
}

enum Piece<'a> {
    Count(u64),
    Entry(&'a [u8], &'a [u8]),
    Sync([u8; 16]),
}

impl Header {
    pub(super) fn read(
        &mut self,
        input: &mut Input,
        limit: Limit,
        memory: &mut Memory,
    ) -> Result<Progress, Rejection> {
        loop {
            let mut rest = &input.bytes[..];
            let sync = match self.piece(&mut rest) {
                Err(CUT_SHORT) if input.ended => {
                    return Err(corrupt("the Avro file is cut short in its header"));
                }
                Err(CUT_SHORT) => {
                    return Ok(Progress::Wait(
                        memory.grow(Part::Input, 2 * input.bytes.len()).unwrap_or(Step::NeedInput),
                    ));
                }
                Err(problem) => return Err(corrupt(format!("the Avro file's header is damaged: {problem}"))),
                Ok(Piece::Sync(sync)) => Some(sync),
                Ok(Piece::Count(count)) => {
                    self.left = count;
                    None
                }
                Ok(Piece::Entry(key, value)) => match self.entry(key, value, memory)? {
                    Some(step) => return Ok(Progress::Wait(step)),
                    None => None,
                },
            };
            let used = input.bytes.len() - rest.len();
            input.bytes.advance(used);
            self.consumed += used as u64;
            if let Some(sync) = sync {
                let schema = self.schema.take().ok_or_else(|| corrupt("the Avro file has no schema"))?;
                return Ok(Progress::Done(
                    schema,
                    Blocks::new(sync, self.unpacker.take(), self.consumed, limit),
                ));
            }
        }
    }

    fn piece<'a>(&self, input: &mut &'a [u8]) -> Result<Piece<'a>, BadDatum> {
        if self.consumed == 0 {
            binary::array::<MAGIC>(input)?;
        }
        if self.left == 0 {
            return Ok(match binary::count(input)? {
                0 => Piece::Sync(binary::array(input)?),
                count => Piece::Count(count),
            });
        }
        let mut bounded = || match binary::length(input)? {
            length @ ..=LONGEST_ENTRY => binary::bytes(input, Some(length)),
            _ => Err(BadDatum::Malformed("its schema or another entry is above the limit of 4 MiB")),
        };
        Ok(Piece::Entry(bounded()?, bounded()?))
    }

    /// Takes an entry in, unless a step has to come first.
    fn entry(
        &mut self,
        key: &[u8],
        value: &[u8],
        memory: &mut Memory,
    ) -> Result<Option<Step<Decoded>>, Rejection> {
        match key {
            b"avro.codec" => self.unpacker = unpacker(value)?,
            b"avro.schema" if self.schema.is_some() => return Err(corrupt("the Avro file has two schemas")),
            b"avro.schema" => {
                self.schema = cached(value);
                if self.schema.is_none() {
                    if let Some(step) = memory.grow(Part::Schema, parsed_size(value)) {
                        return Ok(Some(step));
                    }
                    self.schema = Some(compile(value)?);
                }
            }
            _ => {}
        }
        self.left -= 1;
        Ok(None)
    }
}

fn unpacker(codec: &[u8]) -> Result<Option<Unpacker>, Rejection> {
    Ok(Some(match codec {
        b"null" | b"" => return Ok(None),
        b"deflate" => Unpacker::deflate(),
        b"snappy" => Unpacker::Snappy,
        b"zstandard" => Unpacker::zstd(),
        b"bzip2" => Unpacker::Bzip2,
        b"xz" => Unpacker::Xz,
        _ => {
            let message = "the Avro file's codec is none of null, deflate, snappy, zstandard, bzip2 and xz";
            return Err(Rejection::new(Cause::UnsupportedFormat, message));
        }
    }))
}

/// What the trees of a schema take while it is compiled.
fn parsed_size(text: &[u8]) -> usize {
    let count = |byte| memchr::memchr_iter(byte, text).count();
    2048 * count(b'{') + 192 * (count(b',') + count(b'[')) + 6 * text.len()
}

fn cached(text: &[u8]) -> Option<Arc<AvroSchema>> {
    let schemas = SCHEMAS.lock().unwrap_or_else(PoisonError::into_inner);
    schemas.iter().find(|schema| schema.text().as_bytes() == text).cloned()
}

fn compile(text: &[u8]) -> Result<Arc<AvroSchema>, Rejection> {
    let text = str::from_utf8(text).map_err(|_| corrupt("the Avro file's schema is not UTF-8"))?;
    let schema =
        AvroSchema::of_writer(text).map_err(|error| corrupt(format!("the file's schema is {error}")))?;
    let schema = Arc::new(schema);
    if text.len() <= CACHED_TEXT {
        let mut schemas = SCHEMAS.lock().unwrap_or_else(PoisonError::into_inner);
        schemas.push_front(schema.clone());
        let mut held = 0;
        let fitting = schemas.iter().take_while(|schema| {
            held += schema.text().len();
            held <= CACHED_TEXT
        });
        let kept = fitting.count().min(CACHED_SCHEMAS);
        schemas.truncate(kept);
    }
    Ok(schema)
}

fn corrupt(message: impl Into<String>) -> Rejection {
    Rejection::new(Cause::Corrupt, message)
}
