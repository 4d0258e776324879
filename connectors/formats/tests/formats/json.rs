//! JSON in every layout.

mod damage;
mod oracle;
mod presets;

use sluicebox_formats::{Format, MAX_NESTING, ReadSettings};
use sluicebox_record::{Cause, MIB, Position};

use crate::support::{Read, decode, read, read_with};

const JSON: Format = Format::Json(None);

fn at(path: &str) -> Format {
    Format::Json(Some(path.parse().unwrap()))
}

/// Each rejection's line and bytes.
fn letters(read: &Read) -> Vec<(u64, &str)> {
    let letters = read.rejections.iter().map(|it| (it.position.unwrap().line, it.data.as_deref()));
    letters.map(|(line, data)| (line, str::from_utf8(data.unwrap_or_default()).unwrap())).collect()
}

#[track_caller]
fn read_limited(format: Format, max_record_size: usize, object: &str) -> Read {
    let settings = ReadSettings { max_record_size, ..format.into() };
    let whole = read_with("object", &settings, object.as_bytes(), usize::MAX);
    assert_eq!(read_with("object", &settings, object.as_bytes(), 4099), whole);
    whole
}

#[test]
fn lines_pass_byte_for_byte() {
    let read =
        read(&JSON, "\u{feff}{\"a\": 1.10e400 }\r\n\r\n \n  \"é\\u00e9\"\n12345678901234567890123\nnull");
    assert_eq!(read.texts(), ["{\"a\": 1.10e400 }", "\"é\\u00e9\"", "12345678901234567890123", "null"]);
    assert_eq!(read.positions[..2], [Position { line: 1, offset: 3 }, Position { line: 4, offset: 27 }]);
    assert_eq!((read.skipped, read.causes()), (2, vec![]));
}

#[test]
fn values_need_no_separator() {
    let read = read(&JSON, r#"{"a":"}{"}{"b":"\"}{"} {}[1,2][3] 4 "five"[]{}"#);
    assert_eq!(
        read.texts(),
        [r#"{"a":"}{"}"#, r#"{"b":"\"}{"}"#, "{}", "1", "2", "3", "4", "\"five\"", "{}"]
    );
    assert_eq!(read.causes(), []);
}

#[test]
fn values_that_span_lines_are_compacted() {
    let read =
        read(&JSON, "[\r\n  {\r\n    \"a b\": [1, 2.50]\r\n  },\r\n  { \"c\": \"\\\" \" }\r\n]{\n\"d\" : 1}");
    assert_eq!(read.texts(), [r#"{"a b":[1,2.50]}"#, r#"{ "c": "\" " }"#, r#"{"d":1}"#]);
    assert!(read.positions.iter().map(|position| position.line).eq([2, 5, 6]));
}

#[test]
fn a_path_has_many_spellings() {
    let object =
        r#"{"items":[0],"d\u0061ta":{"x":{"items":[0]},"items":[1,[2]],"y":"]"}}{"data":{"items":[]}}"#;
    for path in ["data.items", "$.data.items[*]", ".data.items[]", "/data/items", "$['data'].\"items\""] {
        let read = read(&at(path), object);
        assert_eq!((read.texts(), read.causes()), (vec!["1", "[2]"], vec![]), "{path}");
    }
    for path in ["[1].\"a/b\"", "/1/a~1b"] {
        assert_eq!(read(&at(path), r#"[{"a/b":[1]},{"a/b":[2]}]"#).texts(), ["2"]);
    }
    for path in ["$", "."] {
        assert_eq!(read(&at(path), "[1,\n2]\n[3]").texts(), ["[1,2]", "[3]"]);
    }
    let only_arrays = read(&at("$[*]"), "[1]\n{}");
    assert_eq!((only_arrays.texts(), letters(&only_arrays)), (vec!["1"], vec![(2, "{}")]));
}

#[test]
fn a_value_without_the_array_is_rejected_by_the_name_of_the_path() {
    let read = read(&at("a.b"), "{\"a\":{\"b\":null}}\n{\"b\":[1]}\n7\n{\"a\":{\"b\":[2]}}\n[3]");
    assert_eq!(read.texts(), ["2"]);
    assert_eq!(letters(&read), [(1, r#"{"a":{"b":null}}"#), (2, r#"{"b":[1]}"#), (3, "7"), (5, "[3]")]);
    assert!(read.rejections.iter().all(|it| it.cause == Cause::BadField && it.message.contains("`a.b`")));
}

#[test]
fn the_size_limit_applies_to_each_record_as_it_is_sent() {
    let long = format!("\"{}\"", "x".repeat(300_000));
    let object = format!("{long}\n[1,{long},\"123456789\",{{\n  \"abcd\": 2\n}}]\n[{{\"abcde\":\n2}}]");
    let read = read_limited(JSON, 10, &object);
    assert_eq!((read.texts(), read.causes()), (vec!["1", r#"{"abcd":2}"#], vec![Cause::RecordTooLarge; 4]));
    assert!(read.rejections.iter().map(|it| it.size.unwrap()).eq([300_002, 300_002, 11, 11]));
}

#[test]
fn large_records_arrive_whole() {
    let long = "x".repeat(600_000);
    let read = read_limited(JSON, MIB, &format!("\"{long}\"\n[{{\n \"{long}\": 1\n}},2]{{}}"));
    assert!(read.texts() == [&format!("\"{long}\""), &format!("{{\"{long}\":1}}"), "2", "{}"]);
}

#[test]
fn a_value_that_is_too_deep_is_one_rejection() {
    let nested = |levels| "{\"a\":[".repeat(levels / 2) + &"]}".repeat(levels / 2);
    let (deepest, deeper) = (nested(MAX_NESTING), nested(MAX_NESTING + 2));
    let read = read(&JSON, format!("{deepest}\n{deeper}\n[{deeper},1]\n{}\n2\n3", "[".repeat(1000)));
    assert_eq!((read.texts(), read.causes()), (vec![&deepest, "1", "2", "3"], vec![Cause::TooDeep; 3]));
}

#[test]
fn neither_an_array_nor_its_neighbours_are_held() {
    let (item, count) = (format!("\"{}\",", "x".repeat(1000)), 1500);
    let items = item.repeat(count);
    let object = format!(r#"{{"before":[{items}0],"Records":[{items}0],"after":"{}"}}"#, "x".repeat(MIB));
    let memory = sluicebox_record::Pool::new(512 << 10).account();
    let settings = std::sync::Arc::new(at("Records").into());
    let chunks = object.as_bytes().chunks(50_000).map(bytes::Bytes::copy_from_slice).collect::<Vec<_>>();
    let flow = sluicebox_formats::records("object", &settings, None, &memory);
    let elements = sluicebox_engine::Source::from_iter(chunks).via(flow);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let read = Read::from_iter(runtime.block_on(async { elements.to_vec().await }).unwrap());
    assert_eq!((read.records.len(), read.causes()), (count + 1, vec![]));
}

#[test]
fn records_before_a_break_in_the_compression_are_delivered() {
    use std::io::Write;
    let items: String = (0..5000).map(|number| format!("{{\"n\":{number}}},")).collect();
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    write!(encoder, "[{items}0]").unwrap();
    let read =
        Read::from_iter(decode("a.json.gz", &JSON.into(), &encoder.finish().unwrap()[..20_000], 999, MIB));
    assert_eq!(read.causes(), [Cause::Corrupt]);
    assert!(read.records.len() > 1800 && items.starts_with(&(read.texts().join(",") + ",")));
}
