//! The lines that match a regular expression.

use std::sync::Arc;

use regex::bytes::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Dot, Hir, HirKind, Look, Repetition};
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
        let whole = whole.map_err(|error| InvalidSetting(error.to_string()))?;
        Ok(Self(with_open_ends(pattern).unwrap_or(whole).into()))
    }
}

/// Leaves out a `.*` at either end, with its anchor. The search can then jump to a literal and stop
/// after it, instead of stepping through every byte of the line.
fn with_open_ends(pattern: &str) -> Option<Regex> {
    let parse = |text: &str| ParserBuilder::new().utf8(false).build().parse(text).ok();
    let HirKind::Concat(mut parts) = parse(pattern)?.into_kind() else { return None };
    let is_anything = |part: &Hir| match part.kind() {
        HirKind::Repetition(Repetition { min: 0, max: None, sub, .. }) => {
            **sub == Hir::dot(Dot::AnyCharExceptLF)
        }
        _ => false,
    };
    let (open_start, open_end) = (is_anything(parts.first()?), is_anything(parts.last()?));
    if !open_start && !open_end {
        return None;
    }
    parts.truncate(parts.len() - usize::from(open_end));
    parts.drain(..usize::from(open_start));
    let anchor = |is_open: bool, look| (!is_open).then(|| Hir::look(look));
    let parts = anchor(open_start, Look::Start).into_iter().chain(parts).chain(anchor(open_end, Look::End));
    let tree = Hir::concat(parts.collect());
    // A match of nothing, or of raw bytes, could lie inside a character.
    let takes_a_character = tree.properties().minimum_len() > Some(0) && tree.properties().is_utf8();
    // Not every tree is printed faithfully: `(?:a+)?` comes out as `a+?`.
    let text = tree.to_string();
    (takes_a_character && parse(&text)? == tree).then(|| Regex::new(&text).ok())?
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
