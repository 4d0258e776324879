//! Rows that hold only a record's value.

use sluicebox_record::{Cause, RecordBatch};

use super::{FileKind, Kinds, OutputFormat, OutputSettings, Sorter};
use crate::avro::InvalidSchema;
use crate::avro::binary::put_bytes;
use crate::fields::Fault;
use crate::fields::lookup::Record;
use crate::json::cursor::{Cursor, Problem};
use crate::json::{compact, compact_object, write};
use crate::{Decode, wire};

const BYTES_SCHEMA: &str =
    r#"{"type":"record","name":"Record","namespace":"sluicebox","fields":[{"name":"value","type":"bytes"}]}"#;

/// How the values of one batch become rows.
pub(super) struct Values {
    form: Form,
    kind: Result<FileKind, InvalidSchema>,
    keeps_tombstones: bool,
}

#[derive(Clone, Copy)]
enum Form {
    /// A line of JSON. For a table, a broken object is no string.
    Json {
        decode: Decode,
        for_table: bool,
    },
    Line {
        escapes: bool,
        unquotes: bool,
    },
    Raw,
    /// A datum of the batch's schema.
    Datum,
    /// A datum of [`BYTES_SCHEMA`].
    BytesDatum,
}

impl Values {
    pub(super) fn new(settings: &OutputSettings, kinds: &Kinds, batch: &RecordBatch) -> Self {
        let (decode, topic) = (settings.decode, batch.partition().map(|partition| &partition.topic));
        let (form, kind) = match (settings.format, batch.schema()) {
            (OutputFormat::Json, _) => (Form::Json { decode, for_table: false }, Ok(kinds.of_lines())),
            (OutputFormat::Text, _) => (
                Form::Line { escapes: settings.escape_line_breaks, unquotes: settings.unquote },
                Ok(kinds.of_lines()),
            ),
            (OutputFormat::Bytes, _) => (Form::Raw, Ok(kinds.of_lines())),
            (OutputFormat::Avro | OutputFormat::Parquet, Some(schema)) => {
                (Form::Datum, kinds.of_values(schema))
            }
            (OutputFormat::Avro | OutputFormat::Parquet, None) if decode == Decode::Bytes => {
                (Form::BytesDatum, kinds.of_datums(BYTES_SCHEMA))
            }
            _ => (Form::Json { decode, for_table: true }, Ok(kinds.of_json(topic))),
        };
        Self { form, kind, keeps_tombstones: settings.keep_tombstones == Some(true) }
    }

    /// Whether it needs to know which values are JSON.
    pub(super) fn checks_json(&self) -> bool {
        matches!(self.form, Form::Json { decode, .. } if !matches!(decode, Decode::Bytes | Decode::String))
    }

    pub(super) fn write(&self, batch: &RecordBatch, sorter: &mut Sorter) {
        let mut encoder = self.kind.as_ref().ok().and_then(FileKind::schema).map(|schema| schema.encoder());
        let mut scratch = Vec::new();
        for record in Record::all(batch, None) {
            let kind = match &self.kind {
                _ if record.is_tombstone() && !self.keeps_tombstones => {
                    sorter.skip_tombstone();
                    continue;
                }
                Ok(kind) => kind,
                Err(error) => {
                    sorter
                        .reject(record, Fault::new(Cause::SchemaMismatch, format!("its schema is {error}")));
                    continue;
                }
            };
            let value = record.bytes;
            let is_json = sorter.is_json(record.index) || (self.checks_json() && is_compact_object(value));
            let original = batch.original().map(|original| original.record(record.index));
            sorter.push(record, kind, |row| {
                match (self.form, original.and_then(|it| it.get(wire::PREFIX..)), &mut encoder) {
                    (Form::Json { .. }, ..) if record.is_tombstone() => row.extend_from_slice(b"null\n"),
                    (Form::Json { decode, for_table }, ..) => {
                        json_line(value, decode, is_json, for_table, row)?
                    }
                    (Form::Line { escapes, unquotes }, ..) => {
                        line(if unquotes { unquoted(value, &mut scratch) } else { value }, escapes, row)?
                    }
                    (Form::Raw, ..) => row.extend_from_slice(original.unwrap_or(value)),
                    (Form::Datum, Some(datum), _) => row.extend_from_slice(datum),
                    (Form::Datum, None, Some(encoder)) => encoder
                        .encode(value, row)
                        .map_err(|mismatch| Fault::new(Cause::SchemaMismatch, mismatch.to_string()))?,
                    _ => put_bytes(row, value),
                }
                Ok(())
            });
        }
    }
}

#[inline]
fn json_line(
    value: &[u8],
    decode: Decode,
    is_json: bool,
    for_table: bool,
    row: &mut Vec<u8>,
) -> Result<(), Fault> {
    match decode {
        Decode::Bytes => write::binary(row, value),
        Decode::Auto | Decode::Json if is_json && is_printable_ascii(value) => {
            row.extend_from_slice(if for_table { value.trim_ascii() } else { value })
        }
        _ if simdutf8::basic::from_utf8(value).is_err() => return Err(binary()),
        Decode::String => write::string(row, value),
        _ => {
            let mut cursor = Cursor::new(value);
            match if is_json { Ok(()) } else { cursor.skip().and_then(|_| cursor.end()) } {
                Ok(()) => on_one_line(if for_table { value.trim_ascii() } else { value }, row),
                Err(error)
                    if decode != Decode::Auto
                        || error.problem == Problem::TooDeep
                        || (for_table && value.starts_with(b"{")) =>
                {
                    let fix = "correct it, or set `decode` to \"string\"";
                    return Err(Fault::new(error.cause(), format!("the value is not JSON ({error}); {fix}")));
                }
                Err(_) => write::string(row, value),
            }
        }
    }
    row.push(b'\n');
    Ok(())
}

#[inline(never)]
fn is_compact_object(value: &[u8]) -> bool {
    compact_object::check(value, |_| {}).is_some()
}

/// One pass with no branches, which shows that most values are UTF-8 and have no line break.
#[inline]
fn is_printable_ascii(text: &[u8]) -> bool {
    let Some(last) = text.last_chunk::<16>() else { return false };
    let mut highest = [0; 16];
    for chunk in text.as_chunks::<16>().0.iter().chain([last]) {
        highest = std::array::from_fn(|at| chunk[at].wrapping_sub(b' ').max(highest[at]));
    }
    highest.into_iter().fold(0, u8::max) <= b'~' - b' '
}

#[inline]
fn on_one_line(json: &[u8], row: &mut Vec<u8>) {
    if !has_line_break(json) {
        return row.extend_from_slice(json);
    }
    let (start, json) = (row.len(), json.trim_ascii());
    row.extend_from_slice(json);
    if has_line_break(json) {
        compact(row, start);
    }
}

/// The text of a JSON string, and any other value as it is.
fn unquoted<'a>(value: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    let mut cursor = Cursor::new(value);
    match cursor.string() {
        Ok(string) if cursor.end().is_ok() => string.unescaped(scratch),
        _ => value,
    }
}

fn line(value: &[u8], escapes: bool, row: &mut Vec<u8>) -> Result<(), Fault> {
    let mut start = 0;
    for at in memchr::memchr2_iter(b'\n', b'\r', value) {
        if !escapes {
            let message = "the value has a line break, so it would be read as two records; use the format \
                           `json`, or set `line_breaks` to \"escape\"";
            return Err(Fault::new(Cause::RecordRefused, message));
        }
        row.extend_from_slice(&value[start..at]);
        row.extend_from_slice(if value[at] == b'\n' { br"\n" } else { br"\r" });
        start = at + 1;
    }
    row.extend_from_slice(&value[start..]);
    row.push(b'\n');
    Ok(())
}

/// Hadoop's readers end a line at a lone carriage return too.
#[inline]
fn has_line_break(text: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', text).is_some()
}

#[cold]
fn binary() -> Fault {
    let message = "the value is not UTF-8; to keep binary values, set `envelope`, set `decode` to \"bytes\", \
                   or use the format `bytes`";
    Fault::new(Cause::InvalidEncoding, message)
}
