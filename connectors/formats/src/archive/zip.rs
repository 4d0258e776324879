//! Zip archives: the directory first, then the members from one running range.

use std::collections::VecDeque;

use sluicebox_record::{Decoded, Position, Rejection};

use super::directory::{DirectorySearch, Entry, LOCAL_HEADER};
use super::member::{Member, Progress};
use super::verify::Verify;
use super::{damaged, skipped};
use crate::compression::Layer;
use crate::object::Object;
use crate::reader::{Chain, Input, Ranges, Reader, Records, Step, Stop};

const STORED: u16 = 0;
const DEFLATE: u16 = 8;
/// bzip2, zstd under its old and its new number, and xz. Their data starts with its own magic.
const FRAMED: [u16; 4] = [12, 20, 93, 95];
const ENCRYPTED: &str = "the member is encrypted; make the archive without a password";
const UNKNOWN_METHOD: &str = "the member's compression method cannot be read; use deflate, bzip2, zstd or xz";

enum State {
    Directory(DirectorySearch),
    Header,
    /// The next member's bytes start here.
    Data(u64),
    Member(Member),
}

pub(super) struct Zip {
    object: Object,
    state: State,
    ranges: Ranges,
    /// Those that have not been started.
    entries: VecDeque<Entry>,
    started: u64,
    memory: usize,
}

impl Zip {
    pub(super) fn new(object: Object) -> Self {
        let (state, ranges) = (State::Directory(DirectorySearch::default()), Ranges::default());
        Self { object, state, ranges, entries: VecDeque::new(), started: 0, memory: 0 }
    }

    fn advance(&mut self, input: &mut Input) -> Result<Step<Decoded>, Stop> {
        match &mut self.state {
            State::Directory(search) => {
                self.entries = search.read(&mut self.ranges, input)?.into();
                (self.memory, self.state) = (search.memory(), State::Header);
                Ok(Step::Yield)
            }
            State::Member(member) => {
                let unread = member.unread;
                let progress = member.step(input, self.memory);
                self.ranges.passed(unread - member.unread);
                Ok(match progress {
                    Progress::Step(step) => step,
                    Progress::Ended(last) => {
                        self.state = State::Header;
                        last.map_or(Step::Yield, Step::Emit)
                    }
                })
            }
            State::Header | State::Data(_) => {
                let step = self.start_entry(input)?;
                self.started += u64::from(self.entries.pop_front().is_some());
                Ok(step)
            }
        }
    }

    fn start_entry(&mut self, input: &mut Input) -> Result<Step<Decoded>, Stop> {
        let (Some(entry), Some(last)) = (self.entries.front(), self.entries.back()) else {
            input.ended = true;
            return Ok(Step::NeedInput);
        };
        let is_known = matches!(entry.method, STORED | DEFLATE) || FRAMED.contains(&entry.method);
        let problem = entry.encrypted.then_some(ENCRYPTED).or((!is_known).then_some(UNKNOWN_METHOD));
        if let Some(step) = entry.skipped.then(skipped).or_else(|| entry.path.refuse(problem)) {
            return Ok(step);
        }
        let start = match self.state {
            State::Data(start) => start,
            _ => {
                let header =
                    self.ranges.gather(input, entry.start..entry.start + LOCAL_HEADER, last.bound, &[])?;
                match data_start(entry, &header) {
                    Some(start) => start,
                    None => {
                        return Ok(entry.path.reject(damaged("zip", "this member's header is not valid")));
                    }
                }
            }
        };
        self.state = State::Data(start);
        self.ranges.go_to(input, start..start + entry.packed_size, last.bound)?;
        let member =
            Member::new(entry.path.clone(), self.reader(entry), entry.packed_size, self.object.limit);
        self.state = State::Member(member);
        Ok(Step::Yield)
    }

    fn reader(&self, entry: &Entry) -> Records {
        let content = self.object.member(&entry.path.text).reader();
        let verified = Chain::new(Verify::new(entry.size, entry.checksum), content);
        match entry.method {
            method if method == STORED || entry.packed_size == 0 => Box::new(verified),
            DEFLATE => Box::new(Chain::new(Layer::deflate(), verified)),
            _ => Box::new(Chain::new(Layer::default(), verified)),
        }
    }
}

/// Only the lengths in a member's own header are used. Its sizes may be left to a data descriptor.
fn data_start(entry: &Entry, header: &[u8]) -> Option<u64> {
    let &[b'P', b'K', 3, 4, .., a, b, c, d] = header else { return None };
    let (name, extra) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
    let start = entry.start + LOCAL_HEADER + u64::from(name) + u64::from(extra);
    (start + entry.packed_size <= entry.bound).then_some(start)
}

impl Reader for Zip {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        self.advance(input).or_else(Stop::into_step)
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        let offset = self.entries.front().map_or(0, |entry| entry.start);
        Ok(match &mut self.state {
            State::Member(member) => member.end_archive(rejection),
            _ => Err(rejection.at(Position { line: self.started + 1, offset })),
        })
    }
}
