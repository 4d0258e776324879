//! Top-level values, and the checks that every record goes through.

use sluicebox_record::{Cause, Rejection};

use super::{JsonReader, Role, State, Value};
use crate::json::layout::Lines;
use crate::json::output::compact_length;
use crate::json::recovery::{Trial, covering, invalid_encoding};
use crate::json::source::{Hungry, LOOKAHEAD, Mark, SHORT_REACH};
use crate::json::target::Target;
use crate::json::token::Problem;

const BOM: &[u8] = b"\xEF\xBB\xBF";

impl JsonReader {
    /// Moves to the next top-level value and begins it.
    #[inline]
    pub(super) fn between(&mut self) -> Result<(), Hungry> {
        loop {
            self.source.start_afresh(self.reach);
            let rest = self.source.rest();
            match *rest.first().ok_or(Hungry)? {
                b'\n' => {
                    if std::mem::replace(&mut self.line_is_blank, true) {
                        self.output.skip();
                    }
                    self.source.next_line();
                }
                b' ' | b'\t' | b'\r' => self.source.advance(1),
                // Files that were joined bring theirs along.
                0xEF if rest.starts_with(BOM) => {
                    self.source.advance(BOM.len());
                    self.source.line_start = self.source.at.offset;
                }
                0xEF if BOM.starts_with(rest) && !self.source.window.ended => return Err(Hungry),
                first => return self.begin_top_level(first),
            }
        }
    }

    #[inline]
    fn begin_top_level(&mut self, first: u8) -> Result<(), Hungry> {
        if std::mem::take(&mut self.line_is_blank) {
            self.source.margin = self.source.at.offset - self.source.line_start;
        }
        let later = std::mem::replace(&mut self.any_value, true);
        let is_split = match &self.target {
            Target::Values => false,
            Target::ValuesOrItems => first == b'[',
            Target::Items(array) => first == b'[' || (first == b'{' && !array.path.is_empty()),
        };
        if !is_split {
            return self.begin(Role::Record, first);
        }
        self.source.set_reach(SHORT_REACH);
        self.begin(Role::Trial(if later { Trial::LaterValue } else { Trial::FirstValue }), first)
    }

    #[inline]
    pub(super) fn conclude_top_level(&mut self, value: Value) -> Result<(), Hungry> {
        if self.source.rest().first() != Some(&b'\n') && !self.stands_alone(value)? {
            let spans_lines = self.source.at.line > value.start.line;
            self.recover(Problem::Malformed("nothing after the value"), Some(value), spans_lines);
            return Ok(());
        }
        self.state = State::Between;
        match &self.target {
            _ if value.role != Role::Record => self.start_walk(),
            Target::Items(array) if value.flaw.is_none() => {
                self.reject_value(Rejection::new(Cause::BadField, &array.missing), value);
            }
            _ => self.emit(value),
        }
        Ok(())
    }

    /// Whether the value is more than the start of some text, such as `200 OK` or `[1] started`.
    fn stands_alone(&mut self, value: Value) -> Result<bool, Hungry> {
        let (rest, offset) = (self.source.rest(), self.source.at.offset);
        match rest.iter().take(LOOKAHEAD).find(|byte| !matches!(byte, b' ' | b'\t' | b'\r')) {
            Some(b'\n') => return Ok(true),
            Some(b'{' | b'[') if self.is_unlike_text(value) => return Ok(true),
            _ if offset < self.only_values_until => return Ok(true),
            _ => {}
        }
        let line = Lines::ahead(&self.source).next()?;
        let only_values = line.text.is_empty() || (value.flaw.is_none() && line.has_only_values());
        if only_values {
            self.only_values_until = offset + line.indent + line.text.len() as u64;
        }
        Ok(only_values)
    }

    /// Lines of logs often start with square brackets, but not with braces.
    fn is_unlike_text(&self, value: Value) -> bool {
        let start = value.start.offset;
        let is_label = || self.source.reaches(start) && !self.source.window.from(start).starts_with(b"[{");
        value.first == b'{' || (value.first == b'[' && !is_label())
    }

    /// Sends out the value that has just ended, as a record or a rejection.
    #[inline]
    pub(super) fn emit(&mut self, value: Value) {
        let Value { start, flaw, .. } = value;
        let end = self.source.at.offset;
        if let Some(flaw) = flaw {
            return self.reject_value(flaw.rejection(), value);
        }
        if !self.source.reaches(start.offset) {
            return self.reject_size(value, end - start.offset);
        }
        let bytes = self.source.window.get(&(start.offset..end));
        let to_compact = self.source.at.line > start.line && !self.verbatim;
        if bytes.len() > self.limit.bytes() {
            let size = if to_compact { compact_length(bytes) } else { bytes.len() };
            if size > self.limit.bytes() {
                return self.reject_size(value, size as u64);
            }
        }
        if !self.verbatim && simdutf8::basic::from_utf8(bytes).is_err() {
            self.reject_value(invalid_encoding(), value);
        } else if to_compact {
            self.output.rewritten(&mut self.source.window, start, end);
        } else {
            self.output.record(&mut self.source.window, start, end);
        }
    }

    #[cold]
    fn reject_size(&mut self, value: Value, size: u64) {
        self.output.reject(self.limit.exceeded("a JSON value", size).at(value.start));
    }

    #[cold]
    fn reject_value(&mut self, rejection: Rejection, value: Value) {
        let start = Mark { position: value.start, held: self.source.reaches(value.start.offset) };
        let end = self.source.at.offset;
        self.output.reject(covering(rejection, &mut self.source, start, end));
    }
}
