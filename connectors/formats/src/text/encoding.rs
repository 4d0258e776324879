//! Text in any encoding, as UTF-8.
//!
//! What is not valid in the encoding becomes a byte that UTF-8 never has. So the format still finds
//! its records, and only those that hold the byte are rejected.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use encoding_rs::{Decoder, DecoderResult, UTF_8};
use sluicebox_record::{Cause, Decoded, RecordBatch, Rejection};

use crate::InvalidSetting;
use crate::reader::{Chain, Input, Reader, Records, Step};

pub(crate) const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
const INVALID: u8 = 0xFF;
/// The most text that is decoded in one step.
const CHUNK: usize = 64 << 10;

/// A text encoding, parsed from a label such as `windows-1252`.
#[derive(Clone, Copy, Debug)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl std::str::FromStr for Encoding {
    type Err = InvalidSetting;

    fn from_str(label: &str) -> Result<Self, Self::Err> {
        let dashed = label.to_ascii_lowercase().replace('_', "-");
        let label = match dashed.as_str() {
            // On the web, ASCII stands for windows-1252, which would garble what is not ASCII.
            "ascii" | "us-ascii" | "utf-8-sig" => "utf-8",
            "latin-1" => "latin1",
            "utf-16-le" => "utf-16le",
            "utf-16-be" => "utf-16be",
            "cp932" => "shift_jis",
            _ => label,
        };
        let find = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        let known = "such as \"utf-8\", \"utf-16le\", \"windows-1252\", \"iso-8859-15\" or \"shift_jis\"";
        let unknown = || InvalidSetting(format!("{label:?} is no known encoding; use a label {known}"));
        find(label).or_else(|| find(&dashed)).map(Self).ok_or_else(unknown)
    }
}

/// Gives `reader` the text of an object that starts with `head` as UTF-8.
pub(crate) fn decoded(reader: Records, setting: Option<Encoding>, head: &[u8]) -> Result<Records, Rejection> {
    if matches!(head, [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..]) {
        let message = "the object is UTF-32 text, which cannot be read; save it as UTF-8";
        return Err(Rejection::new(Cause::UnsupportedFormat, message));
    }
    let marked = encoding_rs::Encoding::for_bom(head).map(|(encoding, _)| encoding);
    let (reader, encoding): (Records, _) = match marked.or(setting.map(|setting| setting.0)) {
        Some(encoding) if encoding != UTF_8 => {
            let decoder = Some(encoding.new_decoder_with_bom_removal());
            (Box::new(Chain::new(Transcode { decoder, reserved: 0 }, reader)), encoding)
        }
        _ if setting.is_some() => (reader, UTF_8),
        _ => return Ok(reader),
    };
    Ok(Box::new(Checked { reader, encoding, is_marked: marked.is_some(), ready: VecDeque::new() }))
}

/// The rejection of `what`, such as "the row", by a format that needs UTF-8.
pub(crate) fn invalid_utf8(what: &str) -> Rejection {
    let message =
        format!("{what} is not valid UTF-8; set `encoding` to the file's, such as \"windows-1252\"");
    Rejection::new(Cause::InvalidEncoding, message)
}

pub(crate) fn unmarked_utf16() -> Rejection {
    let message = "the text holds NUL bytes, as UTF-16 without a byte order mark does; \
        set `encoding` to \"utf-16le\" or \"utf-16be\"";
    Rejection::new(Cause::InvalidEncoding, message)
}

/// In such text no marker or pattern would be found, and all of it would be skipped.
pub(crate) fn refuse_unmarked_utf16(head: &[u8]) -> Result<(), Rejection> {
    let units = head.as_chunks::<2>().0;
    let is_ascii_unit = |unit: &&[u8; 2]| matches!(unit, [0, 1..128] | [1..128, 0]);
    let is_wide = 2 * units.iter().filter(is_ascii_unit).count() > units.len();
    if is_wide && encoding_rs::Encoding::for_bom(head).is_none() { Err(unmarked_utf16()) } else { Ok(()) }
}

struct Transcode {
    /// Until the end has been decoded.
    decoder: Option<Decoder>,
    reserved: usize,
}

impl Reader for Transcode {
    type Out = Bytes;

    fn step(&mut self, input: &mut Input) -> Result<Step<Bytes>, Rejection> {
        let Some(decoder) = self.decoder.as_mut().filter(|_| !input.lacks(1)) else {
            return Ok(Step::NeedInput);
        };
        let length = input.bytes.len().min(CHUNK);
        // Room for a character and for the mark of an invalid one is left in any case.
        let size = decoder.max_utf8_buffer_length(length).unwrap_or(CHUNK) + 8;
        if size > self.reserved.max(CHUNK / 2) {
            self.reserved = 4 * CHUNK;
            return Ok(Step::NeedMemory(self.reserved, "decoding text"));
        }
        let (mut text, mut written, mut rest) = (vec![0; size], 0, &input.bytes[..length]);
        let is_last = input.ended && length == input.bytes.len();
        let mut is_done = false;
        while written + 8 <= size {
            let (result, read, wrote) =
                decoder.decode_to_utf8_without_replacement(rest, &mut text[written..size - 1], is_last);
            (rest, written) = (&rest[read..], written + wrote);
            is_done = result == DecoderResult::InputEmpty && is_last;
            let DecoderResult::Malformed(..) = result else { break };
            text[written] = INVALID;
            written += 1;
        }
        self.decoder.take_if(|_| is_done);
        input.bytes.advance(length - rest.len());
        text.truncate(written);
        Ok(Step::Emit(text.into_boxed_slice().into()))
    }
}

/// Rejects the records that are not UTF-8.
struct Checked {
    reader: Records,
    encoding: &'static encoding_rs::Encoding,
    is_marked: bool,
    ready: VecDeque<Decoded>,
}

impl Checked {
    fn message(&self) -> String {
        let fix = match self.is_marked {
            true => "its byte order mark names that encoding, so the file is damaged",
            false => "set `encoding` to the one that the file has",
        };
        format!("the text is not valid {}; {fix}", self.encoding.name())
    }

    fn check(&mut self, batch: RecordBatch) {
        let invalid = batch.records().enumerate().filter(|(_, record)| !is_utf8(record));
        let reject = |(index, _)| (index, batch.reject(index, Cause::InvalidEncoding, self.message()));
        let rejections = invalid.map(reject).collect();
        self.ready.extend(batch.interleave(rejections));
    }

    /// The format knows only UTF-8, and may have tripped over the mark of invalid text.
    fn reword(&self, rejection: Rejection) -> Rejection {
        let has_invalid_text = rejection.data.as_ref().is_some_and(|data| !is_utf8(data));
        match rejection.cause == Cause::InvalidEncoding || has_invalid_text {
            true => Rejection { cause: Cause::InvalidEncoding, message: self.message(), ..rejection },
            false => rejection,
        }
    }
}

impl Reader for Checked {
    type Out = Decoded;

    fn step(&mut self, input: &mut Input) -> Result<Step<Decoded>, Rejection> {
        if self.ready.is_empty() {
            match self.reader.step(input).map_err(|rejection| self.reword(rejection))? {
                Step::Emit(Ok(batch)) => self.check(batch),
                Step::Emit(Err(rejection)) => self.ready.push_back(Err(self.reword(rejection))),
                step => return Ok(step),
            }
        }
        Ok(self.ready.pop_front().map_or(Step::Yield, Step::Emit))
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Decoded, Rejection> {
        self.reader.reject(rejection)
    }
}

#[inline]
pub(crate) fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok()
}
