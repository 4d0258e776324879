//! Records that are cut from bytes of any kind.

use crate::LengthPrefix;
use crate::framing::{Cutter, Delimiter, LengthField, RecordRule, Rule, Scan};
use crate::reader::{Limit, Records};

pub(crate) fn whole(limit: Limit) -> Records {
    Cutter::binary(Whole, limit).into_reader()
}

/// An empty delimiter is found nowhere.
pub(crate) fn delimited(delimiter: &[u8], limit: Limit) -> Records {
    if delimiter.is_empty() {
        whole(limit)
    } else {
        Cutter::binary(Delimiter::new(delimiter), limit).into_reader()
    }
}

/// Like [`delimited`], less a byte order mark.
pub(crate) fn delimited_text(delimiter: &[u8], limit: Limit) -> Records {
    if delimiter.is_empty() {
        whole(limit)
    } else {
        Cutter::text(Delimiter::new(delimiter), limit).into_reader()
    }
}

pub(crate) fn length_prefixed(prefix: LengthPrefix, limit: Limit) -> Records {
    Cutter::binary(LengthField::new(0, prefix), limit).into_reader()
}

#[derive(Clone)]
struct Whole;

impl Rule for Whole {
    const NAME: &'static str = "whole";

    fn scan(&mut self, bytes: &[u8]) -> Result<Scan, &'static str> {
        Ok(Scan::Partial { seen: bytes.len(), at_least: bytes.len() })
    }

    fn discard(&mut self, _: usize) {}
}

impl RecordRule for Whole {
    const WHAT: &'static str = "an object";

    fn finish(&mut self, rest: &[u8]) -> Result<Scan, &'static str> {
        Ok(Scan::End { length: rest.len(), trailer: 0 })
    }
}

impl RecordRule for Delimiter {
    const WHAT: &'static str = "a record";

    fn finish(&mut self, rest: &[u8]) -> Result<Scan, &'static str> {
        Ok(Scan::End { length: rest.len(), trailer: 0 })
    }
}

impl RecordRule for LengthField {
    const WHAT: &'static str = "a record";
    /// A message whose fields all have their defaults is empty in Protocol Buffers.
    const KEEPS_EMPTY: bool = true;

    fn finish(&mut self, _: &[u8]) -> Result<Scan, &'static str> {
        Err("the object ends inside a record; it was cut short, or its lengths are written in another way")
    }

    fn header(&self) -> usize {
        self.header_size()
    }
}
