//! JSON: reading streams of it, walking one value, and writing it.

mod brackets;
mod cloudwatch;
pub(crate) mod compact_object;
pub(crate) mod cursor;
mod layout;
mod output;
mod parts;
pub(crate) mod path;
mod reader;
mod recovery;
mod scanner;
mod source;
mod target;
mod token;
mod walk;
mod window;
pub(crate) mod write;

use cloudwatch::CloudWatchLogs;
pub(crate) use output::compact;
pub use parts::{JsonPart, NotAnObject, each_member};
use path::Segment;
use reader::JsonReader;
pub use target::JsonPath;
use target::{Array, Target};
pub(crate) use token::integer;

use crate::reader::{Limit, Records};

pub(crate) fn reader(path: Option<JsonPath>, limit: Limit) -> Records {
    Box::new(JsonReader::new(path.map_or(Target::ValuesOrItems, |path| path.0), limit))
}

pub(crate) fn cloudtrail(limit: Limit) -> Records {
    let missing = "a JSON value is no CloudTrail file with an array at `Records`; \
                   set `format` to \"json\" to read other JSON";
    let array = Array {
        path: vec![Segment::Name("Records".into())],
        missing: missing.into(),
        excused_by: &["digestStartTime", "digestEndTime", "digestS3Bucket", "digestS3Object"],
    };
    Box::new(JsonReader::new(Target::Items(array), limit))
}

pub(crate) fn cloudwatch_logs(limit: Limit) -> Records {
    Box::new(CloudWatchLogs::new(limit))
}

/// `text` less the whitespace around it, if it is one value that may be a member of an object.
#[inline]
pub(crate) fn member_value(text: &[u8]) -> Option<&[u8]> {
    let start = text.iter().position(|&byte| !token::is_space(byte))?;
    let (end, _) = token::value_end(text, start, 1).ok()?;
    text[end..].iter().all(|&byte| token::is_space(byte)).then(|| &text[start..end])
}

#[cfg(test)]
mod tests;
