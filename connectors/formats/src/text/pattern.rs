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
pub struct LinePattern(Arc<Matcher>);

#[derive(Debug)]
struct Matcher {
    whole: Regex,
    /// What stands before, between and after each `.*`. A search for one can jump to a literal and stop
    /// after it, or start from the line's end, where `whole` steps through every byte.
    pieces: Option<Vec<Regex>>,
}

impl std::str::FromStr for LinePattern {
    type Err = InvalidSetting;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        // On its own first, so that an error shows what was written, and `a)(b` is one.
        let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")));
        let whole = whole.map_err(|error| InvalidSetting(error.to_string()))?;
        Ok(Self(Arc::new(Matcher { whole, pieces: pieces(pattern) })))
    }
}

fn parse(pattern: &str) -> Option<Hir> {
    ParserBuilder::new().utf8(false).build().parse(pattern).ok()
}

fn pieces(pattern: &str) -> Option<Vec<Regex>> {
    let HirKind::Concat(parts) = without_groups(&parse(pattern)?).into_kind() else { return None };
    let [start, end] = [Look::Start, Look::End].map(Hir::look);
    let mut pieces = vec![vec![start.clone()]];
    for part in parts {
        let gap = gap_length(&part);
        match gap {
            Some(least) => pieces.last_mut()?.extend((0..least).map(|_| Hir::dot(Dot::AnyCharExceptLF))),
            None => pieces.last_mut()?.push(part),
        }
        pieces.extend(gap.map(|_| Vec::new()));
    }
    pieces.get_mut(1..)?.last_mut()?.push(end.clone());
    // An anchor beside a gap holds in every line.
    pieces.pop_if(|last| last.iter().all(|part| *part == end));
    let open_start = pieces[0].iter().all(|part| *part == start);
    pieces.into_iter().skip(open_start.into()).map(|parts| compile(&Hir::concat(parts))).collect()
}

fn without_groups(tree: &Hir) -> Hir {
    match tree.kind() {
        HirKind::Capture(group) => without_groups(&group.sub),
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(without_groups(&repetition.sub))),
        HirKind::Concat(parts) => Hir::concat(parts.iter().map(without_groups).collect()),
        HirKind::Alternation(parts) => Hir::alternation(parts.iter().map(without_groups).collect()),
        _ => tree.clone(),
    }
}

/// The fewest characters that it takes, if it is `.*` or `.+`.
fn gap_length(part: &Hir) -> Option<u32> {
    match part.kind() {
        HirKind::Repetition(Repetition { min: least @ (0 | 1), max: None, sub, .. }) => {
            (**sub == Hir::dot(Dot::AnyCharExceptLF)).then_some(*least)
        }
        _ => None,
    }
}

fn compile(piece: &Hir) -> Option<Regex> {
    // A match of nothing, or of raw bytes, could lie inside a character.
    let takes_a_character = piece.properties().minimum_len() > Some(0) && piece.properties().is_utf8();
    // Not every tree is printed faithfully: `(?:a+)?` comes out as `a+?`.
    let text = piece.to_string();
    (takes_a_character && parse(&text)? == *piece).then(|| Regex::new(&text).ok())?
}

impl Matcher {
    fn matches(&self, line: &[u8]) -> bool {
        let Some(pieces) = &self.pieces else { return self.whole.is_match(line) };
        let mut at = 0;
        for piece in pieces {
            match piece.shortest_match_at(line, at) {
                Some(end) => at = end,
                // The library does not promise that the pieces before it ended as early as they could.
                None => return at > 0 && piece.is_match(line) && self.whole.is_match(line),
            }
        }
        true
    }
}

impl LinePattern {
    /// A dot matches no byte that is not UTF-8, which would silently drop a line for one accent.
    fn matches(&self, line: &[u8]) -> bool {
        self.0.matches(line)
            || (simdutf8::basic::from_utf8(line).is_err()
                && self.0.matches(String::from_utf8_lossy(line).as_bytes()))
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
