//! Reading parts of an object with few requests.

use std::mem;
use std::ops::Range;

use bytes::{Buf, Bytes};
use sluicebox_record::{Cause, MIB, Rejection};

use super::{Input, Step};

/// Passing over this many bytes is quicker than a new request.
const WORTH_PASSING: u64 = MIB as u64;

/// Why work cannot go on, as an error for `?`. Unless it has failed, it is tried again at the next step.
pub(crate) enum Stop {
    Yield,
    NeedInput,
    Seek(Range<u64>),
    NeedMemory(usize, &'static str),
    Failed(Rejection),
}

impl Stop {
    pub(crate) fn into_step<T>(self) -> Result<Step<T>, Rejection> {
        match self {
            Self::Yield => Ok(Step::Yield),
            Self::NeedInput => Ok(Step::NeedInput),
            Self::Seek(range) => Ok(Step::Seek(range)),
            Self::NeedMemory(bytes, purpose) => Ok(Step::NeedMemory(bytes, purpose)),
            Self::Failed(rejection) => Err(rejection),
        }
    }
}

impl From<Rejection> for Stop {
    fn from(rejection: Rejection) -> Self {
        Self::Failed(rejection)
    }
}

/// Knows where an input that has a `size` stands, and seeks only if reading on would not do.
#[derive(Default)]
pub(crate) struct Ranges {
    /// What is left of the range that was last sought.
    running: Range<u64>,
    gathering: Range<u64>,
    gathered: Vec<u8>,
}

impl Ranges {
    /// Brings the input to the start of `wanted`. A new request runs on to `until`, for later calls.
    pub(crate) fn go_to(&mut self, input: &mut Input, wanted: Range<u64>, until: u64) -> Result<(), Stop> {
        let gap = wanted.start.checked_sub(self.running.start);
        let Some(gap) = gap.filter(|&gap| gap <= WORTH_PASSING && wanted.end <= self.running.end) else {
            self.running = wanted.start..until.max(wanted.end);
            return Err(Stop::Seek(self.running.clone()));
        };
        let passed = input.bytes.len().min(gap as usize);
        input.bytes.advance(passed);
        self.passed(passed as u64);
        if passed as u64 == gap { Ok(()) } else { Err(starved(input)) }
    }

    /// Notes that the caller has consumed this many bytes of the input.
    pub(crate) fn passed(&mut self, bytes: u64) {
        self.running.start += bytes;
    }

    /// The bytes of `wanted` in one piece, of which the caller has the first, `known`, already. The
    /// caller has declared the memory.
    pub(crate) fn gather(
        &mut self,
        input: &mut Input,
        wanted: Range<u64>,
        until: u64,
        known: &[u8],
    ) -> Result<Bytes, Stop> {
        let length = (wanted.end - wanted.start) as usize;
        if length == 0 {
            return Ok(Bytes::new());
        }
        if self.gathering != wanted {
            (self.gathering, self.gathered) = (wanted.clone(), known.to_vec());
        }
        self.go_to(input, wanted.start + self.gathered.len() as u64..wanted.end, until)?;
        let piece = input.bytes.split_to(input.bytes.len().min(length - self.gathered.len()));
        self.passed(piece.len() as u64);
        if piece.len() == length {
            return Ok(piece);
        }
        self.gathered.reserve_exact(length - self.gathered.len());
        self.gathered.extend_from_slice(&piece);
        if self.gathered.len() < length {
            return Err(starved(input));
        }
        self.gathering = 0..0;
        Ok(mem::take(&mut self.gathered).into())
    }
}

fn starved(input: &Input) -> Stop {
    if input.ended {
        return Rejection::new(Cause::Corrupt, "the object is shorter than its stated size").into();
    }
    Stop::NeedInput
}
