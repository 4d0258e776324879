//! An envelope as an Avro datum, which is also a row of Parquet.
//!
//! The schema follows the settings and not the records, so no record ever starts a new file.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sluicebox_record::RecordBatch;

use super::{Content, Parts, Shape, is_text};
use crate::avro::binary::{patch_long, put_bytes, put_long};
use crate::text::is_utf8;
use crate::{Decode, wire};

/// The branches of a nullable field, and the end of an array or a map.
const NULL: u8 = 0;
const PRESENT: u8 = 2;
const END: u8 = 0;

impl Shape {
    /// With the schema of the `value`, if it is to have its own.
    pub(crate) fn avro_schema(self, value: Option<Value>) -> String {
        let Self { envelope, members, .. } = self;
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
        let fields = [
            (members.key, nullable("key", content(envelope.key))),
            (members.value, nullable("value", value.unwrap_or_else(|| content(envelope.value)))),
            (members.headers, field("headers", json!({ "type": "map", "values": ["null", "string"] }))),
            (members.metadata, field("metadata", record("Metadata", metadata))),
            (members.key, nullable("keyRaw", json!("bytes"))),
            (members.value, nullable("valueRaw", json!("bytes"))),
            (members.headers, nullable("headerList", json!({ "type": "array", "items": header }))),
        ];
        let fields = fields.into_iter().filter_map(|(is_wanted, field)| is_wanted.then_some(field));
        record("sluicebox.v1.Envelope", fields.collect()).to_string()
    }

    /// With `own_type`, the value goes in as the datum that it is in the topic.
    pub(crate) fn avro(self, batch: &RecordBatch, index: usize, own_type: bool, output: &mut Vec<u8>) {
        let (Self { envelope, members, .. }, parts) = (self, Parts::of(batch, index));
        let raw_key = members.key.then(|| content(output, parts.key, envelope.key));
        let raw_value = members.value.then(|| match parts.value.and_then(|value| value.raw) {
            Some(raw) if own_type => datum(output, raw),
            _ => content(output, parts.value, envelope.value),
        });
        let is_exact = members.headers.then(|| header_map(output, &parts));
        if members.metadata {
            output.push(if parts.timestamp().is_some() { PRESENT } else { NULL });
            parts.timestamp().inspect(|&timestamp| put_long(output, timestamp));
            put_bytes(output, batch.partition().map_or("", |it| &it.topic).as_bytes());
            put_long(output, batch.partition().map_or(-1, |it| it.partition).into());
            put_long(output, batch.position(index).offset as i64);
        }
        [raw_key, raw_value].into_iter().flatten().for_each(|raw| nullable(output, raw));
        match is_exact {
            Some(true) => output.push(NULL),
            Some(false) => header_list(output, &parts),
            None => {}
        }
    }
}

/// Returns `raw`, which is in a Schema Registry's wire format.
fn datum<'a>(output: &mut Vec<u8>, raw: &'a [u8]) -> Option<&'a [u8]> {
    output.push(PRESENT);
    output.extend_from_slice(raw.get(wire::PREFIX..).unwrap_or_default());
    Some(raw)
}

fn header_list(output: &mut Vec<u8>, parts: &Parts<'_>) {
    output.push(PRESENT);
    put_long(output, parts.headers().count() as i64);
    for (name, value) in parts.headers() {
        put_bytes(output, name);
        nullable(output, value);
    }
    output.push(END);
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
