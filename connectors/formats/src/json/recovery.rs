//! After damage: how much of the input goes into the rejection, and where reading goes on.

use memchr::memchr;
use sluicebox_record::{Cause, Position, Rejection};

use super::layout::{self, Lines, Passed};
use super::source::{Hungry, Mark, Source};
use super::token::Problem;

/// Something wrong, at an offset in the object.
#[derive(Clone, Copy)]
pub(super) struct Fault {
    pub(super) problem: Problem,
    pub(super) offset: u64,
}

impl Fault {
    pub(super) fn rejection(self) -> Rejection {
        let Self { problem, offset } = self;
        match problem {
            Problem::EndedEarly => Rejection::new(Cause::Malformed, "a JSON value is cut short"),
            Problem::TooDeep => Rejection::new(Cause::TooDeep, format!("a JSON value is refused: {problem}")),
            Problem::Malformed(_) => {
                let fix = "mend it, or set `format` to \"lines\" to pass text on unchecked";
                Rejection::new(Cause::Malformed, format!("invalid JSON: {problem} at byte {offset}; {fix}"))
            }
        }
    }
}

pub(super) fn invalid_encoding() -> Rejection {
    let message = "a JSON value is not valid in its encoding; set `encoding` to the one it was written in";
    Rejection::new(Cause::InvalidEncoding, message)
}

/// Gives `rejection` the input from `start` to `end`: its size, and its bytes if they are held.
pub(super) fn covering(rejection: Rejection, source: &mut Source, start: Mark, end: u64) -> Rejection {
    let (range, rejection) = (start.position.offset..end, rejection.at(start.position));
    match start.held {
        _ if range.is_empty() => rejection,
        true => rejection.with_data(source.window.take(&range).into_boxed_slice().into()),
        false => Rejection { size: Some(range.end - range.start), ..rejection },
    }
}

/// What was going on when the damage showed.
#[derive(Clone, Copy)]
pub(super) struct Damage {
    pub(super) fault: Fault,
    /// Whether an object or array was open.
    pub(super) open: bool,
    /// Whether the item at the source's start is indented.
    pub(super) indented: bool,
    /// Set if the value was only being tried out, and can still be read item by item.
    pub(super) trial: Option<Trial>,
    pub(super) may_rewind: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trial {
    FirstValue,
    LaterValue,
}

#[derive(Clone, Copy)]
enum Phase {
    Begin,
    FirstLine,
    AtFirstBreak,
    LineStart,
    RestOfLine,
}

pub(super) enum Recovered {
    Rejected(Box<Rejection>),
    /// The value on trial is a document, whose items before the damage are good.
    Document,
}

pub(super) struct Recovery {
    damage: Damage,
    /// Where the grammar gave up.
    stop: Position,
    phase: Phase,
    passed: Passed,
}

impl Recovery {
    pub(super) fn new(damage: Damage, source: &Source) -> Self {
        Self { damage, stop: source.at, phase: Phase::Begin, passed: Passed::default() }
    }

    pub(super) fn run(&mut self, source: &mut Source) -> Result<Recovered, Hungry> {
        let on_trial = self.damage.trial.is_some();
        loop {
            self.phase = match self.phase {
                Phase::Begin => match source.first_break() {
                    None if on_trial && Lines::ahead(source).next()?.cut => return Ok(Recovered::Document),
                    None => Phase::FirstLine,
                    Some(Mark { held: true, position }) if self.damage.may_rewind => {
                        source.rewind(position);
                        Phase::AtFirstBreak
                    }
                    Some(_) if on_trial => return Ok(Recovered::Document),
                    Some(first_break) => self.enter_document(source, first_break.position),
                },
                Phase::FirstLine => self.pass_line(source).map(|()| Phase::AtFirstBreak)?,
                Phase::AtFirstBreak if !self.is_document(source)? => return Ok(self.reject(source, false)),
                Phase::AtFirstBreak if on_trial => return Ok(Recovered::Document),
                Phase::AtFirstBreak => self.enter_document(source, source.at),
                Phase::RestOfLine => {
                    self.pass_line(source)?;
                    if source.peek()?.is_none() {
                        return Ok(self.reject(source, true));
                    }
                    source.next_line();
                    Phase::LineStart
                }
                Phase::LineStart => match self.passed.find_start(source)? {
                    Some(start) => {
                        source.advance(start);
                        return Ok(self.reject(source, true));
                    }
                    None => Phase::RestOfLine,
                },
            };
        }
    }

    /// Moves to the next line break, or the end.
    fn pass_line(&mut self, source: &mut Source) -> Result<(), Hungry> {
        let rest = source.rest();
        let line = &rest[..memchr(b'\n', rest).unwrap_or(rest.len())];
        self.passed.last = line.trim_ascii_end().last().copied().or(self.passed.last);
        source.advance(line.len());
        source.peek().map(drop)
    }

    fn is_document(&self, source: &Source) -> Result<bool, Hungry> {
        if !self.damage.open && !matches!(self.passed.last, Some(b'{' | b'[')) {
            return Ok(false);
        }
        if Lines::ahead(source).next_filled()?.is_none() {
            return Ok(self.damage.trial == Some(Trial::FirstValue));
        }
        let blanks = source.rest().len() - source.rest().trim_ascii_start().len();
        layout::continues(source, self.stop.offset > source.at.offset + blanks as u64)
    }

    /// Goes to the earliest place from which the next top-level value can be looked for.
    fn enter_document(&mut self, source: &mut Source, first_break: Position) -> Phase {
        let start = source.start();
        if start.position.offset <= first_break.offset && source.at == first_break {
            self.passed = Passed::default();
            return Phase::RestOfLine;
        }
        self.passed = Passed::within(self.damage.indented);
        if start.position.offset > first_break.offset && start.held && self.damage.may_rewind {
            source.rewind(start.position);
            return Phase::RestOfLine;
        }
        source.rewind(self.stop);
        if self.stop.offset == source.line_start { Phase::LineStart } else { Phase::RestOfLine }
    }

    fn reject(&self, source: &mut Source, is_document: bool) -> Recovered {
        let (mut start, mut end, mut fault) = (source.start(), source.at.offset, self.damage.fault);
        if start.position.offset > end {
            start = Mark { position: source.at, held: true };
        }
        let mut undecodable = false;
        if start.held {
            let bytes = source.window.get(&(start.position.offset..end));
            let line = bytes.strip_suffix(b"\r").unwrap_or(bytes);
            end =
                start.position.offset + if is_document { bytes.trim_ascii_end() } else { line }.len() as u64;
            undecodable = str::from_utf8(bytes).is_err_and(|error| {
                error.error_len().is_some()
                    && start.position.offset + error.valid_up_to() as u64 <= fault.offset
            });
        }
        if fault.offset >= end {
            fault.problem = Problem::EndedEarly;
        }
        let mut rejection = if undecodable { invalid_encoding() } else { fault.rejection() };
        if is_document && fault.problem != Problem::EndedEarly {
            rejection.message += ". The rest of its document could not be read";
        }
        Recovered::Rejected(Box::new(covering(rejection, source, start, end)))
    }
}
