//! Sound files.

use apache_avro::{Codec, Schema, Writer};
use serde_json::{Value, json};
use sluicebox_formats::{Format, ReadSettings};
use sluicebox_record::{MIB, Position};

use super::*;
use crate::support::{decode, read, read_with, sample};

fn parsed(records: &[Vec<u8>]) -> Vec<Value> {
    records.iter().map(|record| serde_json::from_slice(record).unwrap()).collect()
}

#[test]
fn every_type_becomes_plain_json() {
    for (schema, datum, json) in every_type() {
        let read = read(&Format::Auto, file(&schema.to_string(), 1, datum));
        assert_eq!((read.texts(), read.causes()), (vec![json], vec![]), "{schema}: {:?}", read.rejections);
    }
}

#[test]
fn what_apache_avro_writes_reads_back() {
    let tags = json!({"type": "array", "items": "string"});
    let schema = record("R", &[("id", json!("long")), ("note", json!(["null", "string"])), ("tags", tags)]);
    let schema = Schema::parse_str(&schema.to_string()).unwrap();
    let row = |id: i64| json!({"id": id << 40, "note": (id % 3 == 0).then_some("é"), "tags": vec!["a"; id as usize % 4]});
    let rows = Vec::from_iter((0..2000).map(row));
    for codec in [Codec::Null, Codec::Deflate(Default::default())] {
        let mut writer = Writer::with_codec(&schema, Vec::new(), codec).unwrap();
        for row in &rows {
            let row = apache_avro::types::Value::try_from(row.clone()).unwrap();
            writer.append_value(row.resolve(&schema).unwrap()).unwrap();
        }
        let read = read_with("a", &Format::Avro.into(), &writer.into_inner().unwrap(), 1000);
        assert_eq!((parsed(&read.records), read.causes()), (rows.clone(), vec![]));
    }
}

#[test]
fn every_codec_is_read_and_positions_name_the_row_and_its_block() {
    let text = "a".repeat(20_000);
    for codec in CODECS {
        let start = [header(r#""string""#, codec), block(2, pack(codec, &sized("x").repeat(2)))];
        let rest = [block(1, pack(codec, &sized(&text))), block(0, pack(codec, &[]))];
        let read = read(&Format::Avro, [start.concat(), rest.concat()].concat());
        assert_eq!(
            (parsed(&read.records), read.causes()),
            (vec![json!("x"), json!("x"), json!(text)], vec![])
        );
        let [first, second] = [start[0].len() as u64, start.concat().len() as u64];
        assert_eq!(
            read.positions,
            [(1, first), (2, first), (3, second)].map(|(line, offset)| Position { line, offset })
        );
    }
}

#[test]
fn a_file_with_no_blocks_has_no_records() {
    assert_eq!(read(&Format::Avro, header(r#""int""#, "null")), Default::default());
}

#[test]
fn arrays_may_come_in_runs_that_state_their_size() {
    let datum = [long(-2), sized([2, 4]), long(1), long(3), long(0)].concat();
    assert_eq!(read(&Format::Avro, file(r#"{"type":"array","items":"int"}"#, 1, datum)).texts(), ["[1,2,3]"]);
}

#[test]
fn names_and_defaults_that_only_lenient_writers_allow_are_read() {
    let schema = json!({"type": "record", "name": "my-table", "namespace": "1.a", "fields": [
        {"name": "a b", "type": "int", "default": null}, {"name": "a_b", "type": {"type": "int", "logicalType": 5}}]});
    assert_eq!(read(&Format::Avro, file(&schema.to_string(), 1, [2, 4])).texts(), [r#"{"a b":1,"a_b":2}"#]);
}

#[test]
fn batches_of_a_large_block_carry_the_schema_and_the_original_bytes() {
    let datums = Vec::from_iter((0..10_000).map(long));
    let settings = ReadSettings { keep_original: true, ..Format::Avro.into() };
    let batches = decode("a", &settings, &file(r#""long""#, 10_000, datums.concat()), 5000, 64 * MIB);
    let batches = Vec::from_iter(batches.into_iter().map(Result::unwrap));
    assert!(batches.len() > 2 && batches.iter().all(|batch| &**batch.schema().unwrap() == r#""long""#));
    assert!(batches.iter().flat_map(|batch| batch.original().unwrap().records()).eq(&datums));
}

#[test]
fn other_writers_files_are_read() {
    let Some(expected) = sample("avro/weather.json") else { return };
    let expected: Vec<Value> =
        serde_json::Deserializer::from_slice(&expected).into_iter().flatten().collect();
    for name in ["weather", "weather-deflate", "weather-snappy"] {
        let read = read(&Format::Auto, sample(&format!("avro/{name}.avro")).unwrap());
        assert_eq!((parsed(&read.records), read.causes()), (expected.clone(), vec![]));
    }
    for name in ["avro/with-union.avro", "connect/1.avro"] {
        let file = sample(name).unwrap();
        let rows =
            apache_avro::Reader::new(&file[..]).unwrap().map(|row| Value::try_from(row.unwrap()).unwrap());
        // serde_json may parse a double a little off, so both sides go through it.
        let expected = Vec::from_iter(rows.map(|row| row.to_string().into_bytes()));
        assert_eq!(parsed(&read_with("a", &Format::Auto.into(), &file, 1000).records), parsed(&expected));
    }
}
