//! The lines that match a regular expression.

use std::sync::Arc;

use regex::bytes::Regex;
use sluicebox_record::Position;

use super::by_line::LineFormat;
use crate::InvalidSetting;
use crate::reader::Output;

/// A regular expression that a whole line has to match.
#[derive(Clone, Debug)]
pub struct LinePattern(Arc<Regex>);

impl std::str::FromStr for LinePattern {
    type Err = InvalidSetting;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        // On its own first, so that an error shows what was written, and `a)(b` is one.
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")));
        whole.map(|regex| Self(regex.into())).map_err(|error| InvalidSetting(error.to_string()))
    }
}

impl LinePattern {
    /// A dot matches no byte that is not UTF-8, which would silently drop a line for one accent.
    fn matches(&self, line: &[u8]) -> bool {
        self.0.is_match(line)
            || (simdutf8::basic::from_utf8(line).is_err()
                && self.0.is_match(String::from_utf8_lossy(line).as_bytes()))
    }
}

impl LineFormat for LinePattern {
    fn room(&self, line: &[u8]) -> usize {
        line.len()
    }

    fn read(&mut self, line: &[u8], position: Position, output: &mut Output) {
        if line.is_empty() || !self.matches(line) {
            return output.batch.skip();
        }
        output.batch.output().extend_from_slice(line);
        output.batch.commit(position);
    }
}
