//! The generated events as objects of each format.

mod avro;
mod parquet;

use std::io::{BufWriter, Write};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use sluicebox_harness::logs::{FIELDS, Shape};

const WRITE_SIZE: usize = 1 << 20;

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
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Plain => "log",
            Self::Gzip | Self::Short | Self::Long => "log.gz",
            Self::Zstd => "log.zst",
            Self::Csv => "csv.gz",
            Self::CloudTrail => "json.gz",
            Self::Xml => "xml.gz",
            Self::Avro => "avro",
            Self::Parquet => "parquet",
        }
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
    pub fn write(self, object: u32, count: u32, out: impl Write + Send) -> Result<()> {
        match self {
            Self::Avro => avro::write(object, count, out)?,
            Self::Parquet => parquet::write(object, count, out)?,
            Self::Plain => drop(self.write_text(object, count, out)?),
            Self::Zstd => drop(self.write_text(object, count, zstd::Encoder::new(out, 3)?)?.finish()?),
            _ => drop(self.write_text(object, count, GzEncoder::new(out, Compression::new(6)))?.finish()?),
        }
        Ok(())
    }

    pub fn to_vec(self, object: u32, count: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(object, count, &mut bytes).expect("write to memory");
        bytes
    }

    fn write_text<W: Write>(self, object: u32, count: u32, out: W) -> Result<W> {
        let header = FIELDS.join(",") + "\n";
        let (shape, [opening, between, closing]) = match self {
            Self::Csv => (Shape::CsvRow, [header.as_str(), "\n", "\n"]),
            Self::CloudTrail => (Shape::Line, [r#"{"Records":["#, ",", "]}"]),
            Self::Xml => (Shape::Xml, ["<?xml version=\"1.0\"?>\n<events>\n  ", "\n  ", "\n</events>\n"]),
            lines => (lines.delivered(), ["", "\n", "\n"]),
        };
        let (mut out, mut record) = (BufWriter::with_capacity(WRITE_SIZE, out), Vec::new());
        for number in 0..count {
            record.clear();
            record.extend_from_slice(if number == 0 { opening } else { between }.as_bytes());
            shape.write(object, number, &mut record);
            out.write_all(&record)?;
        }
        out.write_all(closing.as_bytes())?;
        Ok(out.into_inner().map_err(|failure| failure.into_error())?)
    }
}

/// Passes each of an event's values, as text, to `visit` with the index of its field.
fn for_each_value(object: u32, number: u32, mut visit: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
    let mut row = Vec::with_capacity(256);
    Shape::CsvRow.write(object, number, &mut row);
    let mut cells = str::from_utf8(&row)?.split(',').enumerate();
    cells.try_for_each(|(index, cell)| visit(index, cell.trim_matches('"')))
}
