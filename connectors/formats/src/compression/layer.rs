//! One layer of compression: a run of members, each recognised by its own header.

use std::fmt::Display;
use std::mem;

use bytes::{Buf, Bytes};
use compression_core::util::{PartialBuffer, WriteBuffer};
use sluicebox_record::{Cause, Rejection};

use super::MAX_LAYERS;
use super::codec::{Codec, HEADER};
use super::decoders::{self, Decoder, Progress};
use crate::reader::{Input, Reader, Step};

/// The most that is unpacked at a time: small enough to stay in a core's cache until it is framed.
const CHUNK: usize = 256 << 10;
/// The chunk being filled, and the one that waits downstream for room in the output.
const BUFFERS: usize = 2 * CHUNK;

#[derive(Default)]
enum State {
    /// Before the first byte.
    #[default]
    Unknown,
    Plain,
    /// Memory for a member of this codec has been asked for.
    Reserved(Codec),
    Member(Codec, Box<dyn Decoder>),
    /// After a member of this codec.
    Between(Codec),
}

#[derive(Default)]
pub(crate) struct Layer {
    state: State,
    too_deep: bool,
    /// That of the last frame, because making one takes longer than unpacking a small frame.
    spare_zstd: Option<Box<dyn Decoder>>,
    consumed: u64,
    memory: usize,
    /// What to report after the bytes that came before it.
    deferred: Option<Result<Step<Bytes>, Rejection>>,
    /// Whether the last chunk came out full, so that the input's size is no guide to the next.
    overflowed: bool,
}

impl Layer {
    pub(super) fn new(too_deep: bool) -> Self {
        Self { too_deep, ..Self::default() }
    }

    /// For deflate data that has no header.
    pub(crate) fn deflate() -> Self {
        Self::of(Codec::Deflate)
    }

    /// For a codec that no header tells.
    pub(super) fn of(codec: Codec) -> Self {
        let mut layer = Self { state: State::Reserved(codec), ..Self::default() };
        layer.deferred = layer.grow(codec.memory(&[])).map(Ok);
        layer
    }

    /// Whether the bytes turned out not to be compressed.
    pub(super) fn is_plain(&self) -> bool {
        matches!(self.state, State::Plain)
    }

    /// Reads the next header. Returns what the stage must do first, if anything.
    fn open(&mut self, input: &mut Input) -> Result<Option<Step<Bytes>>, Rejection> {
        if matches!(self.state, State::Between(_)) {
            // Tapes, block stores and xz pad with zeros. Firehose can put a line end after each member.
            let padding = input.bytes.iter().take_while(|byte| matches!(byte, 0 | b'\n' | b'\r')).count();
            self.consume(input, padding);
        }
        if input.lacks(HEADER) || input.bytes.is_empty() {
            return Ok(Some(Step::NeedInput));
        }
        let head = &input.bytes[..input.bytes.len().min(HEADER)];
        match (Codec::recognise(head), &self.state) {
            (Some(_), _) if self.too_deep => {
                let message = format!("the object is compressed more than {MAX_LAYERS} times over");
                Err(Rejection::new(Cause::UnsupportedFormat, message))
            }
            (Some(codec), _) => {
                self.state = State::Reserved(codec);
                Ok(self.grow(codec.memory(head)))
            }
            (None, State::Between(last)) => Err(self.corrupt(*last, "other bytes follow its end")),
            (None, _) => {
                self.state = State::Plain;
                Ok(None)
            }
        }
    }

    /// Fills `output` from as many members as are at hand, until there is something to report.
    fn fill(&mut self, input: &mut Input, output: &mut WriteBuffer<'_>) -> Result<Step<Bytes>, Rejection> {
        let limit = self.consumed + CHUNK as u64;
        while !output.has_no_spare_space() && self.consumed < limit {
            let stop = match &self.state {
                State::Member(..) => self.decode(input, output)?,
                &State::Reserved(codec) => {
                    self.state = State::Member(codec, self.decoder(codec)?);
                    None
                }
                _ => self.open(input)?,
            };
            if let Some(step) = stop {
                return Ok(step);
            }
        }
        Ok(Step::Yield)
    }

    fn decoder(&mut self, codec: Codec) -> Result<Box<dyn Decoder>, Rejection> {
        if let Some(mut decoder) = self.spare_zstd.take()
            && codec == Codec::Zstd
            && decoder.restart()
        {
            return Ok(decoder);
        }
        decoders::new(codec).map_err(|error| self.corrupt(codec, error))
    }

    fn decode(
        &mut self,
        input: &mut Input,
        output: &mut WriteBuffer<'_>,
    ) -> Result<Option<Step<Bytes>>, Rejection> {
        let State::Member(codec, decoder) = &mut self.state else { return Ok(None) };
        if input.ended {
            decoder.expect_no_more();
        }
        let (codec, written, mut bytes) =
            (*codec, output.written_len(), PartialBuffer::new(&input.bytes[..]));
        let progress = decoder.decode(&mut bytes, output);
        let (read, may_end) = (bytes.written_len(), decoder.may_end());
        self.consume(input, read);
        match progress.map_err(|error| self.corrupt(codec, error))? {
            Progress::MemberEnded => {
                if let State::Member(_, decoder) = mem::replace(&mut self.state, State::Between(codec)) {
                    self.spare_zstd = (codec == Codec::Zstd && !input.bytes.is_empty()).then_some(decoder);
                }
            }
            Progress::NeedsMemory(bytes) => return Ok(self.grow(bytes)),
            Progress::Unfinished if read > 0 || output.written_len() > written => {}
            Progress::Unfinished if input.ended && !may_end => {
                return Err(self.corrupt(codec, "it is cut short"));
            }
            Progress::Unfinished => return Ok(Some(Step::NeedInput)),
        }
        Ok(None)
    }

    fn grow(&mut self, decoder: usize) -> Option<Step<Bytes>> {
        (decoder > self.memory).then(|| {
            self.memory = decoder;
            Step::NeedMemory(decoder.saturating_add(BUFFERS), "decompression")
        })
    }

    fn consume(&mut self, input: &mut Input, length: usize) {
        input.bytes.advance(length);
        self.consumed += length as u64;
    }

    fn corrupt(&self, codec: Codec, why: impl Display) -> Rejection {
        let message =
            format!("the {} data is damaged at compressed byte {}: {why}", codec.name(), self.consumed);
        Rejection::new(Cause::Corrupt, message)
    }
}

impl Reader for Layer {
    type Out = Bytes;

    fn step(&mut self, input: &mut Input) -> Result<Step<Bytes>, Rejection> {
        match self.deferred.take() {
            None | Some(Ok(Step::Yield)) => {}
            Some(Ok(Step::NeedInput)) if input.ended => {}
            Some(deferred) => return deferred,
        }
        if matches!(self.state, State::Unknown | State::Between(_))
            && let Some(step) = self.open(input)?
        {
            return Ok(step);
        }
        if self.is_plain() {
            return Ok(if input.bytes.is_empty() {
                Step::NeedInput
            } else {
                Step::Emit(mem::take(&mut input.bytes))
            });
        }
        let likely = input.bytes.len().saturating_mul(8).clamp(4 << 10, CHUNK);
        let mut chunk = vec![0; if self.overflowed { CHUNK } else { likely }];
        let mut output = WriteBuffer::new_initialized(&mut chunk);
        let next = self.fill(input, &mut output);
        let length = output.written_len();
        self.overflowed = length == chunk.len();
        if length == 0 {
            return next;
        }
        self.deferred = Some(next);
        chunk.truncate(length);
        Ok(Step::Emit(chunk.into_boxed_slice().into()))
    }
}
