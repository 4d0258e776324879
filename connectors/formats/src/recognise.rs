//! Stops objects that are plainly not lines from being cut up as if they were.

use bytes::Bytes;
use sluicebox_engine::Flow;
use sluicebox_record::{Account, Cause, Rejection};

use crate::reader::{self, Input, Reader, Step};

/// The offset and bytes by which each kind is known.
const MAGIC: &[(usize, &[u8], &str)] = &[
    (0, b"Obj\x01", "an Avro file"),
    (0, b"PAR1\x15", "a Parquet file"),
    (0, b"ORC\x0A", "an ORC file"),
    (0, b"PK\x03\x04", "a zip archive"),
    (257, b"ustar\x00", "a tar archive"),
    (257, b"ustar  \x00", "a tar archive"),
    (0, b"\xFF\xFE", "UTF-16 text"),
    (0, b"\xFE\xFF", "UTF-16 text"),
];
const HEAD: usize = 265;

/// Passes unpacked bytes on, unless their start or the suffix of `key` shows a format that lines
/// would garble. Then it fails with a [`Rejection`].
pub fn expect_lines(key: &str, memory: &Account) -> Flow<Bytes, Bytes> {
    let is_table = |suffix: &str| suffix.eq_ignore_ascii_case("csv") || suffix.eq_ignore_ascii_case("tsv");
    let name = key.rsplit('/').next().unwrap_or(key);
    let table = name.split_once('.').is_some_and(|(_, suffixes)| suffixes.rsplit('.').take(2).any(is_table));
    reader::flow("expect_lines", memory, move || ExpectLines { table, checked: false })
}

struct ExpectLines {
    table: bool,
    checked: bool,
}

impl Reader for ExpectLines {
    type Out = Bytes;

    fn step(&mut self, input: &mut Input) -> Result<Step<Bytes>, Rejection> {
        if input.bytes.is_empty() || (!self.checked && input.lacks(HEAD)) {
            return Ok(Step::NeedInput);
        }
        if !std::mem::replace(&mut self.checked, true)
            && let Some(kind) = self.kind(&input.bytes)
        {
            let fix = "set `format = \"lines\"` to send its lines as they are";
            return Err(Rejection::new(
                Cause::UnsupportedFormat,
                format!("the object is {kind}, which cannot be read; {fix}"),
            ));
        }
        Ok(Step::Emit(std::mem::take(&mut input.bytes)))
    }
}

impl ExpectLines {
    fn kind(&self, head: &[u8]) -> Option<&'static str> {
        let by_magic =
            MAGIC.iter().find(|(at, magic, _)| head.get(*at..).is_some_and(|rest| rest.starts_with(magic)));
        by_magic.map(|(_, _, kind)| *kind).or(self.table.then_some("a CSV or TSV table"))
    }
}
