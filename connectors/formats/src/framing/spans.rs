//! Batches of records that stay where they are in their chunk.

use bytes::Buf;
use sluicebox_record::{BatchBuilder, Decoded, Position, RecordBatch, Rejection, Span};

use super::{Cutter, Piece, RecordRule};
use crate::reader::{Input, Records, Scanner, Step};

struct Spans<R> {
    cutter: Cutter<R>,
    /// Counted, and in no batch yet.
    skipped: u64,
    /// It follows the batch that was emitted last.
    rejection: Option<Rejection>,
    most_records: usize,
}

impl<R: RecordRule> Cutter<R> {
    pub(crate) fn into_reader(self) -> Records {
        Spans { cutter: self, skipped: 0, rejection: None, most_records: 0 }.into_reader()
    }
}

impl<R: RecordRule> Scanner for Spans<R> {
    fn scan(&mut self, window: &mut Input) -> Result<Step<Decoded>, Rejection> {
        if let Some(rejection) = self.rejection.take() {
            return Ok(Step::Emit(Err(rejection)));
        }
        let (mut spans, mut origin, mut taken) = (Vec::new(), Position::START, 0);
        while spans.len() < BatchBuilder::RECORDS && self.rejection.is_none() {
            let (piece, length) = match self.cutter.cut(&window.bytes[taken..], window.ended) {
                Ok(Some(cut)) => cut,
                Err(rejection) if spans.is_empty() => return Err(rejection),
                // A fault is found again, once the records before it are out.
                Ok(None) | Err(_) => break,
            };
            match piece {
                Piece::Record(range, position) => {
                    if spans.is_empty() {
                        origin = position;
                        spans.reserve(self.most_records.min(window.bytes.len() / length.max(1) * 2));
                    }
                    let (line, offset) = (position.line - origin.line, position.offset - origin.offset);
                    let (start, end) = ((taken + range.start) as u32, (taken + range.end) as u32);
                    spans.push(Span { start, end, line: line as u32, offset: offset as u32 });
                }
                Piece::Nothing(skipped) => self.skipped += skipped,
                Piece::Rejected(rejection) => self.rejection = Some(*rejection),
            }
            taken += length;
        }
        if spans.is_empty() {
            window.bytes.advance(taken);
            return Ok(self.rejection.take().map_or(Step::NeedInput, |rejection| Step::Emit(Err(rejection))));
        }
        self.most_records = self.most_records.max(spans.len());
        let skipped = std::mem::take(&mut self.skipped);
        Ok(Step::Emit(Ok(RecordBatch::new(window.bytes.split_to(taken), spans, origin, skipped))))
    }

    fn flush(&mut self) -> Option<Decoded> {
        let skipped = std::mem::take(&mut self.skipped);
        (skipped > 0).then(|| Ok(RecordBatch::new(Default::default(), Vec::new(), self.position(), skipped)))
    }

    fn position(&self) -> Position {
        self.cutter.position()
    }
}
