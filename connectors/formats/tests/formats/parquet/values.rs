//! Types, nesting, encodings and codecs.

use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};
use serde_json::{Value, json};
use sluicebox_formats::Format;
use sluicebox_record::MIB;

use super::{Column, Values, bytes, integers, plain, write};
use crate::support::{Read, decode, read};

/// The rows and the Avro schema of a file with one row group.
fn rows(fields: &str, columns: Vec<Column>) -> (Vec<String>, Value) {
    let file = write(fields, plain(), &[columns]);
    let elements = decode("file", &Format::Auto.into(), &file, usize::MAX, 256 * MIB);
    let schema = elements[0].as_ref().unwrap().schema().unwrap().clone();
    apache_avro::Schema::parse_str(&schema).unwrap();
    let read = Read::from_iter(elements);
    assert_eq!(read.rejections, []);
    (read.texts().into_iter().map(String::from).collect(), serde_json::from_str(&schema).unwrap())
}

#[test]
fn every_type_has_its_spelling_and_an_avro_type() {
    let floats = |value| Column::of(Values::Floats(vec![value]));
    let interval = [1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0];
    let cases = [
        ("boolean v", Column::of(Values::Booleans(vec![true])), "true", "boolean"),
        ("int32 v", integers([-1]), "-1", "int"),
        ("int32 v (UINT_32)", integers([-1]), "4294967295", "long"),
        ("int64 v (INTEGER(64,false))", integers([-1]), "18446744073709551615", "decimal"),
        ("float v", floats(1.1), "1.1", "float"),
        ("double v", floats(f64::NAN), r#""NaN""#, "double"),
        ("fixed_len_byte_array(2) v (FLOAT16)", bytes([[0, 0xC1]]), "-2.5", "float"),
        ("int32 v (DECIMAL(9,3))", integers([-5]), "-0.005", "decimal"),
        ("int64 v (DECIMAL(18,1))", integers([999_999_999_999_999_999]), "99999999999999999.9", "decimal"),
        ("binary v (DECIMAL(50,2))", bytes([[1, 0]]), "2.56", "decimal"),
        ("fixed_len_byte_array(20) v (DECIMAL(45,1))", bytes([[0xFF; 20]]), "-0.1", "decimal"),
        ("binary v (STRING)", bytes(["é\"\n"]), r#""é\"\n""#, "string"),
        ("binary v (ENUM)", bytes(["red"]), r#""red""#, "string"),
        ("binary v (JSON)", bytes(["[1]"]), r#""[1]""#, "string"),
        ("binary v", bytes(["hi"]), r#""aGk=""#, "bytes"),
        (
            "fixed_len_byte_array(16) v (UUID)",
            bytes([[1; 16]]),
            r#""01010101-0101-0101-0101-010101010101""#,
            "uuid",
        ),
        ("int32 v (DATE)", integers([-1]), r#""1969-12-31""#, "date"),
        ("int32 v (TIME_MILLIS)", integers([1]), r#""00:00:00.001""#, "time-millis"),
        ("int64 v (TIME(NANOS,false))", integers([1]), r#""00:00:00.000000001""#, "string"),
        ("int64 v (TIMESTAMP_MILLIS)", integers([1]), r#""1970-01-01T00:00:00.001Z""#, "timestamp-millis"),
        (
            "int64 v (TIMESTAMP(MICROS,false))",
            integers([1]),
            r#""1970-01-01T00:00:00.000001""#,
            "local-timestamp-micros",
        ),
        (
            "fixed_len_byte_array(12) v (INTERVAL)",
            bytes([interval]),
            r#"{"months":1,"days":2,"milliseconds":3}"#,
            "record",
        ),
    ];
    for (field, column, text, avro) in cases {
        let (rows, schema) = rows(&format!("optional {field};"), vec![column.levels(&[1, 0], &[])]);
        assert_eq!(rows, [format!(r#"{{"v":{text}}}"#), r#"{"v":null}"#.into()], "{field}");
        let (union, default) = (&schema["fields"][0]["type"], schema["fields"][0].get("default"));
        let name = union[1].get("logicalType").or(union[1].get("type")).unwrap_or(&union[1]);
        assert_eq!((&union[0], name, default), (&json!("null"), &json!(avro), Some(&Value::Null)), "{field}");
    }
}

#[test]
fn null_and_empty_lists_and_null_items_stay_apart() {
    let fields = "optional group v (LIST) { repeated group list { optional int32 element; } }";
    let (rows, _) = rows(fields, vec![integers([1, 2]).levels(&[0, 1, 3, 2, 3], &[0, 0, 0, 1, 1])]);
    assert_eq!(rows, [r#"{"v":null}"#, r#"{"v":[]}"#, r#"{"v":[1,null,2]}"#]);
}

#[test]
fn older_forms_of_lists_and_maps_are_read() {
    let (one, objects) = ("{ required int32 a; }", r#"[{"a":1},{"a":2}]"#);
    let pair = "required int32 value;";
    let cases = [
        ("repeated int32 v;".into(), 1, "[1,2]"),
        (format!("repeated group v {one}"), 1, objects),
        ("required group v (LIST) { repeated int32 item; }".into(), 1, "[1,2]"),
        (format!("required group v (LIST) {{ repeated group array {one} }}"), 1, objects),
        (format!("required group v (LIST) {{ repeated group v_tuple {one} }}"), 1, objects),
        (format!("required group v (LIST) {{ repeated group bag {one} }}"), 1, "[1,2]"),
        (format!("required group v (MAP) {{ repeated group keys {one} }}"), 1, "[1,2]"),
        (
            format!(
                "required group v (MAP_KEY_VALUE) {{ repeated group map {{ required int32 key; {pair} }} }}"
            ),
            2,
            r#"{"1":1,"2":2}"#,
        ),
        (
            format!("required group v (MAP) {{ repeated group map {{ required group key {one} {pair} }} }}"),
            2,
            r#"[{"key":{"a":1},"value":1},{"key":{"a":2},"value":2}]"#,
        ),
    ];
    for (fields, columns, text) in cases {
        let (rows, _) = rows(&fields, vec![integers([1, 2]).levels(&[1, 1], &[0, 1]); columns]);
        assert_eq!(rows, [format!(r#"{{"v":{text}}}"#)], "{fields}");
    }
}

/// Files of the same rows in every encoding and codec, with small pages, and those rows.
pub(super) fn variants(count: i64) -> (Vec<Vec<u8>>, Vec<String>) {
    let fields = "required int64 n; optional binary s (STRING); repeated int32 l; required boolean b;";
    let (number, text) =
        (|row: i64| row.wrapping_mul(0x1234_5678_9ABC_DEF1), |row| format!("row {}", row / 2));
    let lengths = || (0..count).map(|row| row % 4);
    let definitions =
        Vec::from_iter(lengths().flat_map(|length| vec![length.min(1) as i16; length.max(1) as usize]));
    let repetitions =
        Vec::from_iter(lengths().flat_map(|length| (0..length.max(1)).map(|item| item.min(1) as i16)));
    let present = Vec::from_iter((0..count).map(|row| i16::from(row % 3 > 0)));
    let group = vec![
        integers((0..count).map(number)),
        bytes((0..count).filter(|row| row % 3 > 0).map(text)).levels(&present, &[]),
        integers(lengths().flat_map(|length| 0..length)).levels(&definitions, &repetitions),
        Column::of(Values::Booleans((0..count).map(|row| row % 5 == 0).collect())),
    ];
    let encoded = |numbers, strings| {
        let builder =
            plain().set_column_encoding("n".into(), numbers).set_column_encoding("l".into(), numbers);
        builder.set_column_encoding("s".into(), strings)
    };
    let codecs = ["snappy", "gzip(1)", "brotli(1)", "lz4", "lz4_raw", "zstd(1)"];
    let codecs = codecs.map(|codec| plain().set_compression(codec.parse::<Compression>().unwrap()));
    let encodings = [
        plain(),
        WriterProperties::builder().set_dictionary_page_size_limit(100),
        encoded(Encoding::DELTA_BINARY_PACKED, Encoding::DELTA_BYTE_ARRAY),
        encoded(Encoding::BYTE_STREAM_SPLIT, Encoding::DELTA_LENGTH_BYTE_ARRAY),
    ];
    let files = encodings.into_iter().chain(codecs).flat_map(|builder| {
        let builder = builder.set_write_batch_size(5).set_data_page_row_count_limit(count as usize / 2);
        [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0].map(|version| {
            write(fields, builder.clone().set_writer_version(version), &[group.clone(), group.clone()])
        })
    });
    let rows = (0..count).chain(0..count).map(|row| {
        let (s, l) = (json!((row % 3 > 0).then(|| text(row))), json!(Vec::from_iter(0..row % 4)));
        format!(r#"{{"n":{},"s":{s},"l":{l},"b":{}}}"#, number(row), row % 5 == 0)
    });
    (files.collect(), rows.collect())
}

#[test]
fn every_encoding_codec_and_page_version_gives_the_same_rows() {
    let (files, rows) = variants(300);
    for (index, file) in files.iter().enumerate() {
        let read = Read::from_iter(decode("file", &Format::Parquet.into(), file, 999, 256 * MIB));
        assert_eq!(
            (read.texts(), &read.rejections),
            (rows.iter().map(String::as_str).collect(), &vec![]),
            "{index}"
        );
    }
}

#[test]
fn rows_are_numbered_across_groups_and_point_to_theirs() {
    let groups = [vec![integers(0..2)], vec![integers([])], vec![integers(2..3)]];
    let positions = read(&Format::Auto, write("required int64 n;", plain(), &groups)).positions;
    assert_eq!(Vec::from_iter(positions.iter().map(|position| position.line)), [1, 2, 3]);
    assert_eq!([positions[0].offset, positions[1].offset], [4, 4]);
    assert!(positions[2].offset > 20);
    assert_eq!(read(&Format::Auto, write("required int64 n;", plain(), &[])), Read::default());
}
