//! Records from a start line to an end line.

use bytes::Bytes;
use sluicebox_record::{Cause, Position, Rejection};

use super::by_line::LineFormat;
use crate::reader::{Limit, Output};

pub(super) struct Markers {
    start: String,
    end: String,
    trim: bool,
    last_end_missing: bool,
    limit: Limit,
    open: Option<Position>,
    /// The open record's size. Above the limit, its bytes are no longer kept.
    size: u64,
}

impl Markers {
    pub(super) fn new(start: &str, end: &str, trim: bool, last_end_missing: bool, limit: Limit) -> Self {
        Self { start: start.into(), end: end.into(), trim, last_end_missing, limit, open: None, size: 0 }
    }

    /// Counts a line of the open record, and says whether it is to be kept.
    fn grow(&mut self, length: u64, output: &mut Output) -> bool {
        self.size += 1 + length;
        match self.is_held() {
            true => output.batch.output().push(b'\n'),
            false => output.batch.abandon(),
        }
        self.is_held()
    }

    fn is_held(&self) -> bool {
        self.size <= self.limit.bytes() as u64
    }

    fn close(&mut self, output: &mut Output) {
        let Some(position) = self.open.take() else { return };
        if !self.grow(self.end.len() as u64, output) {
            return output.reject(self.limit.exceeded("a record", self.size).at(position));
        }
        output.batch.output().extend_from_slice(self.end.as_bytes());
        if self.trim {
            let record = output.batch.pending();
            let (size, leading, kept) =
                (record.len(), record.len() - record.trim_ascii_start().len(), record.trim_ascii().len());
            let buffer = output.batch.output();
            let start = buffer.len() - size;
            buffer.drain(start..start + leading);
            buffer.truncate(start + kept);
        }
        output.batch.commit(position);
    }
}

impl LineFormat for Markers {
    fn room(&self, line: &[u8]) -> usize {
        line.len() + self.start.len() + self.end.len() + 2
    }

    fn read(&mut self, line: &[u8], position: Position, output: &mut Output) {
        match self.open {
            Some(_) if is_marker(line, &self.end) => self.close(output),
            Some(_) => {
                if self.grow(line.len() as u64, output) {
                    output.batch.output().extend_from_slice(line);
                }
            }
            None if is_marker(line, &self.start) => {
                (self.open, self.size) = (Some(position), self.start.len() as u64);
                output.batch.output().extend_from_slice(self.start.as_bytes());
            }
            None => output.batch.skip(),
        }
    }

    fn too_long(&mut self, rejection: Rejection, output: &mut Output) {
        match self.open {
            Some(_) => drop(self.grow(rejection.size.unwrap_or_default(), output)),
            None => output.batch.skip(),
        }
    }

    fn finish(&mut self, output: &mut Output) {
        if self.last_end_missing {
            return self.close(output);
        }
        let Some(position) = self.open.take() else { return };
        let message =
            "the object ends before the record's end line; to accept that, set `last_end_line_missing`";
        let data = self.is_held().then(|| Bytes::copy_from_slice(output.batch.pending()));
        output.batch.abandon();
        let rejection = Rejection::new(Cause::Malformed, message).at(position);
        output.reject(Rejection { size: Some(self.size), data, ..rejection });
    }

    fn unfinished(&self) -> Option<Position> {
        self.open
    }
}

fn is_marker(line: &[u8], marker: &str) -> bool {
    fn folded(text: &str) -> impl Iterator<Item = char> {
        text.chars().flat_map(char::to_lowercase)
    }
    line.eq_ignore_ascii_case(marker.as_bytes())
        || (!marker.is_ascii() && str::from_utf8(line).is_ok_and(|line| folded(line).eq(folded(marker))))
}
