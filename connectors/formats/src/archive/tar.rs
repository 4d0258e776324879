//! Tar archives, as a stream.

use std::mem;

use bytes::Buf;
use memchr::memchr;
use sluicebox_record::{Decoded, MIB, Position, Rejection};
use tar::Header;

use super::member::{Member, Path, Progress};
use super::{damaged, is_litter, skipped};
use crate::object::Object;
use crate::reader::{Input, Reader, Step};

const BLOCK: usize = 512;
const MAX_EXTENSION: u64 = MIB as u64;
/// An extension up to this size needs no reservation.
const FREE_EXTENSION: usize = 16 << 10;
const SPARSE: &str = "the member is a sparse file; make the archive without `--sparse`";
const CONTINUED: &str = "the member is continued from another volume; make the archive in one piece";

enum State {
    Header,
    /// A long name or pax records, of this type and size.
    Extension(u8, usize, Vec<u8>),
    /// More of a sparse file's map, before this many bytes of it.
    SparseMap(u64),
    Member(Member),
    /// The last dead letter has said that the archive is cut.
    Cut,
}

/// What extensions say about the entry after them.
#[derive(Default)]
struct Overrides {
    path: Option<Vec<u8>>,
    size: Option<u64>,
    sparse: bool,
}

pub(super) struct Tar {
    object: Object,
    state: State,
    overrides: Overrides,
    /// The number of the entry being read, and the offset of its header.
    position: Position,
    next_header: u64,
    /// The bytes between the state's and the next header.
    to_skip: u64,
    /// Whether the last block was an end mark. Another archive may still follow.
    closed: bool,
}

impl Tar {
    pub(super) fn new(object: Object) -> Self {
        let (state, overrides, position) = (State::Header, Overrides::default(), Position::START);
        Self { object, state, overrides, position, next_header: 0, to_skip: 0, closed: false }
    }

    fn header(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        let passed = self.to_skip.min(input.bytes.len() as u64);
        input.bytes.advance(passed as usize);
        self.to_skip -= passed;
        self.position.offset = self.next_header;
        let Some(block) = self.block(input)? else { return Ok(Step::NeedInput) };
        self.closed = block == [0; BLOCK];
        if self.closed {
            return Ok(Step::Yield);
        }
        let header = Header::from_byte_slice(&block);
        let size = header.entry_size().ok().filter(|_| matches_checksum(header));
        let size = size.ok_or_else(|| damaged("tar", "an entry's header is not valid"))?;
        match header.entry_type().as_byte() {
            kind @ (b'L' | b'x' | b'X') => self.start_extension(kind, size),
            b'K' | b'g' => self.pass_over(size).map(|()| Step::Yield),
            _ => self.entry(header, size),
        }
    }

    fn block(&mut self, input: &mut Input) -> Result<Option<[u8; BLOCK]>, Rejection> {
        let Some(&block) = input.bytes.first_chunk() else {
            let is_complete = self.closed && input.bytes.iter().all(|&byte| byte == 0);
            return if input.ended && !is_complete { Err(cut()) } else { Ok(None) };
        };
        input.bytes.advance(BLOCK);
        self.next_header = self.next_header.saturating_add(BLOCK as u64);
        Ok(Some(block))
    }

    fn entry(&mut self, header: &Header, size: u64) -> Result<Step<Decoded>, Rejection> {
        let (overrides, kind) = (mem::take(&mut self.overrides), header.entry_type().as_byte());
        // Links, devices and folders have no bytes, whatever size they state.
        let size = if matches!(kind, b'1'..=b'6') { 0 } else { overrides.size.unwrap_or(size) };
        let path = overrides.path.unwrap_or_else(|| header.path_bytes().into_owned());
        self.pass_over(size)?;
        self.position.line += 1;
        if kind == b'S' && header.as_gnu().is_some_and(|gnu| gnu.is_extended()) {
            self.state = State::SparseMap(mem::take(&mut self.to_skip));
        }
        if matches!(kind, b'1'..=b'6' | b'D' | b'V') || is_litter(&path) {
            return Ok(skipped());
        }
        let problem =
            (overrides.sparse || kind == b'S').then_some(SPARSE).or((kind == b'M').then_some(CONTINUED));
        let path = Path::new(&path);
        if let Some(refusal) = path.refuse(problem) {
            return Ok(refusal);
        }
        let reader = Box::new(self.object.member(&path.text).reader());
        self.state = State::Member(Member::new(path, reader, size, self.object.limit));
        self.to_skip -= size;
        Ok(Step::Yield)
    }

    fn pass_over(&mut self, size: u64) -> Result<(), Rejection> {
        let padded = size.checked_next_multiple_of(BLOCK as u64);
        self.to_skip = padded.ok_or_else(|| damaged("tar", "an entry's size is out of range"))?;
        self.next_header = self.next_header.saturating_add(self.to_skip);
        Ok(())
    }

    fn start_extension(&mut self, kind: u8, size: u64) -> Result<Step<Decoded>, Rejection> {
        if size > MAX_EXTENSION {
            return Err(damaged("tar", "an entry's name and attributes take more than 1 MiB"));
        }
        self.pass_over(size)?;
        self.to_skip -= size;
        let size = size as usize;
        self.state = State::Extension(kind, size, Vec::new());
        Ok(if size > FREE_EXTENSION {
            Step::NeedMemory(3 * size, "a tar entry's attributes")
        } else {
            Step::Yield
        })
    }

    fn advance(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        match &mut self.state {
            State::Header => return self.header(input),
            State::Cut => return Ok(Step::NeedInput),
            State::Extension(kind, size, text) => {
                text.extend_from_slice(&input.bytes.split_to(input.bytes.len().min(*size - text.len())));
                if text.len() < *size {
                    return if input.ended { Err(cut()) } else { Ok(Step::NeedInput) };
                }
                self.overrides.read(*kind, text)?;
                self.state = State::Header;
            }
            &mut State::SparseMap(size) => {
                /// The byte of a map's block that says whether another follows.
                const IS_EXTENDED: usize = 504;
                let Some(block) = self.block(input)? else { return Ok(Step::NeedInput) };
                if block[IS_EXTENDED] == 0 {
                    (self.state, self.to_skip) = (State::Header, size);
                }
            }
            State::Member(member) => {
                let was_cut = input.ended && input.bytes.is_empty() && member.is_starved();
                let last = match member.step(input, 0) {
                    Progress::Step(step) => return Ok(step),
                    Progress::Ended(last) => last,
                };
                self.to_skip += member.unread;
                self.state = if was_cut { State::Cut } else { State::Header };
                return Ok(last.map_or(Step::Yield, Step::Emit));
            }
        }
        Ok(Step::Yield)
    }
}

impl Reader for Tar {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        // Headers and padding are too little work to give up a turn for.
        for _ in 0..64 {
            match self.advance(input)? {
                Step::Yield if !matches!(self.state, State::Member(_)) => {}
                step => return Ok(step),
            }
        }
        Ok(Step::Yield)
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        Ok(match &mut self.state {
            State::Member(member) => member.end_archive(rejection),
            _ => Err(rejection.at(self.position)),
        })
    }
}

impl Overrides {
    fn read(&mut self, kind: u8, mut text: &[u8]) -> Result<(), Rejection> {
        if kind == b'L' {
            self.path = text.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
            return Ok(());
        }
        let invalid = || damaged("tar", "an entry's pax attributes are not valid");
        while text.first().is_some_and(|&first| first != 0) {
            match pax_record(&mut text).ok_or_else(invalid)? {
                (b"path", path) => self.path = Some(path.to_vec()),
                (b"size", size) => self.size = Some(number(size).ok_or_else(invalid)?),
                (key, _) => self.sparse |= key.starts_with(b"GNU.sparse."),
            }
        }
        Ok(())
    }
}

/// Takes `LENGTH key=value\n` by its length. The library splits at line breaks, which values may hold.
fn pax_record<'a>(text: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let space = memchr(b' ', text)?;
    let length = number(&text[..space])? as usize;
    let pair = text.split_off(..length)?.get(space + 1..)?.strip_suffix(b"\n")?;
    memchr(b'=', pair).map(|equals| (&pair[..equals], &pair[equals + 1..]))
}

fn number(digits: &[u8]) -> Option<u64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn matches_checksum(header: &Header) -> bool {
    let mut expected = header.clone();
    expected.set_cksum();
    header.cksum().is_ok_and(|stated| expected.cksum().is_ok_and(|sum| sum == stated))
}

fn cut() -> Rejection {
    damaged("tar", "it is cut short, so members may be missing")
}
