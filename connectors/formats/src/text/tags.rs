//! Records from a start tag to an end tag.

use memchr::memchr_iter;
use memchr::memmem::Finder;

use crate::framing::{Cutter, Delimiter, RecordRule, Rule, Scan};
use crate::reader::{Limit, Records};

pub(super) fn reader(start: &str, end: &str, limit: Limit) -> Records {
    assert!(!start.is_empty() && !end.is_empty(), "a tag needs at least 1 byte");
    let (start, end) = (Finder::new(start).into_owned(), Delimiter::new(end.as_bytes()));
    Cutter::text(Tags { start, end, inside: false, line_is_counted: false }, limit).into_reader()
}

#[derive(Clone)]
struct Tags {
    start: Finder<'static>,
    end: Delimiter,
    inside: bool,
    /// Whether the text on this line since the last record has been counted as skipped.
    line_is_counted: bool,
}

impl Rule for Tags {
    const NAME: &'static str = "tags";

    #[inline]
    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str> {
        let tag = self.start.needle();
        if !self.inside {
            if !bytes.starts_with(tag) {
                // The last bytes may be the start of a tag.
                let gap = self.start.find(bytes).unwrap_or(bytes.len().saturating_sub(tag.len() - 1));
                return Ok(if gap > 0 { Scan::Gap(gap) } else { Scan::Partial { seen: 0, at_least: 0 } });
            }
            (self.inside, self.line_is_counted) = (true, false);
            self.end.start_after(tag.len());
        }
        Ok(match self.end.scan(bytes)? {
            Scan::End { length, trailer } => {
                self.inside = false;
                Scan::End { length: length + trailer, trailer: 0 }
            }
            partial => partial,
        })
    }

    fn discard(&mut self, length: usize) {
        self.end.discard(length);
    }
}

impl RecordRule for Tags {
    const WHAT: &'static str = "a record";

    fn finish(&mut self, rest: &[u8]) -> Result<Scan, &'static str> {
        match self.inside {
            true => Err("the object ends before the record's end tag; it was cut short, or the tag differs"),
            false => Ok(Scan::Gap(rest.len())),
        }
    }

    #[inline]
    fn lines(&self, bytes: &[u8], _: bool) -> u64 {
        memchr_iter(b'\n', bytes).count() as u64
    }

    #[inline]
    fn skipped(&mut self, gap: &[u8]) -> u64 {
        let mut skipped = 0;
        for byte in gap {
            let is_text = !byte.is_ascii_whitespace();
            skipped += u64::from(is_text && !self.line_is_counted);
            self.line_is_counted = is_text || (self.line_is_counted && !matches!(byte, b'\n' | b'\r'));
        }
        skipped
    }
}
