//! Text: its encodings, its lines, and the records that are picked from them.

mod lines;

pub(crate) use lines::Lines;
pub use lines::lines;

use crate::reader::{Limit, Records};

/// A text encoding, parsed from a label such as `windows-1252`.
#[derive(Clone, Copy, Debug)]
pub struct Encoding;

impl std::str::FromStr for Encoding {
    type Err = crate::InvalidSetting;

    fn from_str(_: &str) -> Result<Self, Self::Err> {
        todo!()
    }
}

/// A regular expression that a whole line has to match.
#[derive(Clone, Debug)]
pub struct LinePattern;

impl std::str::FromStr for LinePattern {
    type Err = crate::InvalidSetting;

    fn from_str(_: &str) -> Result<Self, Self::Err> {
        todo!()
    }
}

/// How records are picked out of text. What lies outside them is skipped.
#[derive(Clone, Debug)]
pub enum TextMode {
    /// Each line that matches.
    Regex(LinePattern),
    /// The lines from one marker line to another, markers included.
    StartEndLine {
        /// The first line, in any letter case.
        start: String,
        /// The last line, in any letter case. It may be empty.
        end: String,
        /// Whether white space is taken off the record's ends.
        trim: bool,
        /// Whether the end of the object may stand for the last marker.
        last_end_missing: bool,
    },
    /// The text from one tag to another, tags included. Neither is empty.
    StartEndTag {
        /// What a record starts with.
        start: String,
        /// What it ends with.
        end: String,
    },
}

/// A log that AWS writes as lines of fields.
#[derive(Clone, Copy, Debug)]
pub enum LogFormat {
    /// Application Load Balancer access logs.
    Alb,
    /// VPC flow logs.
    VpcFlow,
    /// CloudFront standard logs.
    CloudFront,
    /// S3 server access logs.
    S3Access,
}

pub(crate) fn decoded(reader: Records, _: Option<Encoding>, _head: &[u8]) -> Records {
    reader
}

pub(crate) fn mode_reader(_: &TextMode, _: Limit) -> Records {
    todo!()
}

pub(crate) fn log_reader(_: LogFormat, _: Limit) -> Records {
    todo!()
}
