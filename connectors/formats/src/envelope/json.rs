//! An envelope as one line of JSON.

use sluicebox_record::{ObjectId, RecordBatch};

use super::{Content, Envelope, Parts, Shape, is_text};
use crate::Decode;
use crate::json::{self, write};
use crate::text::is_utf8;

impl Envelope {
    /// Appends the record at `index`, without a line end. The metadata of one that was not consumed
    /// from a partition is its position in `object`.
    pub fn json(self, batch: &RecordBatch, index: usize, object: Option<&ObjectId>, output: &mut Vec<u8>) {
        Shape::from(self).json(batch, index, object, output);
    }

    /// Appends each record as [`json`](Self::json) does, with a line end.
    pub fn json_lines(self, batch: &RecordBatch, object: Option<&ObjectId>, output: &mut Vec<u8>) {
        let mut shared = Vec::new();
        source(&mut shared, batch, object);
        for index in 0..batch.len() {
            Shape::from(self).write(batch, index, output, |output| output.extend_from_slice(&shared));
            output.push(b'\n');
        }
    }
}

impl Shape {
    /// It has at least one member.
    pub(crate) fn json(
        self,
        batch: &RecordBatch,
        index: usize,
        object: Option<&ObjectId>,
        output: &mut Vec<u8>,
    ) {
        self.write(batch, index, output, |output| source(output, batch, object));
    }

    #[inline]
    fn write(
        self,
        batch: &RecordBatch,
        index: usize,
        output: &mut Vec<u8>,
        source: impl FnOnce(&mut Vec<u8>),
    ) {
        let (Self { envelope, members, typed }, parts, start) = (self, Parts::of(batch, index), output.len());
        if members.key {
            content(output, "key", parts.key, envelope.key, typed);
        }
        if members.value {
            content(output, "value", parts.value, envelope.value, typed);
        }
        if members.headers {
            headers(output, &parts, typed);
        }
        if members.metadata {
            source(output);
            place(output, batch, index);
            if let Some(timestamp) = parts.timestamp() {
                output.extend_from_slice(br#","timestamp":"#);
                write::integer(output, timestamp);
            }
            output.push(b'}');
        }
        // Each member has begun with a comma.
        output[start] = b'{';
        output.push(b'}');
    }
}

#[inline]
fn name(output: &mut Vec<u8>, member: &str, suffix: &str) {
    output.push(b'"');
    output.extend_from_slice(member.as_bytes());
    output.extend_from_slice(suffix.as_bytes());
    output.extend_from_slice(b"\":");
}

/// Inlined, so that the member's name is a constant and copying it is no call.
#[cfg_attr(not(debug_assertions), inline(always))]
fn content(output: &mut Vec<u8>, member: &str, content: Option<Content<'_>>, decode: Decode, typed: bool) {
    output.push(b',');
    name(output, member, "");
    let Some(Content { bytes, mut raw }) = content else { return output.extend_from_slice(b"null") };
    // A bare `123` or `null` would read back as something else, unless the raw bytes go with it.
    let may_embed = raw.is_some() || matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['));
    let is_opaque = matches!(decode, Decode::Bytes | Decode::String);
    match (may_embed && !is_opaque).then(|| json::member_value(bytes)).flatten() {
        Some(value) if is_utf8(value) => {
            let start = output.len();
            output.extend_from_slice(value);
            if typed || value.len() < bytes.len() || memchr::memchr2(b'\n', b'\r', value).is_some() {
                json::compact(output, start);
                raw = raw.or(Some(bytes));
            }
        }
        _ if decode == Decode::String && is_utf8(bytes) => write::string(output, bytes),
        _ => text_or_binary(output, member, bytes, decode != Decode::Bytes && is_text(bytes)),
    }
    if let Some(raw) = raw {
        output.push(b',');
        name(output, member, "Raw");
        write::binary(output, raw);
    }
}

fn text_or_binary(output: &mut Vec<u8>, member: &str, bytes: &[u8], as_text: bool) {
    if as_text {
        return write::string(output, bytes);
    }
    write::binary(output, bytes);
    output.push(b',');
    name(output, member, "IsArray");
    output.extend_from_slice(b"true");
}

#[inline]
fn headers(output: &mut Vec<u8>, parts: &Parts<'_>, typed: bool) {
    output.extend_from_slice(br#","headers":{"#);
    let first = output.len();
    let is_exact = parts.header_map(|(name, value)| {
        output.extend((output.len() > first).then_some(b','));
        write::string(output, name);
        output.push(b':');
        match value {
            None => output.extend_from_slice(b"null"),
            Some(text) if is_text(text) => write::string(output, text),
            Some(binary) => write::binary(output, binary),
        }
    });
    output.push(b'}');
    if is_exact && !typed {
        return;
    }
    output.extend_from_slice(br#","headerList":["#);
    for (place, (name, value)) in parts.headers().enumerate() {
        output.extend((place > 0).then_some(b','));
        output.extend_from_slice(br#"{"name":"#);
        text_or_binary(output, "name", name, is_text(name));
        output.extend_from_slice(br#","value":"#);
        match value {
            None => output.extend_from_slice(b"null"),
            Some(value) => text_or_binary(output, "value", value, is_text(value)),
        }
        output.push(b'}');
    }
    output.push(b']');
}

/// The start of the metadata, which a batch's records share.
#[inline]
fn source(output: &mut Vec<u8>, batch: &RecordBatch, object: Option<&ObjectId>) {
    output.extend_from_slice(br#","metadata":{"#);
    if let Some(partition) = batch.partition() {
        output.extend_from_slice(br#""topic":"#);
        write::string(output, partition.topic.as_bytes());
        output.extend_from_slice(br#","partition":"#);
        write::integer(output, partition.partition);
        return output.extend_from_slice(br#","offset":"#);
    }
    let bucket = object.map(|object| object.bucket.as_str()).filter(|bucket| !bucket.is_empty());
    let names =
        [("bucket", bucket), ("object", object.map(|it| it.key.as_str())), ("member", batch.member())];
    for (member, text) in names {
        name(output, member, "");
        match text {
            Some(text) => write::string(output, text.as_bytes()),
            None => output.extend_from_slice(b"null"),
        }
        output.push(b',');
    }
    output.extend_from_slice(br#""position":{"line":"#);
}

/// What follows the [`source`].
#[inline]
fn place(output: &mut Vec<u8>, batch: &RecordBatch, index: usize) {
    let position = batch.position(index);
    if batch.partition().is_some() {
        return write::integer(output, position.offset);
    }
    write::integer(output, position.line);
    output.extend_from_slice(br#","offset":"#);
    write::integer(output, position.offset);
    output.push(b'}');
}
