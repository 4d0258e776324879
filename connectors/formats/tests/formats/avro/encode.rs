//! JSON to datums.

use proptest::prelude::*;
use serde_json::{Value, json};
use sluicebox_formats::AvroSchema;

use super::*;
use crate::support::seeded;

fn parse(schema: &Value) -> AvroSchema {
    AvroSchema::parse(&schema.to_string(), &[]).unwrap()
}

/// The JSON that `record` reads back as, or why it is refused.
pub(super) fn through(schema: &AvroSchema, record: &str) -> Result<String, String> {
    let (mut datum, mut json) = (Vec::new(), Vec::new());
    let encoded = schema.encoder().encode(record.as_bytes(), &mut datum);
    encoded.inspect_err(|_| assert!(datum.is_empty())).map_err(|mismatch| mismatch.to_string())?;
    let mut rest = &datum[..];
    schema.decode(&mut rest, &mut json, usize::MAX).unwrap();
    assert!(rest.is_empty());
    Ok(String::from_utf8(json).unwrap())
}

#[test]
fn every_type_gives_its_datum_back() {
    for (schema, datum, json) in every_type() {
        let mut encoded = Vec::new();
        assert_eq!(
            (parse(&schema).encoder().encode(json.as_bytes(), &mut encoded), encoded),
            (Ok(()), datum),
            "{json}"
        );
    }
}

#[test]
fn other_spellings_are_converted() {
    let instant = r#""2027-01-02T13:00:00.000Z""#;
    let cases = [
        (json!("long"), r#"" +007 ""#, "7"),
        (json!("int"), "1.5e3", "1500"),
        (json!("double"), r#"".5""#, "0.5"),
        (json!("double"), "0.10000000000000001", "0.1"),
        (json!("boolean"), r#""TRUE""#, "true"),
        (json!(["int", "null"]), r#""""#, "null"),
        (json!(["null", "string"]), r#""""#, r#""""#),
        (json!(["long", "string"]), r#""7""#, r#""7""#),
        (json!(["float", "double", "int"]), "16777217.5", "16777217.5"),
        (decimal(5, 2), r#""-1.5000""#, "-1.50"),
        (logical("long", "timestamp-millis"), r#""2027-01-02 14:00+01""#, instant),
        (logical("long", "timestamp-millis"), r#""2027-01-02T13:00:00.000000""#, instant),
        (logical("long", "timestamp-millis"), "1798894800000", instant),
    ];
    for (schema, record, expected) in cases {
        assert_eq!(through(&parse(&schema), record).as_deref(), Ok(expected), "{record}");
    }
}

#[test]
fn nothing_is_rounded_cut_or_guessed() {
    let cases = [
        (json!("int"), vec!["2147483648", "1.5", r#""""#, "null", "1e999999999999", "[1]"]),
        (json!("long"), vec!["9223372036854775808", r#""0x10""#]),
        (json!("float"), vec!["16777217", "3.14159265358979", "1e39", "1e-46"]),
        (json!("double"), vec!["9007199254740993", "0.1234567890123456789012", "1e400", "1e-400"]),
        (json!("string"), vec!["1", "{}"]),
        (json!("bytes"), vec![r#""not base64""#]),
        (decimal(4, 2), vec!["100", "0.001", "1e999999999"]),
        (logical("int", "date"), vec![r#""2027-02-29""#, r#""20270102""#, r#""2027-01-02T01:00""#]),
        (logical("long", "timestamp-millis"), vec![r#""2027-01-02T00:00:00.0001Z""#, "0.5"]),
        (logical("long", "timestamp-nanos"), vec![r#""2300-01-01""#]),
        (logical("long", "local-timestamp-millis"), vec![r#""2027-01-02T00:00:00Z""#]),
    ];
    for (kind, values) in cases {
        let schema = parse(&record("R", &[("a", json!({"type": "array", "items": kind}))]));
        for value in values {
            let refused = through(&schema, &format!(r#"{{"a":[{value}]}}"#)).unwrap_err();
            assert!(refused.starts_with("`value.a.0` is "), "{refused}");
        }
    }
}

#[test]
fn fields_may_come_in_any_order_or_take_their_defaults() {
    let inner = record("Inner", &[("x", json!("int")), ("y", json!("bytes"))]);
    let schema = parse(&json!({"type": "record", "name": "R", "fields": [
        {"name": "a_a", "type": "int", "aliases": ["old"]},
        {"name": "b", "type": inner, "default": {"x": 1, "y": "\u{ff}"}},
        {"name": "c", "type": ["string", "null"]},
        {"name": "d", "type": {"type": "map", "values": logical("int", "date")}, "default": {"k": 0}}]}));
    let filled = r#"{"a_a":5,"b":{"x":1,"y":"/w=="},"c":null,"d":{"k":"1970-01-01"}}"#;
    for record in [r#"{"a_a":5}"#, r#"{"old":5}"#, r#"{"b":{"y":"/w==","x":1},"c":null,"a a":5}"#] {
        assert_eq!(through(&schema, record).as_deref(), Ok(filled));
    }
    let refusals = [
        ("{}", "`value.a_a` is missing"),
        (r#"{"a_a":1,"b":{"z":null}}"#, "`value.b.z` is not in the schema"),
        (r#"{"a_a":1,"old":2}"#, "`value.a_a` appears twice"),
        (r#"{"a_a":1} x"#, "the record is not JSON"),
    ];
    for (record, start) in refusals {
        assert!(through(&schema, record).unwrap_err().starts_with(start), "{record}");
    }
}

#[test]
fn unions_of_records_are_told_apart_in_bounded_time() {
    let second = record("B", &[("next", json!(["null", "A", "B"])), ("b", json!("int"))]);
    let schema = parse(&record("A", &[("next", json!(["null", "A", second]))]));
    let record = r#"{"next":{"next":{"next":null},"b":1}}"#;
    assert_eq!(through(&schema, record).as_deref(), Ok(record));
    assert!(through(&schema, &(r#"{"next":"#.repeat(250) + "0" + &"}".repeat(250))).is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_survives_json(number: i64, bits: u64, items in 0..200i64, text: String) {
        let finite = |float: f64| if float.is_nan() { 0.0 } else { float };
        let unscaled = (i128::from(number) << 64 | i128::from(bits) | 1 << 126) & !(1 << 127);
        let cases = [
            (json!("double"), finite(f64::from_bits(bits)).to_le_bytes().to_vec()),
            (json!("float"), (finite(f32::from_bits(bits as u32).into()) as f32).to_le_bytes().to_vec()),
            (json!("string"), sized(text)),
            (decimal(39, 7), sized((unscaled * i128::from(number.signum() | 1)).to_be_bytes())),
            (logical("int", "date"), long(number >> 32)),
            (logical("long", "timestamp-micros"), long(number)),
            (json!({"type": "array", "items": "int"}), [long(items + 1), long(9).repeat(items as usize + 1), long(0)].concat()),
        ];
        for (schema, datum) in cases {
            let (schema, mut json, mut encoded) = (parse(&schema), Vec::new(), Vec::new());
            schema.decode(&mut &datum[..], &mut json, usize::MAX).unwrap();
            schema.encoder().encode(&json, &mut encoded).unwrap();
            prop_assert_eq!(encoded, datum);
        }
    }
}
