//! The end of a file: its schema, and where its row groups lie.
//!
//! Row groups are read from the footer's bytes one at a time. Decoded at once, those of a wide file
//! would take several times as much memory.

use std::ops::Range;

use bytes::Bytes;
use parquet::file::metadata::ParquetMetaDataReader;
use sluicebox_record::{Cause, Rejection};

use super::plan::Plan;
use super::store::{Charge, Store, Window};
use super::thrift::{Thrift, Wire};
use super::{Damage, unsupported};
use crate::MAX_NESTING;
use crate::reader::{Input, Stop};

/// Most footers come with the first request.
const FIRST_GUESS: u64 = 256 << 10;
const MAGIC: &[u8; 4] = b"PAR1";
/// The footer's length and the magic.
const TRAILER: usize = 8;
/// A field's type, plan and column state, apart from names.
const FIELD_MEMORY: usize = 2 << 10;
const ENCRYPTED: &str = "the Parquet file is encrypted; write it without column or footer encryption";

/// The pages of one column in one row group.
#[derive(Clone, Default)]
pub(super) struct Chunk {
    pub(super) place: Range<u64>,
    pub(super) codec: i64,
    /// Nulls included.
    pub(super) values: u64,
    pub(super) in_other_file: bool,
}

/// A row group, as the footer describes it.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) rows: u64,
    pub(super) chunks: Vec<Chunk>,
    /// Where the pages of all groups end.
    pub(super) data_end: u64,
}

#[derive(Default)]
pub(super) struct FooterSearch {
    tail: Window,
    tail_charge: Charge,
    schema_charge: Charge,
    outline: Option<Outline>,
}

impl FooterSearch {
    pub(super) fn read(&mut self, store: &mut Store, input: &mut Input) -> Result<Footer, Stop> {
        let size = input.size.unwrap_or(0);
        self.reach_back(size.saturating_sub(FIRST_GUESS)..size, store, input)?;
        let length = match self.tail.bytes.last_chunk::<TRAILER>() {
            Some(&[a, b, c, d, ref magic @ ..]) if magic == MAGIC => {
                u32::from_le_bytes([a, b, c, d]) as usize
            }
            Some([.., b'P', b'A', b'R', b'E']) => return Err(unsupported(ENCRYPTED)),
            _ => return Err(Damage("it has no footer, so it is cut short or was never finished").into()),
        };
        let data_end = size.checked_sub((length + TRAILER) as u64);
        let data_end = data_end.ok_or(Damage("its footer is said to be longer than the file"))?;
        self.reach_back(data_end..size, store, input)?;
        let bytes = self.tail.bytes.slice_ref(&self.tail.starting_at(data_end)[..length]);
        let outline = match &self.outline {
            Some(outline) => outline,
            None => self.outline.insert(Outline::read(&bytes)?),
        };
        outline.check()?;
        store.charge(&mut self.schema_charge, outline.schema_memory)?;
        store.keep();
        // The library's message may quote names, so it is left out.
        let schema =
            ParquetMetaDataReader::decode_schema(&bytes).map_err(|_| Damage("its schema is not valid"))?;
        let plan = Plan::new(schema.root_schema())?;
        Ok(Footer {
            plan,
            bytes,
            data_end,
            at: outline.groups_at,
            groups: outline.groups,
            rows: outline.rows,
        })
    }

    fn reach_back(&mut self, wanted: Range<u64>, store: &mut Store, input: &mut Input) -> Result<(), Stop> {
        if self.tail.bytes.is_empty() || wanted.start < self.tail.start {
            store.charge(&mut self.tail_charge, (wanted.end - wanted.start) as usize)?;
            self.tail = Window { start: wanted.start, bytes: store.ranges.gather(input, wanted, 0, &[])? };
        }
        Ok(())
    }
}

/// What one pass over the footer tells, before the library is trusted with the schema.
#[derive(Default)]
struct Outline {
    schema_memory: usize,
    depth: usize,
    encrypted: bool,
    groups_at: usize,
    groups: u64,
    rows: i64,
}

impl Outline {
    fn read(bytes: &[u8]) -> Result<Self, Damage> {
        let mut outline = Self::default();
        Thrift::new(bytes, 0).fields(|thrift, id, wire| match id {
            1 => thrift.integer(wire).map(drop),
            2 => outline.measure_schema(thrift, wire),
            3 => thrift.integer(wire).map(|rows| outline.rows = rows),
            4 => {
                (outline.groups, outline.groups_at) = (thrift.structs(wire)?, thrift.at);
                (0..outline.groups).try_for_each(|_| thrift.fields(|thrift, _, wire| thrift.skip(wire)))
            }
            _ => {
                outline.encrypted |= id == 8;
                thrift.skip(wire)
            }
        })?;
        Ok(outline)
    }

    fn measure_schema(&mut self, thrift: &mut Thrift, wire: Wire) -> Result<(), Damage> {
        // For each open group: the fields still to come, and the size of its path, which each column copies.
        let mut open: Vec<(u32, usize)> = Vec::new();
        for _ in 0..thrift.structs(wire)? {
            let (mut name, mut fields) = (0, 0);
            thrift.fields(|thrift, id, wire| match id {
                4 => thrift.binary(wire).map(|text| name = text.len()),
                5 => thrift.count(wire).map(|count| fields = count),
                1..=9 => thrift.integer(wire).map(drop),
                10 => thrift.nested(wire, |thrift, _, wire| thrift.skip(wire)),
                _ => thrift.skip(wire),
            })?;
            while open.pop_if(|(left, _)| *left == 0).is_some() {}
            let path = name + size_of::<String>() + open.last().map_or(0, |(_, path)| *path);
            open.last_mut().into_iter().for_each(|(left, _)| *left -= 1);
            self.schema_memory = self.schema_memory.saturating_add(FIELD_MEMORY + path + 8 * name);
            self.depth = self.depth.max(open.len());
            if self.depth <= MAX_NESTING {
                open.push((fields, path));
            }
        }
        Ok(())
    }

    fn check(&self) -> Result<(), Stop> {
        if self.encrypted {
            Err(unsupported(ENCRYPTED))
        } else if self.depth > MAX_NESTING {
            let message = format!("the Parquet schema is nested more than {MAX_NESTING} deep");
            Err(Rejection::new(Cause::TooDeep, message).into())
        } else if self.groups_at == 0 {
            Err(Damage("its footer has no list of row groups").into())
        } else {
            Ok(())
        }
    }
}

pub(super) struct Footer {
    pub(super) plan: Plan,
    bytes: Bytes,
    data_end: u64,
    /// Where the next of the remaining `groups` is described.
    at: usize,
    groups: u64,
    /// How many rows they should have.
    rows: i64,
}

impl Footer {
    pub(super) fn next_group(&mut self) -> Result<Option<Layout>, Damage> {
        let Some(groups) = self.groups.checked_sub(1) else {
            return if self.rows > 0 {
                Err(Damage("its footer counts more rows than it lists"))
            } else {
                Ok(None)
            };
        };
        let (mut thrift, columns) = (Thrift::new(&self.bytes, self.at), self.plan.columns.len());
        let mut layout = Layout { data_end: self.data_end, ..Layout::default() };
        thrift.fields(|thrift, id, wire| match id {
            1 => (0..thrift.structs(wire)?).try_for_each(|_| {
                // One too many is enough for the group to be refused.
                layout.chunks.truncate(columns);
                read_chunk(thrift).map(|chunk| layout.chunks.push(chunk))
            }),
            3 => thrift.count(wire).map(|rows| layout.rows = rows),
            _ => thrift.skip(wire),
        })?;
        (self.at, self.groups) = (thrift.at, groups);
        self.rows = self.rows.saturating_sub_unsigned(layout.rows);
        Ok(Some(layout))
    }
}

fn read_chunk(thrift: &mut Thrift) -> Result<Chunk, Damage> {
    let (mut chunk, mut size, mut data, mut dictionary) = (Chunk::default(), 0, 0, 0);
    thrift.fields(|thrift, id, wire| match id {
        1 => thrift.binary(wire).map(|path| chunk.in_other_file = !path.is_empty()),
        3 => thrift.nested(wire, |thrift, id, wire| match id {
            4 => thrift.integer(wire).map(|codec| chunk.codec = codec),
            5 => thrift.integer(wire).map(|values| chunk.values = values as u64),
            7 => thrift.integer(wire).map(|bytes| size = bytes as u64),
            9 => thrift.integer(wire).map(|offset| data = offset as u64),
            11 => thrift.integer(wire).map(|offset| dictionary = offset as u64),
            _ => thrift.skip(wire),
        }),
        _ => thrift.skip(wire),
    })?;
    // Some writers give zero for a page that is not there.
    let start = [dictionary, data].into_iter().filter(|&offset| offset > 0).min().unwrap_or(0);
    Ok(Chunk { place: start..start.saturating_add(size), ..chunk })
}
