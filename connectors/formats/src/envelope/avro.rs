//! An envelope as an Avro datum, which is also a row of Parquet.
//!
//! The schema follows the settings and not the records, so no record ever starts a new file.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sluicebox_record::RecordBatch;

use super::{Content, Envelope, Parts, is_text, is_utf8};
use crate::Decode;
use crate::avro::binary::{patch_long, put_bytes, put_long};

/// The branches of a nullable field, and the end of an array or a map.
const NULL: u8 = 0;
const PRESENT: u8 = 2;
const END: u8 = 0;

impl Envelope {
    /// The schema of what [`avro`](Self::avro) writes.
    pub fn avro_schema(self) -> String {
        let field = |name, kind| json!({ "name": name, "type": kind });
        let nullable = |name, kind| json!({ "name": name, "type": ["null", kind], "default": null });
        let record = |name, fields| json!({ "type": "record", "name": name, "fields": fields });
        let content = |decode| json!(if is_string(decode) { "string" } else { "bytes" });
        let metadata = vec![
            nullable("timestamp", json!("long")),
            field("topic", json!("string")),
            field("partition", json!("int")),
            field("offset", json!("long")),
        ];
        let header = record("Header", vec![field("name", json!("bytes")), nullable("value", json!("bytes"))]);
        let fields = vec![
            nullable("key", content(self.key)),
            nullable("value", content(self.value)),
            field("headers", json!({ "type": "map", "values": ["null", "string"] })),
            field("metadata", record("Metadata", metadata)),
            nullable("keyRaw", json!("bytes")),
            nullable("valueRaw", json!("bytes")),
            nullable("headerList", json!({ "type": "array", "items": header })),
        ];
        record("sluicebox.v1.Envelope", fields).to_string()
    }

    /// Appends the record at `index` of a batch that was consumed from a partition.
    pub fn avro(self, batch: &RecordBatch, index: usize, output: &mut Vec<u8>) {
        let parts = Parts::of(batch, index);
        let raw = [content(output, parts.key, self.key), content(output, parts.value, self.value)];
        let is_exact = header_map(output, &parts);

        output.push(if parts.timestamp().is_some() { PRESENT } else { NULL });
        parts.timestamp().inspect(|&timestamp| put_long(output, timestamp));
        put_bytes(output, batch.partition().map_or("", |it| &it.topic).as_bytes());
        put_long(output, batch.partition().map_or(-1, |it| it.partition).into());
        put_long(output, batch.position(index).offset as i64);

        raw.into_iter().for_each(|raw| nullable(output, raw));
        if is_exact {
            return output.push(NULL);
        }
        output.push(PRESENT);
        put_long(output, parts.headers().count() as i64);
        for (name, value) in parts.headers() {
            put_bytes(output, name);
            nullable(output, value);
        }
        output.push(END);
    }
}

fn is_string(decode: Decode) -> bool {
    !matches!(decode, Decode::Auto | Decode::Bytes)
}

#[inline]
fn nullable(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
    let Some(bytes) = bytes else { return output.push(NULL) };
    output.push(PRESENT);
    put_bytes(output, bytes);
}

/// Returns the raw bytes, unless they are what it wrote.
#[inline]
fn content<'a>(output: &mut Vec<u8>, content: Option<Content<'a>>, decode: Decode) -> Option<&'a [u8]> {
    match content {
        Some(Content { bytes, raw }) if is_string(decode) && !is_utf8(bytes) => {
            nullable(output, Some(String::from_utf8_lossy(bytes).as_bytes()));
            raw.or(Some(bytes))
        }
        _ => {
            nullable(output, content.map(|content| content.bytes));
            content?.raw
        }
    }
}

#[inline]
fn header_map(output: &mut Vec<u8>, parts: &Parts<'_>) -> bool {
    let (start, mut count) = (output.len(), 0);
    output.push(END);
    let is_exact = parts.header_map(|(name, value)| {
        count += 1;
        put_bytes(output, name);
        match value {
            Some(binary) if !is_text(binary) => {
                nullable(output, Some(BASE64_STANDARD.encode(binary).as_bytes()))
            }
            text => nullable(output, text),
        }
    });
    if count > 0 {
        patch_long(output, start, count);
        output.push(END);
    }
    is_exact
}
