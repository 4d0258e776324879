//! The generated events as objects of each format.

mod avro;
mod aws_logs;
mod codec;
mod layout;
mod parquet;

use std::io::Write;

use anyhow::Result;
pub use avro::SYNC_MARKER;
pub use codec::Codec;
pub use layout::{Events, Layout};
use sluicebox_harness::logs::Shape;

/// How events are stored. Text is one gzip member at level 6, unless its name says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Lines.
    Plain,
    /// Lines.
    Gzip,
    /// Lines, in one frame at level 3.
    Zstd,
    /// Lines of 50 bytes.
    Short,
    /// Lines of 50 KB.
    Long,
    Csv,
    CloudTrail,
    Xml,
    Avro,
    Parquet,
}

impl Packing {
    pub fn parts(self) -> (Layout, Codec) {
        match self {
            Self::Plain => (Layout::Lines, Codec::Plain),
            Self::Gzip | Self::Short | Self::Long => (Layout::Lines, Codec::Gzip),
            Self::Zstd => (Layout::Lines, Codec::Zstd),
            Self::Csv => (Layout::Csv, Codec::Gzip),
            Self::CloudTrail => (Layout::CloudTrail, Codec::Gzip),
            Self::Xml => (Layout::Xml, Codec::Gzip),
            Self::Avro => (Layout::Avro, Codec::Plain),
            Self::Parquet => (Layout::Parquet, Codec::Plain),
        }
    }

    pub fn suffix(self) -> String {
        let (layout, codec) = self.parts();
        [layout.suffix(), codec.suffix()].concat()
    }

    /// What every contender has to make of an event.
    pub fn delivered(self) -> Shape {
        match self {
            Self::Short => Shape::Short,
            Self::Long => Shape::Long,
            Self::Csv => Shape::Strings,
            Self::Xml => Shape::Xml,
            _ => Shape::Line,
        }
    }

    /// Writes object number `object`, which has `count` events.
    pub fn write(self, object: u32, count: u32, mut out: impl Write + Send) -> Result<()> {
        let (layout, codec) = self.parts();
        let events = Events { object, numbers: 0..count, shape: self.delivered(), damaged: false };
        codec.pack(layout.suffix(), &mut out, |out| layout.write(&events, out))
    }

    pub fn to_vec(self, object: u32, count: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(object, count, &mut bytes).expect("write to memory");
        bytes
    }
}

/// Passes each of an event's values, as text, to `visit` with the index of its field.
fn for_each_value(object: u32, number: u32, mut visit: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
    let mut row = Vec::with_capacity(256);
    Shape::CsvRow.write(object, number, &mut row);
    let mut cells = str::from_utf8(&row)?.split(',').enumerate();
    cells.try_for_each(|(index, cell)| visit(index, cell.trim_matches('"')))
}
