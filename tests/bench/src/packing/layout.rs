//! How events lie in an object before it is compressed.

use std::io::{BufWriter, Write};
use std::ops::Range;

use anyhow::Result;
use sluicebox_harness::logs::{FIELDS, Shape};

use super::codec::Out;
use super::{avro, aws_logs, parquet};

const WRITE_SIZE: usize = 1 << 20;
const EVENTS_IN_A_CLOUDWATCH_MESSAGE: u32 = 500;
const CLOUDWATCH_OPENING: &str = r#"{"messageType":"DATA_MESSAGE","owner":"111122223333","logGroup":"shop","logStream":"web-1","subscriptionFilters":["all"],"logEvents":["#;

/// The events of one object.
pub struct Events {
    pub object: u32,
    pub numbers: Range<u32>,
    /// That of each JSON record. Tables, logs and XML have shapes of their own.
    pub shape: Shape,
    /// Whether some records are [cut short](Self::is_cut).
    pub damaged: bool,
}

impl Events {
    pub fn is_cut(number: u32) -> bool {
        number % 10 == 9
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Lines,
    /// Lines that are picked by a pattern.
    Regex,
    /// Lines that are checked as JSON.
    JsonLines,
    JsonArray,
    CloudTrail,
    CloudWatch,
    Csv,
    Tsv,
    Utf16Csv,
    Xml,
    /// Between the lines `BEGIN` and `END`.
    Markers,
    /// Each before a record separator.
    Delimited,
    LengthPrefixed,
    /// One line, which is the whole object.
    Bytes,
    Alb,
    VpcFlow,
    CloudFront,
    S3Access,
    Avro,
    Parquet,
}

impl Layout {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::JsonLines => "jsonl",
            Self::JsonArray | Self::CloudTrail | Self::CloudWatch => "json",
            Self::Csv | Self::Utf16Csv => "csv",
            Self::Tsv => "tsv",
            Self::Xml => "xml",
            Self::Avro => "avro",
            Self::Parquet => "parquet",
            _ => "log",
        }
    }

    /// The source's options for it, where its name and first bytes do not tell.
    pub fn options(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Regex => &[("regex", r#"\{"id":"\d+-\d+",.*\}"#)],
            Self::CloudTrail => &[("format", "cloudtrail")],
            Self::CloudWatch => &[("format", "cloudwatch-logs")],
            Self::Xml => &[("start_tag", "<event>"), ("end_tag", "</event>")],
            Self::Markers => &[("start_line", "BEGIN"), ("end_line", "END")],
            Self::Delimited => &[("format", "delimited"), ("delimiter", r"\x1e")],
            Self::LengthPrefixed => &[("format", "length-prefixed")],
            Self::Bytes => &[("format", "bytes")],
            Self::Alb => &[("format", "alb")],
            Self::VpcFlow => &[("format", "vpc-flow")],
            Self::CloudFront => &[("format", "cloudfront")],
            Self::S3Access => &[("format", "s3-access")],
            _ => &[],
        }
    }

    /// What is read of an event that was written in `shape`, if there is a shape for that.
    pub fn delivered(self, shape: Shape) -> Option<Shape> {
        match self {
            Self::Csv | Self::Tsv | Self::Utf16Csv => Some(Shape::Strings),
            Self::Xml => Some(Shape::Xml),
            Self::CloudWatch | Self::Markers | Self::Bytes => None,
            Self::Alb | Self::VpcFlow | Self::CloudFront | Self::S3Access => None,
            _ => Some(shape),
        }
    }

    pub fn write(self, events: &Events, out: Out) -> Result<()> {
        match self {
            Self::Avro => avro::write(events.object, events.numbers.clone(), out),
            Self::Parquet => parquet::write(events.object, events.numbers.clone(), out),
            _ => self.write_text(events, out),
        }
    }

    fn write_text(self, events: &Events, out: Out) -> Result<()> {
        let header = FIELDS.join(",") + "\n";
        let [opening, between, closing] = match self {
            Self::Csv | Self::Tsv | Self::Utf16Csv => [header.as_str(), "\n", "\n"],
            Self::JsonArray => ["[", ",", "]"],
            Self::CloudTrail => [r#"{"Records":["#, ",", "]}"],
            Self::CloudWatch => [CLOUDWATCH_OPENING, ",", "]}"],
            Self::Xml => ["<?xml version=\"1.0\"?>\n<events>\n  ", "\n  ", "\n</events>\n"],
            Self::Markers => ["BEGIN\n", "\nEND\nBEGIN\n", "\nEND\n"],
            Self::Delimited => ["", "\x1e", "\x1e"],
            Self::LengthPrefixed => ["", "", ""],
            _ => ["", "\n", "\n"],
        };
        let (mut out, mut text) = (BufWriter::with_capacity(WRITE_SIZE, out), Vec::new());
        if self == Self::Utf16Csv {
            out.write_all(b"\xFF\xFE")?;
        }
        for number in events.numbers.clone() {
            text.clear();
            let starts_a_message = self == Self::CloudWatch && number % EVENTS_IN_A_CLOUDWATCH_MESSAGE == 0;
            match number == events.numbers.start {
                true => text.extend_from_slice(opening.as_bytes()),
                false if starts_a_message => text.extend([closing, opening].concat().bytes()),
                false => text.extend_from_slice(between.as_bytes()),
            }
            self.write_event(events, number, &mut text)?;
            if number + 1 == events.numbers.end {
                text.extend_from_slice(closing.as_bytes());
            }
            match self {
                Self::Tsv => text.iter_mut().filter(|byte| **byte == b',').for_each(|byte| *byte = b'\t'),
                Self::Utf16Csv => text = text.iter().flat_map(|byte| [*byte, 0]).collect(),
                _ => {}
            }
            out.write_all(&text)?;
        }
        out.into_inner().map_err(|failure| failure.into_error())?;
        Ok(())
    }

    fn write_event(self, events: &Events, number: u32, out: &mut Vec<u8>) -> Result<()> {
        let (object, start) = (events.object, out.len());
        match self {
            Self::Csv | Self::Tsv | Self::Utf16Csv => Shape::CsvRow.write(object, number, out),
            Self::Xml => Shape::Xml.write(object, number, out),
            Self::Alb | Self::VpcFlow | Self::CloudFront | Self::S3Access | Self::CloudWatch => {
                aws_logs::write(self, object, number, out)?
            }
            _ => events.shape.write(object, number, out),
        }
        let length = out.len() - start;
        if self == Self::LengthPrefixed {
            out.splice(start..start, (length as u32).to_be_bytes());
        }
        if events.damaged && Events::is_cut(number) {
            out.truncate(start + length / 2);
        }
        Ok(())
    }
}
