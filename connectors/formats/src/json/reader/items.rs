//! Reading an array of records, and what surrounds it, item by item.

use sluicebox_record::{Cause, Rejection};

use super::{JsonReader, Role, State, Value};
use crate::json::cursor::Cursor;
use crate::json::recovery::covering;
use crate::json::source::{Hungry, LOOKAHEAD, SHORT_REACH};
use crate::json::target::Target;
use crate::json::token::{self, Problem, is_bare, is_space};
use crate::json::walk::{Next, Walk};

impl JsonReader {
    /// Goes back to the start of the value that was on trial.
    pub(super) fn start_walk(&mut self) {
        let start = self.source.start().position;
        self.source.rewind(start);
        self.source.line_start = start.offset - self.source.margin.min(start.offset);
        self.source.start_afresh(SHORT_REACH);
        (self.walk, self.state) = (Walk::default(), State::Walking);
    }

    /// Takes one piece of punctuation, or begins one value.
    #[inline]
    pub(super) fn walk(&mut self) -> Result<(), Hungry> {
        let byte = self.pass_whitespace()?;
        if self.walk.any_item {
            self.source.move_start();
        }
        let Some(byte) = byte else {
            self.recover(Problem::EndedEarly, None, true);
            return Ok(());
        };
        let path = if let Target::Items(array) = &self.target { &array.path[..] } else { &[] };
        match self.walk.next(byte, path) {
            Ok(Next::Punctuation) => self.source.advance(1),
            Ok(Next::Item) => {
                self.walk.item_indented = self.source.is_indented();
                self.source.set_reach(self.reach);
                self.begin(Role::Item, byte)?;
            }
            Ok(Next::Key) => self.begin(Role::Key, byte)?,
            Ok(Next::Other) => self.begin(Role::Other, byte)?,
            Ok(Next::End) => self.end_walk(),
            Err(expected) => self.recover(Problem::Malformed(expected), None, true),
        }
        Ok(())
    }

    #[inline]
    fn pass_whitespace(&mut self) -> Result<Option<u8>, Hungry> {
        let spaces = self.source.rest().iter().take_while(|&&byte| is_space(byte)).count();
        if spaces > 0 {
            self.source.advance_lines(spaces);
        }
        self.source.peek()
    }

    /// An item counts once a comma or the closing bracket follows it.
    #[inline]
    pub(super) fn conclude_item(&mut self, value: Value) -> Result<(), Hungry> {
        let rest = self.source.rest();
        let problem = match rest.iter().take(LOOKAHEAD).position(|&byte| !is_space(byte)) {
            Some(at) if matches!(rest[at], b',' | b']') => None,
            Some(at) => Some((at, Problem::Malformed(token::after_value(false)))),
            None if rest.len() >= LOOKAHEAD => None,
            None if !self.source.window.ended => return Err(Hungry),
            None => (!self.may_be_last(value)).then_some((rest.len(), Problem::EndedEarly)),
        };
        if let Some((spaces, problem)) = problem {
            self.source.advance_lines(spaces);
            self.recover(problem, Some(value), true);
            return Ok(());
        }
        self.emit(value);
        self.source.release_first_break();
        self.source.move_start();
        self.source.set_reach(SHORT_REACH);
        (self.walk.any_item, self.state) = (true, State::Walking);
        Ok(())
    }

    /// Whether an item that the input ends with is surely whole, and not a top-level value of its own.
    fn may_be_last(&self, value: Value) -> bool {
        let in_document = self.source.first_break().is_some_and(|mark| !mark.held);
        !is_bare(value.first) && (self.walk.item_indented || (in_document && value.first == b'{'))
    }

    pub(super) fn conclude_other(&mut self, value: Value) {
        if let (Role::Key, Target::Items(array)) = (value.role, &self.target) {
            let (source, start) = (&self.source, value.start.offset);
            let key = source.reaches(start).then(|| Cursor::new(source.window.from(start)).string().ok());
            self.walk.key(key.flatten(), &array.path, array.excused_by);
        }
        (self.walk.flaw, self.state) = (self.walk.flaw.or(value.flaw), State::Walking);
    }

    fn end_walk(&mut self) {
        self.source.advance(1);
        self.state = State::Between;
        let rejection = match (&self.target, self.walk.flaw) {
            (_, Some(flaw)) if self.walk.any_item => {
                return self.output.reject(flaw.rejection().at(self.source.start().position));
            }
            (_, Some(flaw)) => flaw.rejection(),
            _ if self.walk.found => return,
            (Target::Items(array), _) if !self.walk.excused => {
                Rejection::new(Cause::BadField, &array.missing)
            }
            _ => return self.output.skip(),
        };
        let (start, end) = (self.source.start(), self.source.at.offset);
        self.output.reject(covering(rejection, &mut self.source, start, end));
    }
}
