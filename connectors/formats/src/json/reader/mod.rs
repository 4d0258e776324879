//! Cuts a stream of JSON into records.
//!
//! A value is held until the byte after it shows that it stands alone, so that the start of a bad line
//! is never taken for a record. An array of records is walked, and only one item is held at a time.

mod items;
mod values;

use sluicebox_record::{Decoded, Position, Rejection};

use super::output::Output;
use super::recovery::{Damage, Fault, Recovered, Recovery, Trial};
use super::scanner::{Scanned, Scanner};
use super::source::{Hungry, LOOKAHEAD, SHORT_REACH, Source};
use super::target::Target;
use super::token::{self, Problem, is_bare};
use super::walk::Walk;
use crate::reader::{Input, Limit, Reader, Step};

/// A value may be this many times the size of its record, for the sake of its indentation.
const INDENTED_SIZE: usize = 4;
/// An object's first value is tried out only briefly, as it is most often the only one.
const FIRST_TRIAL: usize = 1 << 10;
/// After damage, at most this many times the input so far and this much more is read again.
const REREADS: (u64, u64) = (16, 4 << 20);

/// What a value is read for.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Record,
    /// To see whether an array, or what holds it, is a bad line, before any of its items goes out.
    Trial(Trial),
    Item,
    Key,
    Other,
}

#[derive(Clone, Copy)]
struct Value {
    role: Role,
    start: Position,
    first: u8,
    flaw: Option<Fault>,
}

enum State {
    Between,
    Walking,
    Scanning(Value),
    /// The value has ended, and what follows it is not known yet.
    Scanned(Value),
    Recovering(Recovery),
}

pub(super) struct JsonReader {
    target: Target,
    limit: Limit,
    /// How much of a value is held.
    reach: usize,
    /// Whether values go out as they are, with line breaks and any bytes in their strings.
    verbatim: bool,
    source: Source,
    output: Output,
    state: State,
    scanner: Scanner,
    walk: Walk,
    line_is_blank: bool,
    any_value: bool,
    /// Up to this offset, the line is known to hold nothing but values.
    only_values_until: u64,
    reread: u64,
}

impl Reader for JsonReader {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        let mut extended = false;
        loop {
            if let Some(element) = self.output.pop() {
                return Ok(Step::Emit(element));
            }
            if self.advance().is_ok() {
                continue;
            }
            self.output.flush();
            if self.output.is_ready() {
                continue;
            }
            if self.source.window.ended {
                return Ok(Step::NeedInput);
            }
            let more_at_hand = !input.bytes.is_empty() || self.source.window.has_more();
            if std::mem::replace(&mut extended, true) && more_at_hand {
                return Ok(Step::Yield);
            }
            let value = match self.state {
                State::Scanning(value) | State::Scanned(value) => Some(value.start),
                _ => None,
            };
            if let Err(step) = self.source.extend(input, value) {
                return Ok(step);
            }
        }
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        Ok(Err(rejection.at(self.source.start().position)))
    }
}

impl JsonReader {
    pub(super) fn new(target: Target, limit: Limit) -> Self {
        let reach = limit.bytes().saturating_mul(INDENTED_SIZE).min(limit.of_memory().bytes());
        Self {
            target,
            limit,
            reach: reach.max(SHORT_REACH),
            verbatim: false,
            source: Source::new(),
            output: Output::default(),
            state: State::Between,
            scanner: Scanner::default(),
            walk: Walk::default(),
            line_is_blank: true,
            any_value: false,
            only_values_until: 0,
            reread: 0,
        }
    }

    /// Gives top-level values for another reader to take apart.
    pub(super) fn verbatim(limit: Limit) -> Self {
        Self { verbatim: true, ..Self::new(Target::Values, limit) }
    }

    /// Reads until something is ready to go out.
    fn advance(&mut self) -> Result<(), Hungry> {
        while !self.output.is_ready() {
            match &mut self.state {
                State::Between => self.between()?,
                State::Walking => self.walk()?,
                &mut State::Scanning(value) => self.scan(value)?,
                &mut State::Scanned(value) => self.conclude(value)?,
                State::Recovering(recovery) => match recovery.run(&mut self.source)? {
                    Recovered::Document => self.start_walk(),
                    Recovered::Rejected(rejection) => {
                        self.output.reject(*rejection);
                        self.state = State::Between;
                    }
                },
            }
        }
        Ok(())
    }

    /// How much of the bytes at hand `value` may look at, and whether that is all it ever may.
    #[inline]
    fn allowance(&self, value: &Value) -> (&[u8], bool) {
        let (rest, Role::Trial(trial)) = (self.source.rest(), value.role) else {
            return (self.source.rest(), false);
        };
        let most = if trial == Trial::FirstValue { FIRST_TRIAL } else { LOOKAHEAD };
        let left = most - (self.source.at.offset - value.start.offset) as usize;
        (&rest[..rest.len().min(left)], rest.len() >= left)
    }

    /// Most values are valid and all at hand, and need no scanner.
    #[inline]
    fn begin(&mut self, role: Role, first: u8) -> Result<(), Hungry> {
        let value = Value { role, start: self.source.at, first, flaw: None };
        let (bytes, _) = self.allowance(&value);
        match token::value_end(bytes, 0, 0) {
            Ok((end, true)) => self.source.advance_lines(end),
            Ok((end, false)) if !is_bare(first) || bytes.get(end).is_some_and(|&next| !is_bare(next)) => {
                self.source.advance(end);
            }
            _ => {
                (self.scanner, self.state) = (Scanner::default(), State::Scanning(value));
                return Ok(());
            }
        }
        self.conclude(value).inspect_err(|_| self.state = State::Scanned(value))
    }

    fn scan(&mut self, mut value: Value) -> Result<(), Hungry> {
        let mut scanner = std::mem::take(&mut self.scanner);
        let (bytes, is_all) = self.allowance(&value);
        let (length, mut outcome) = scanner.scan(bytes);
        if matches!(outcome, Scanned::Unfinished) && !is_all && self.source.window.ended {
            outcome = scanner.finish();
        }
        self.source.advance_lines(length);
        let offset = |within: usize| value.start.offset + within as u64;
        value.flaw = scanner.flaw.map(|flaw| Fault { problem: flaw.problem, offset: offset(flaw.offset) });
        self.scanner = scanner;
        match outcome {
            Scanned::Unfinished if is_all => self.start_walk(),
            Scanned::Unfinished => return Err(Hungry),
            Scanned::Finished => self.state = State::Scanned(value),
            Scanned::Broken(problem) => {
                let open = value.role != Role::Record || matches!(value.first, b'{' | b'[');
                self.recover(problem, Some(value), open);
            }
        }
        Ok(())
    }

    #[inline]
    fn conclude(&mut self, value: Value) -> Result<(), Hungry> {
        match value.role {
            Role::Record | Role::Trial(_) => self.conclude_top_level(value),
            Role::Item => self.conclude_item(value),
            Role::Key | Role::Other => {
                self.conclude_other(value);
                Ok(())
            }
        }
    }

    /// The grammar cannot go on from here. `open` tells whether an object or array is unfinished.
    #[cold]
    fn recover(&mut self, problem: Problem, value: Option<Value>, open: bool) {
        let offset = self.source.at.offset;
        let first_break = self.source.first_break().map(|mark| mark.position.offset);
        let behind = first_break.map_or(0, |at| offset - at.max(self.source.start().position.offset));
        let may_rewind = self.reread + behind <= offset * REREADS.0 + REREADS.1;
        self.reread += if may_rewind { behind } else { 0 };
        let (trial, indented) = match value.map(|value| value.role) {
            Some(Role::Trial(trial)) => (Some(trial), false),
            Some(Role::Record) => (None, false),
            _ => (None, self.walk.item_indented),
        };
        let fault = value.and_then(|value| value.flaw).unwrap_or(Fault { problem, offset });
        let damage = Damage { fault, open, indented, trial, may_rewind };
        self.state = State::Recovering(Recovery::new(damage, &self.source));
    }
}
