//! Text: its encodings, its lines, and the records that are picked from them.

mod by_line;
mod encoding;
mod lines;
mod logs;
mod markers;
mod members;
mod pattern;
mod skip;
mod tags;

pub use encoding::Encoding;
pub(crate) use encoding::{UTF8_BOM, decoded, invalid_utf8, is_utf8, refuse_unmarked_utf16, unmarked_utf16};
pub(crate) use lines::Lines;
pub use lines::lines;
pub(crate) use logs::reader as log_reader;
pub(crate) use members::{Snippet, unique_names};
use memchr::memchr_iter;
pub use pattern::LinePattern;
pub(crate) use skip::Skipping;

use crate::reader::{Limit, Records};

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

pub(crate) fn mode_reader(mode: &TextMode, limit: Limit) -> Records {
    match mode {
        TextMode::Regex(pattern) => by_line::reader(pattern.clone(), limit),
        TextMode::StartEndLine { start, end, trim, last_end_missing } => {
            by_line::reader(markers::Markers::new(start, end, *trim, *last_end_missing, limit), limit)
        }
        TextMode::StartEndTag { start, end } => tags::reader(start, end, limit),
    }
}

/// How many lines end in `bytes`, in LF, CRLF or a lone CR.
pub(crate) fn count_line_ends(bytes: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}
