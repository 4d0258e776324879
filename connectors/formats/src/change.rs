//! The records of a changelog as JSON objects that stand alone.

use sluicebox_record::{CHANGE_HEADER, LOST_ROW_HEADER, Label, RecordBatch};

use crate::Decode;
use crate::json::cursor::{Cursor, Text};
use crate::json::{self, write};
use crate::text::is_utf8;

/// Writes each change as its row, with the kind of change and the key among the row's fields.
///
/// | Member | Holds |
/// |---|---|
/// | `_op` | The record's last [`CHANGE_HEADER`] |
/// | The key's, unless the row has them; or `_key` | The key, as it is a JSON object or not |
/// | The row's; or `_value` | The row, likewise, unless it has [`LOST_ROW_HEADER`] |
#[derive(Clone, Copy, Debug)]
pub struct ChangeRows {
    /// What the keys hold.
    pub key: Decode,
    /// What the values hold.
    pub value: Decode,
}

impl ChangeRows {
    /// The member that holds the kind of change.
    pub const OPERATION: &str = "_op";

    /// Labels and positions stay as they are.
    pub fn apply(self, batch: &RecordBatch) -> RecordBatch {
        let mut labels = batch.labels().into_iter().flat_map(|labels| labels.iter());
        batch.rewrite(|row, output| {
            self.write(labels.next(), row, output);
            true
        })
    }

    fn write(self, label: Option<Label<'_>>, row: &[u8], output: &mut Vec<u8>) {
        let headers = label.into_iter().flat_map(Label::headers);
        let operation =
            headers.filter(|(name, _)| *name == CHANGE_HEADER).last().and_then(|(_, value)| value);
        let (start, fields) = (output.len(), object(row, self.value));
        output.push(b'{');
        write::string(output, Self::OPERATION.as_bytes());
        output.push(b':');
        write::string(output, operation.unwrap_or_default());
        if let Some(key) = label.and_then(Label::key) {
            let is_in_row = |name: Text<'_>| members(fields).any(|(other, _)| other.raw() == name.raw());
            match object(key, self.key) {
                None => whole("_key", key, self.key, output),
                key => members(key).filter(|(name, _)| !is_in_row(*name)).for_each(|it| member(it, output)),
            }
        }
        match fields {
            None if row.is_empty() && label.is_some_and(has_lost_its_row) => {}
            None => whole("_value", row, self.value, output),
            fields => members(fields).for_each(|it| member(it, output)),
        }
        output.push(b'}');
        if memchr::memchr2(b'\n', b'\r', &output[start..]).is_some() {
            json::compact(output, start);
        }
    }
}

fn has_lost_its_row(label: Label<'_>) -> bool {
    label.headers().any(|(name, _)| name == LOST_ROW_HEADER)
}

fn as_json(bytes: &[u8], decode: Decode) -> Option<&[u8]> {
    let may_be = !matches!(decode, Decode::Bytes | Decode::String) && is_utf8(bytes);
    may_be.then(|| json::member_value(bytes)).flatten()
}

fn object(bytes: &[u8], decode: Decode) -> Option<&[u8]> {
    as_json(bytes, decode).filter(|json| json.starts_with(b"{"))
}

/// Those of an object that is known to be valid, less any that would hide the operation.
fn members(object: Option<&[u8]>) -> impl Iterator<Item = (Text<'_>, &[u8])> {
    let mut cursor = object.map(Cursor::new).and_then(|mut it| it.enter_object().ok().map(|()| it));
    let all = std::iter::from_fn(move || {
        let cursor = cursor.as_mut()?;
        Some((cursor.next_key().ok()??, cursor.skip().ok()?))
    });
    all.filter(|(name, _)| !name.is(ChangeRows::OPERATION.as_bytes()))
}

fn member((name, value): (Text<'_>, &[u8]), output: &mut Vec<u8>) {
    for part in [&b","[..], name.quoted(), b":", value] {
        output.extend_from_slice(part);
    }
}

fn whole(name: &str, bytes: &[u8], decode: Decode, output: &mut Vec<u8>) {
    output.push(b',');
    write::string(output, name.as_bytes());
    output.push(b':');
    // Among text, a `7` or a `true` is more text.
    let is_meant = |json: &&[u8]| decode != Decode::Auto || matches!(json.first(), Some(b'"' | b'['));
    match as_json(bytes, decode).filter(is_meant) {
        Some(json) => output.extend_from_slice(json),
        None if decode != Decode::Bytes && is_utf8(bytes) => write::string(output, bytes),
        None => write::binary(output, bytes),
    }
}
