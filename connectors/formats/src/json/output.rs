//! Records and rejections on their way out, in order.

use std::collections::VecDeque;
use std::mem;

use bytes::Bytes;
use sluicebox_record::{BatchBuilder, Decoded, Position, RecordBatch, Rejection, Span};

use super::token::{self, is_space};
use super::window::Window;

/// At most one of `spans` and `copies` holds records.
#[derive(Default)]
pub(super) struct Output {
    ready: VecDeque<Decoded>,
    /// The chunk that `spans` point into, from `origin` on.
    shared: Option<(Bytes, Position)>,
    spans: Vec<Span>,
    copies: BatchBuilder,
    copying: bool,
    skipped: u64,
}

impl Output {
    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub(super) fn pop(&mut self) -> Option<Decoded> {
        Some(self.ready.pop_front()?.map(RecordBatch::with_valid_json))
    }

    #[inline]
    pub(super) fn skip(&mut self) {
        self.skipped += 1;
    }

    pub(super) fn reject(&mut self, rejection: Rejection) {
        self.flush();
        self.ready.push_back(Err(rejection));
    }

    /// The record from `start` to `end`, uncopied if it lies in one chunk. A flush must come before the
    /// window moves to another.
    #[inline]
    pub(super) fn record(&mut self, window: &mut Window, start: Position, end: u64) {
        if self.shared.is_none() {
            match window.share(start.offset) {
                _ if self.copying => return self.rewritten(window, start, end),
                Some(chunk) => self.shared = Some((chunk, start)),
                None => return self.single(window.take(&(start.offset..end)), start),
            }
        }
        let origin = self.shared.as_ref().map_or(start, |(_, origin)| *origin);
        let (offset, line) = ((start.offset - origin.offset) as u32, (start.line - origin.line) as u32);
        self.spans.push(Span { start: offset, end: (end - origin.offset) as u32, line, offset });
        if self.spans.len() == BatchBuilder::RECORDS {
            self.flush();
        }
    }

    /// Like [`record`](Self::record), on one line.
    pub(super) fn rewritten(&mut self, window: &mut Window, start: Position, end: u64) {
        let range = start.offset..end;
        let broken = memchr::memchr(b'\n', window.get(&range)).is_some();
        if end - start.offset > BatchBuilder::BYTES as u64 {
            let mut record = window.take(&range);
            if broken {
                compact(&mut record, 0);
            }
            return self.single(record, start);
        }
        if !self.copying {
            self.flush();
            self.copying = true;
        }
        let buffer = self.copies.output();
        let from = buffer.len();
        buffer.extend_from_slice(window.get(&range));
        if broken {
            compact(buffer, from);
        }
        self.copies.commit(start);
        if self.copies.is_full() {
            self.flush();
        }
    }

    pub(super) fn flush(&mut self) {
        if mem::take(&mut self.copying) {
            (0..mem::take(&mut self.skipped)).for_each(|_| self.copies.skip());
            self.ready.extend(self.copies.take().map(Ok));
        } else if self.shared.is_some() || self.skipped > 0 {
            let (mut chunk, origin) = self.shared.take().unwrap_or((Bytes::new(), Position::START));
            chunk.truncate(self.spans.last().map_or(0, |span| span.end as usize));
            let next = Vec::with_capacity(self.spans.len() * 9 / 8);
            let spans = mem::replace(&mut self.spans, next);
            self.ready.push_back(Ok(RecordBatch::new(chunk, spans, origin, mem::take(&mut self.skipped))));
        }
    }

    fn single(&mut self, record: Vec<u8>, start: Position) {
        self.flush();
        let spans = vec![Span { start: 0, end: record.len() as u32, line: 0, offset: 0 }];
        self.ready.push_back(Ok(RecordBatch::new(record.into_boxed_slice().into(), spans, start, 0)));
    }
}

/// The end of the run of valid JSON at `at` that has no whitespace outside strings.
fn run_end(text: &[u8], mut at: usize) -> usize {
    loop {
        match text.get(at) {
            Some(b'"') => at = token::string_end(text, at).map_or(text.len(), |(end, _)| end),
            Some(&byte) if !is_space(byte) => at += 1,
            _ => return at,
        }
    }
}

fn spaces(text: &[u8]) -> usize {
    text.len() - text.trim_ascii_start().len()
}

/// Takes the whitespace out of the valid JSON from `from` on.
pub(crate) fn compact(buffer: &mut Vec<u8>, from: usize) {
    let (mut read, mut written) = (from, from);
    while read < buffer.len() {
        let end = run_end(buffer, read);
        buffer.copy_within(read..end, written);
        written += end - read;
        read = end + spaces(&buffer[end..]);
    }
    buffer.truncate(written);
}

/// The length that [`compact`] would leave.
pub(super) fn compact_length(text: &[u8]) -> usize {
    let (mut read, mut length) = (0, 0);
    while read < text.len() {
        let end = run_end(text, read);
        length += end - read;
        read = end + spaces(&text[end..]);
    }
    length
}
