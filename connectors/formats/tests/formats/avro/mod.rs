//! Avro, checked against apache-avro's writer and against files that are put together by hand.

mod container;
mod damage;
mod encode;
mod schemas;

use std::io::Write;

use serde_json::{Value, json};

const SYNC: &[u8; 16] = b"0123456789abcdef";
const CODECS: [&str; 6] = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"];

fn long(value: i64) -> Vec<u8> {
    let mut rest = (value << 1 ^ value >> 63) as u64;
    let mut bytes = Vec::new();
    while rest > 0x7F {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    [bytes, vec![rest as u8]].concat()
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}

fn header(schema: &str, codec: &str) -> Vec<u8> {
    let entries = ["avro.schema", schema, "avro.codec", codec].map(sized).concat();
    [b"Obj\x01", &long(2)[..], &entries, &[0], SYNC].concat()
}

fn block(rows: i64, data: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(rows)[..], &sized(data), SYNC].concat()
}

/// A file with one block that is not compressed.
fn file(schema: &str, rows: i64, data: impl AsRef<[u8]>) -> Vec<u8> {
    [header(schema, "null"), block(rows, data)].concat()
}

fn pack(codec: &str, data: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder: Box<dyn Write> = match codec {
        "deflate" => Box::new(flate2::write::DeflateEncoder::new(&mut packed, flate2::Compression::fast())),
        "zstandard" => Box::new(zstd::Encoder::new(&mut packed, 1).unwrap().auto_finish()),
        "bzip2" => Box::new(bzip2::write::BzEncoder::new(&mut packed, bzip2::Compression::fast())),
        "xz" => Box::new(liblzma::write::XzEncoder::new(&mut packed, 0).auto_finish()),
        "snappy" => {
            let block = snap::raw::Encoder::new().compress_vec(data).unwrap();
            return [&block[..], &crc32fast::hash(data).to_be_bytes()].concat();
        }
        _ => return data.to_vec(),
    };
    encoder.write_all(data).unwrap();
    drop(encoder);
    packed
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

fn decimal(precision: u32, scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

fn fixed(size: u32, logical: &str) -> Value {
    json!({"type": "fixed", "name": "F", "size": size, "logicalType": logical, "precision": 4, "scale": 1})
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = Value::from_iter(fields.iter().map(|(name, kind)| json!({"name": name, "type": kind})));
    json!({"type": "record", "name": name, "fields": fields})
}

/// A schema, a datum and its JSON, for every type.
fn every_type() -> Vec<(Value, Vec<u8>, &'static str)> {
    let two_to_the_128 = [&[1], &[0; 16][..]].concat();
    let list = record("List", &[("next", json!(["null", "List"]))]);
    vec![
        (json!("null"), vec![], "null"),
        (json!("boolean"), vec![1], "true"),
        (json!("int"), long(i32::MIN.into()), "-2147483648"),
        (json!("long"), long(i64::MIN), "-9223372036854775808"),
        (json!("float"), 0.1f32.to_le_bytes().into(), "0.1"),
        (json!("double"), f64::NEG_INFINITY.to_le_bytes().into(), r#""-Infinity""#),
        (json!("string"), sized("é\"\n\0"), r#""é\"\n\u0000""#),
        (json!("bytes"), sized([0xFF, 0]), r#""/wA=""#),
        (fixed(2, "unknown"), vec![0xFF, 0], r#""/wA=""#),
        (json!({"type": "enum", "name": "E", "symbols": ["A", "B"]}), long(1), r#""B""#),
        (json!({"type": "array", "items": ["long", "string"]}), vec![4, 0, 2, 2, 2, b'1', 0], r#"[1,"1"]"#),
        (json!({"type": "map", "values": "null"}), vec![2, 2, b'k', 0], r#"{"k":null}"#),
        (list, vec![2, 0], r#"{"next":{"next":null}}"#),
        (decimal(4, 3), sized([0x80]), "-0.128"),
        (decimal(4, 2), sized([0]), "0.00"),
        (decimal(40, 1), sized(two_to_the_128), "34028236692093846346337460743176821145.6"),
        (decimal(1, 2), sized([1]), r#""AQ==""#),
        (fixed(3, "decimal"), vec![0xFF, 0xFF, 0x38], "-20.0"),
        (fixed(1, "decimal"), vec![1], r#""AQ==""#),
        (logical("bytes", "big-decimal"), sized([sized([0, 150]), long(2)].concat()), "1.50"),
        (logical("bytes", "big-decimal"), sized([sized([7]), long(-1_000_000_000)].concat()), "7e1000000000"),
        (fixed(16, "uuid"), (0..16).collect(), r#""00010203-0405-0607-0809-0a0b0c0d0e0f""#),
        (
            fixed(12, "duration"),
            vec![1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0],
            r#"{"months":1,"days":2,"milliseconds":3}"#,
        ),
        (logical("int", "date"), long(20_820), r#""2027-01-02""#),
        (logical("string", "date"), sized("soon"), r#""soon""#),
        (logical("int", "time-millis"), long(1), r#""00:00:00.001""#),
        (logical("long", "time-micros"), long(-1), "-1"),
        (logical("long", "timestamp-millis"), long(i64::MAX), r#""+292278994-08-17T07:12:55.807Z""#),
        (logical("long", "timestamp-micros"), long(i64::MIN), r#""-290308-12-21T19:59:05.224192Z""#),
        (logical("long", "timestamp-nanos"), long(-1), r#""1969-12-31T23:59:59.999999999Z""#),
        (logical("long", "local-timestamp-millis"), long(1), r#""1970-01-01T00:00:00.001""#),
    ]
}
