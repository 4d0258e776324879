//! Every format is a [`Reader`]. Readers nest inside each other, and one stage drives the outermost.

mod bridge;
mod chain;
mod limit;
mod output;
mod ranges;
mod spool;
mod stage;

use std::ops::Range;

pub(crate) use bridge::Scanner;
use bytes::{Bytes, BytesMut};
pub(crate) use chain::Chain;
pub(crate) use limit::Limit;
pub(crate) use output::Output;
pub(crate) use ranges::{Ranges, Stop};
use sluicebox_record::{Decoded, Rejection};
pub(crate) use spool::Spool;
pub use stage::RandomAccess;
pub(crate) use stage::{flow, flow_with_access};

/// A reader of any format.
pub(crate) type Records = Box<dyn Reader<Out = Decoded>>;

/// A synchronous state machine over a stream of bytes.
pub(crate) trait Reader: 'static {
    type Out;

    /// Does a bounded amount of work on `input`. An error ends the stream.
    fn step(&mut self, input: &mut Input) -> Result<Step<Self::Out>, Rejection>;

    /// The stream ends in `rejection`: gives the last element, or the stream's failure.
    fn reject(&mut self, rejection: Rejection) -> Result<Self::Out, Rejection> {
        Err(rejection)
    }
}

impl<R: Reader + ?Sized> Reader for Box<R> {
    type Out = R::Out;

    fn step(&mut self, input: &mut Input) -> Result<Step<R::Out>, Rejection> {
        (**self).step(input)
    }

    fn reject(&mut self, rejection: Rejection) -> Result<R::Out, Rejection> {
        (**self).reject(rejection)
    }
}

pub(crate) enum Step<T> {
    Emit(T),
    /// Nothing to show for this step; call again after others have had a turn.
    Yield,
    /// More bytes must follow those left in the input. Once it has ended: the reader is done.
    /// A failure may come instead, so whole records are emitted first.
    NeedInput,
    /// Empties the input and starts it anew with this range of the object, after which it ends. Only
    /// for an input that has a `size`.
    Seek(Range<u64>),
    /// The reader is about to hold this many bytes in all, for this purpose.
    NeedMemory(usize, &'static str),
}

/// The bytes that have arrived and are not consumed yet.
#[derive(Default)]
pub(crate) struct Input {
    pub(crate) bytes: Bytes,
    /// No more will come, and the stream ended well.
    pub(crate) ended: bool,
    /// The whole object's, if any range of it can be had.
    pub(crate) size: Option<u64>,
}

impl Input {
    /// Whether a decision that needs `length` bytes has to wait.
    pub(crate) fn lacks(&self, length: usize) -> bool {
        self.bytes.len() < length && !self.ended
    }

    /// Copies only when a reader left bytes behind, as it does when a header spans two chunks.
    pub(crate) fn append(&mut self, chunk: Bytes) {
        self.bytes = if self.bytes.is_empty() {
            chunk
        } else {
            let mut joined = BytesMut::from(std::mem::take(&mut self.bytes));
            joined.extend_from_slice(&chunk);
            joined.freeze()
        };
    }
}
