//! Avro container files: a small one for each type, and one for each codec.

use anyhow::Result;
use flate2::Compression;
use flate2::read::DeflateEncoder;

use super::{bzip2, drained, xz, zstd};
use crate::reading::LEAD_SIZE;

const SYNC_MARKER: &[u8; 16] = b"0123456789abcdef";

/// A type, a value of it in the binary encoding, and that value as JSON.
pub const TYPES: &[(&str, &[u8], &str)] = &[
    (r#""boolean""#, b"\x01", "true"),
    (r#""long""#, b"\xFF\x01", "-128"),
    (r#""float""#, b"\0\0\xC0\x3F", "1.5"),
    (r#""double""#, b"\0\0\0\0\0\0\xF8\x3F", "1.5"),
    (r#""bytes""#, b"\x04hi", r#""aGk=""#),
    (r#"["null","string","int"]"#, b"\x02\x06\"\xC3\xA9", r#""\"é""#),
    (r#"{"type":"enum","name":"E","symbols":["A","B"]}"#, b"\x02", r#""B""#),
    (r#"{"type":"fixed","name":"F","size":2}"#, b"hi", r#""aGk=""#),
    (r#"{"type":"array","items":"int"}"#, b"\x03\x04\x02\x04\0", "[1,2]"),
    (r#"{"type":"array","items":"null"}"#, b"\x04\0", "[null,null]"),
    (r#"{"type":"map","values":"string"}"#, b"\x02\x02k\x02v\0", r#"{"k":"v"}"#),
    (r#"["null","Row"]"#, b"\x02\x04\0", r#"{"id":2,"value":null}"#),
    (r#"{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}"#, b"\x04\xFB\x2E", "-12.34"),
    (
        r#"{"type":"string","logicalType":"uuid"}"#,
        b"\x4800000000-0000-0000-0000-000000000001",
        r#""00000000-0000-0000-0000-000000000001""#,
    ),
    (r#"{"type":"int","logicalType":"date"}"#, b"\x02", r#""1970-01-02""#),
    (r#"{"type":"long","logicalType":"time-micros"}"#, b"\x02", r#""00:00:00.000001""#),
    (r#"{"type":"long","logicalType":"timestamp-millis"}"#, b"\x02", r#""1970-01-01T00:00:00.001Z""#),
    (r#"{"type":"long","logicalType":"local-timestamp-nanos"}"#, b"\0", r#""1970-01-01T00:00:00""#),
    (
        r#"{"type":"fixed","name":"D","size":12,"logicalType":"duration"}"#,
        b"\x01\0\0\0\x02\0\0\0\x03\0\0\0",
        r#"{"months":1,"days":2,"milliseconds":3}"#,
    ),
];

/// A record of an `id` and a `value` of this type.
pub fn schema(kind: &str) -> String {
    let fields = format!(r#"[{{"name":"id","type":"int","default":0}},{{"name":"value","type":{kind}}}]"#);
    format!(r#"{{"type":"record","name":"Row","fields":{fields}}}"#)
}

pub fn files() -> Result<Vec<Vec<u8>>> {
    let two_rows = |value: &[u8]| [b"\x02", value].concat().repeat(2);
    let mut files = Vec::from_iter(TYPES.iter().map(|(kind, value, _)| file(kind, "null", &two_rows(value))));
    let (kind, value, _) = TYPES[0];
    let rows = two_rows(value);
    let snappy = snap::raw::Encoder::new().compress_vec(&rows)?;
    let blocks = [
        ("deflate", drained(DeflateEncoder::new(&rows[..], Compression::fast()))?),
        ("snappy", [&snappy[..], &crc32fast::hash(&rows).to_be_bytes()].concat()),
        ("zstandard", zstd(&rows)?),
        ("bzip2", bzip2(&rows)?),
        ("xz", xz(&rows)?),
    ];
    files.extend(blocks.map(|(codec, block)| file(kind, codec, &block)));
    Ok(files)
}

/// A file that holds a block of two rows twice.
fn file(kind: &str, codec: &str, block: &[u8]) -> Vec<u8> {
    // Spaces give mutations of the schema room, and put the blocks where chunks are cut.
    let schema = format!("{:LEAD_SIZE$}", schema(kind));
    let metadata = ["avro.schema", &schema, "avro.codec", codec].map(|text| sized(text.as_bytes()));
    let block = [&b"\x04"[..], &sized(block), SYNC_MARKER].concat();
    [&b"Obj\x01\x04"[..], &metadata.concat(), b"\0", SYNC_MARKER, &block, &block].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    let (mut out, mut zigzag) = (Vec::new(), bytes.len() << 1);
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    [&out, &[zigzag as u8][..], bytes].concat()
}
