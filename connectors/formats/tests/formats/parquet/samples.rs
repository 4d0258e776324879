//! Files from other writers. The expected values are those that pyarrow reads.

use serde_json::{Value, json};
use sluicebox_formats::Format;

use crate::support::{read_with, sample};

fn rows(path: &str) -> Option<Vec<Value>> {
    let read = read_with(path, &Format::Auto.into(), &sample(path)?, 1000);
    assert_eq!(read.rejections, [], "{path}");
    Some(read.records.iter().map(|row| serde_json::from_slice(row).unwrap()).collect())
}

#[test]
fn samples_agree_with_pyarrow() {
    let cases = [
        ("alltypes_plain.snappy", 2, "/1/timestamp_col", json!("2009-04-01T00:01:00.000000000")),
        ("hadoop_lz4_compressed", 4, "/3/v11", json!(7.7)),
        ("int32_decimal", 24, "/23/value", json!(24.0)),
        ("nested_lists.snappy", 3, "/0/a", json!([[["a", "b"], ["c"]], [null, ["d"]]])),
        ("nested_maps.snappy", 6, "/0/a", json!({"a": {"1": true, "2": false}})),
        ("single_nan", 1, "/0/mycol", Value::Null),
        // The year that Spark was given, which pyarrow's nanoseconds cannot hold.
        ("int96_from_spark", 6, "/5/a", json!("+290000-12-30T23:00:00.000000000")),
    ];
    for (name, count, pointer, value) in cases {
        let Some(rows) = rows(&format!("parquet/{name}.parquet")) else { return };
        assert_eq!((rows.len(), json!(rows).pointer(pointer)), (count, Some(&value)), "{name}");
    }
    assert!(rows("connect/1.parquet").is_none_or(|rows| rows.len() == 200));
}

#[test]
fn the_delta_sample_agrees_with_its_csv() {
    let Some(rows) = rows("parquet/delta_encoding_optional_column.parquet") else { return };
    let csv =
        String::from_utf8(sample("parquet/delta_encoding_optional_column_expect.csv").unwrap()).unwrap();
    let mut lines = csv.lines();
    let names = Vec::from_iter(lines.next().unwrap().split(',').map(|name| name.trim_matches(['"', ' '])));
    let cell = |value: &Value| {
        if value.is_number() { format!("\"{value}\"") } else { value.to_string().replace("null", "") }
    };
    let line = |row: &Value| Vec::from_iter(names.iter().map(|name| cell(&row[name]))).join(",");
    assert_eq!(Vec::from_iter(rows.iter().map(line)), Vec::from_iter(lines));
}
