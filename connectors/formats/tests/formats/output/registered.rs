use sluicebox_formats::{AvroSchema, Decode};

use super::*;

const ORDER: &str = r#"{"type": "record", "name": "Order", "fields": [
    {"name": "id", "type": "int"},
    {"name": "card", "type": "string"},
    {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    {"name": "tax", "type": {"type": "fixed", "name": "Tax", "size": 4, "logicalType": "decimal", "precision": 9, "scale": 1}},
    {"name": "at", "type": [{"type": "long", "logicalType": "timestamp-micros"}, "null"]},
    {"name": "day", "type": {"type": "int", "logicalType": "date"}},
    {"name": "hour", "type": {"type": "int", "logicalType": "time-millis"}},
    {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]}},
    {"name": "photo", "type": "bytes"},
    {"name": "stock", "type": {"type": "map", "values": {"type": "array", "items": ["null", "float"]}}},
    {"name": "either", "type": ["null", "boolean", "string"]},
    {"name": "next", "type": ["null", {"type": "record", "name": "Link", "fields": [{"name": "to", "type": ["null", "Link"]}]}]}
]}"#;
const START: &str = r#"{"id":1,"card":"4111","price":-12.50,"tax":0.5,"at":"2027-01-02T14:00:00.000001Z","day":"2027-01-02","hour":"14:00:00.250","state":"PAID","photo":"aGk=","stock":{"a":[1.5,null],"b":[]},"#;

/// `records` as the decoder gives them: JSON, beside the registry's wire format.
fn decoded(schema: &str, records: &[&str]) -> RecordBatch {
    let parsed = AvroSchema::parse(schema, &[]).unwrap();
    let batch = consumed(records).with_schema(schema.into());
    let original = batch.rewrite(|record, wire| {
        wire.extend([0, 0, 0, 0, 1]);
        parsed.encoder().encode(record, wire).is_ok()
    });
    batch.with_original(original)
}

fn written(settings: OutputSettings, batch: &RecordBatch) -> Vec<String> {
    texts(&files(&Output::new(settings).unwrap().rows(batch, NOW).groups[0], 1)[0])
}

#[test]
fn a_registrys_types_survive() {
    let record = format!(r#"{START}"either":"x","next":{{"to":{{"to":null}}}}}}"#);
    let batch = decoded(ORDER, &[&record, &record]);
    assert_eq!(written(settings(OutputFormat::Avro), &batch), [&*record; 2]);
    let in_columns =
        format!(r#"{START}"either":{{"member0":null,"member1":"x"}},"next":{{"to":"{{\"to\":null}}"}}}}"#);
    assert_eq!(written(settings(OutputFormat::Parquet), &batch), [&*in_columns; 2]);
}

#[test]
fn a_dropped_field_leaves_the_schema_too() {
    let batch = decoded(ORDER, &[&format!(r#"{START}"either":null,"next":null}}"#)]);
    for format in [OutputFormat::Avro, OutputFormat::Parquet] {
        let [select, drop] = [["value.id", "value.card"].as_slice(), &["value.card"]]
            .map(|fields| fields.iter().map(|field| field.parse().unwrap()).collect());
        assert_eq!(written(OutputSettings { select, drop, ..settings(format) }, &batch), [r#"{"id":1}"#]);
    }
}

#[test]
fn each_schema_has_one_kind_however_they_alternate() {
    let output = Output::new(settings(OutputFormat::Parquet)).unwrap();
    let kind = |schema| output.rows(&decoded(schema, &["1"]), NOW).groups.remove(0).kind;
    let [int, long, int_again] = [r#""int""#, r#""long""#, r#""int""#].map(kind);
    assert!(int == int_again && int != long);
    assert_eq!(written(settings(OutputFormat::Parquet), &decoded(r#""int""#, &["1"])), [r#"{"value":1}"#]);
}

#[test]
fn bytes_are_those_of_the_topic() {
    let rows = Output::new(settings(OutputFormat::Bytes)).unwrap().rows(&decoded(r#""int""#, &["1"]), NOW);
    assert_eq!(rows.groups[0].rows, [0, 0, 0, 0, 1, 2]);
    let opaque = OutputSettings { decode: Decode::Bytes, ..settings(OutputFormat::Parquet) };
    assert_eq!(written(opaque, &consumed(&[b"\xFF"])), [r#"{"value":"/w=="}"#]);
}
