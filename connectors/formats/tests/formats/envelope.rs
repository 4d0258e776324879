//! Envelopes: written, read back, and as others write them.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};
use sluicebox_formats::{Decode, EnvelopeReader, Format, Output, OutputFormat, OutputSettings, Wanted};
use sluicebox_record::{
    BatchBuilder, Cause, Decoded, LabelsBuilder, MIB, Position, RecordBatch, TopicPartition,
};

use crate::support::{decode, sample, seeded};

const FORMATS: [OutputFormat; 3] = [OutputFormat::Json, OutputFormat::Avro, OutputFormat::Parquet];

type Nullable = Option<Vec<u8>>;

#[derive(Clone, Debug, Default, PartialEq)]
struct Record {
    key: Nullable,
    value: Nullable,
    headers: Vec<(Vec<u8>, Nullable)>,
    timestamp: Option<i64>,
}

fn some(bytes: impl AsRef<[u8]>) -> Nullable {
    Some(bytes.as_ref().to_vec())
}

fn value(bytes: impl AsRef<[u8]>) -> Record {
    Record { value: some(bytes), ..Record::default() }
}

fn batch(records: &[Record]) -> RecordBatch {
    let (mut values, mut labels) = (BatchBuilder::default(), LabelsBuilder::default());
    for (record, offset) in records.iter().zip(40..) {
        values.output().extend(record.value.iter().flatten());
        values.commit(Position { line: 1, offset });
        record.headers.iter().for_each(|(name, value)| labels.header(name, value.as_deref()));
        labels.push(record.key.as_deref(), record.timestamp);
        if record.value.is_none() {
            labels.mark_tombstone();
        }
    }
    let partition = TopicPartition { topic: "sales".into(), partition: 3 };
    values.take().unwrap().with_labels(labels.finish()).with_partition(partition)
}

fn write(batch: &RecordBatch, settings: OutputSettings) -> Vec<u8> {
    let output = Output::new(OutputSettings { envelope: true, ..settings }).unwrap();
    let rows = output.rows(batch, jiff::Timestamp::UNIX_EPOCH);
    let ([group], []) = (&rows.groups[..], &rows.rejections[..]) else { panic!("{rows:?}") };
    let (mut encoder, mut file) = (group.kind.encoder(), Vec::new());
    assert!(encoder.block(&group.rows, group.ends.len() as u64, &mut file));
    encoder.finish(&mut file);
    file
}

fn as_format(format: OutputFormat) -> OutputSettings {
    OutputSettings { format, ..OutputSettings::default() }
}

fn open(file: &[u8], wanted: Wanted) -> Vec<Decoded> {
    let mut reader = EnvelopeReader::new(wanted.into(), MIB);
    let rows = decode("", &Format::Auto.into(), file, 1000, 256 * MIB);
    rows.into_iter().flat_map(|rows| reader.read(rows)).collect()
}

/// Demands that they come from partition 3 of `sales`, at offsets from 40.
fn read(file: &[u8]) -> Vec<Record> {
    let mut records = Vec::new();
    for batch in open(file, Wanted::default()).into_iter().map(Result::unwrap) {
        assert_eq!(batch.partition().unwrap().to_string(), "sales-3");
        for (index, label) in batch.labels().unwrap().iter().enumerate() {
            assert_eq!(batch.position(index).offset, 40 + records.len() as u64);
            assert_eq!(label.target_partition(), Some(3));
            records.push(Record {
                key: label.key().map(Vec::from),
                value: some(batch.record(index)).filter(|_| !label.is_tombstone()),
                headers: label.headers().map(|(name, value)| (name.into(), value.map(Vec::from))).collect(),
                timestamp: label.timestamp(),
            });
        }
    }
    records
}

/// The records of the golden files.
fn awkward() -> Vec<Record> {
    let texts =
        ["", "123", "\"a\"", "null", r#"{"n": 1.10, "n":1E3}"#, "{\n \"a\": 1\n}\n", " []", "{", "é\r\n"];
    let headers = [("a", some("1")), ("b", None), ("a", some(b"\xff")), ("", some(""))];
    let headers = Vec::from(headers.map(|(name, value)| (name.into(), value)));
    let mut records =
        Vec::from(texts.map(|text| Record { key: some(text), timestamp: Some(7), ..value(text) }));
    records.extend([
        Record::default(),
        Record { key: some([0, 0, 0, 1]), headers, ..value(b"{\"a\":\"\xff\"}") },
        Record { headers: vec![(b"z".into(), some("x")), (b"y".into(), None)], ..value("in order") },
        Record { headers: vec![(b"\xfe".into(), None)], ..Record::default() },
    ]);
    records
}

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    let json = r#"[ \n]?(\{"[a\\]": ?[\r\n]?(1\.0|"b"|\[\])\}|\[ ?\]|null|-0|"c")[ \n\x0c]?"#;
    prop_oneof![vec(any::<u8>(), 0..6), "[ab]?".prop_map(Vec::from), json.prop_map(Vec::from)]
}

fn record() -> impl Strategy<Value = Record> {
    let nullable = || proptest::option::of(bytes());
    let headers = prop_oneof![9 => vec((bytes(), nullable()), 0..3), 1 => vec((bytes(), nullable()), 17..19)];
    (nullable(), nullable(), headers, proptest::option::of(0..i64::MAX))
        .prop_map(|(key, value, headers, timestamp)| Record { key, value, headers, timestamp })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    #[test]
    fn every_byte_comes_back(
        records in vec(record(), 1..20),
        decode in proptest::sample::select(&[Decode::Auto, Decode::Bytes, Decode::String, Decode::Json][..]),
    ) {
        for format in FORMATS {
            let file = write(&batch(&records), OutputSettings { decode, decode_key: decode, ..as_format(format) });
            prop_assert_eq!(&read(&file), &records, "{:?}", format);
        }
    }
}

#[test]
fn the_first_version_still_reads() {
    let json = include_bytes!("../../golden/envelope-v1.json");
    let others = [
        &include_bytes!("../../golden/envelope-v1.avro")[..],
        include_bytes!("../../golden/envelope-v1.parquet"),
    ];
    for file in others.into_iter().chain([&json[..]]) {
        assert_eq!(read(file), awkward());
    }
    assert_eq!(write(&batch(&awkward()), as_format(OutputFormat::Json)), json);
}

#[test]
fn the_first_version_with_typed_values_still_reads() {
    let values = [
        &br#"{"id": 1,"total":12.50,"tags":["a"],"at":{"city":"Oslo"}}"#[..],
        br#"{"id":2,"total":3,"tags":[],"note":null}"#,
    ];
    for file in [
        &include_bytes!("../../golden/envelope-typed-v1.avro")[..],
        include_bytes!("../../golden/envelope-typed-v1.parquet"),
    ] {
        let [Ok(batch)] = &open(file, Wanted::default())[..] else { panic!("not one batch") };
        assert!(batch.records().eq(values));
        assert_eq!(batch.partition().unwrap().to_string(), "typed-sales-0");
        for (label, key) in batch.labels().unwrap().iter().zip([b"1", b"2"]) {
            assert_eq!((label.key(), label.timestamp()), (Some(&key[..]), Some(1_799_089_479_019)));
            assert!(label.headers().eq([(&b"src"[..], Some(&b"in.txt"[..]))]));
        }
    }
}

#[test]
fn a_later_version_is_refused_by_its_number() {
    let file = b"{\"version\":1,\"value\":\"a\"}\n{\"version\":2,\"metadata\":[],\"novel\":1}\n";
    let [Ok(first), Err(later)] = &open(file, Wanted::default())[..] else { panic!("not both") };
    assert_eq!((first.record(0), later.cause), (&b"a"[..], Cause::UnsupportedFormat));
    assert!(later.message.contains("version 2") && later.message.contains("later release"), "{later:?}");
}

#[test]
fn a_value_at_the_limit_of_nesting_comes_back() {
    let records = [255, 256].map(|depth| value("[".repeat(depth) + &"]".repeat(depth)));
    assert_eq!(read(&write(&batch(&records), as_format(OutputFormat::Json))), records);
}

#[test]
fn an_ordinary_record_has_the_shape_that_lenses_gives_it() {
    let headers = vec![(b"src".into(), some("web"))];
    let record = Record { key: some([255]), headers, timestamp: Some(9), ..value(r#"{"n":1}"#) };
    let row: Value =
        serde_json::from_slice(&write(&batch(&[record]), as_format(OutputFormat::Json))).unwrap();
    let metadata = json!({"topic": "sales", "partition": 3, "offset": 40, "timestamp": 9});
    let expected = json!({"key": "/w==", "keyIsArray": true, "value": {"n": 1}, "headers": {"src": "web"}, "metadata": metadata});
    assert_eq!(row, expected);
}

#[test]
fn a_decoded_record_shows_its_json_and_gives_back_its_bytes_unless_a_field_is_dropped() {
    let raw = [Record { key: some(b"\0\0\0\0\x01\x02k"), ..value(b"\0\0\0\0\x02\x02\x0cs3cret") }];
    let decoded = [Record { key: some("\"k\""), ..value(r#"{"n":1,"pin":"s3cret"}"#) }];
    let decoded = batch(&decoded).with_original(batch(&raw));
    let row: Value = serde_json::from_slice(&write(&decoded, as_format(OutputFormat::Json))).unwrap();
    assert_eq!([&row["key"], &row["value"]["n"]], [&json!("k"), &json!(1)]);

    for format in FORMATS {
        assert_eq!(read(&write(&decoded, as_format(format))), raw);
        let dropping = OutputSettings { drop: vec!["value.pin".parse().unwrap()], ..as_format(format) };
        assert_eq!(
            read(&write(&decoded, dropping)),
            [Record { value: some(r#"{"n":1}"#), ..raw[0].clone() }]
        );
    }
}

#[test]
fn what_lenses_writes_is_read_in_each_format() {
    let json = r#"{"metadata":{"offset":40,"timestamp":9,"topic":"sales","partition":3},"keyIsArray":true,"key":"/wA=","value":{"n":1,"tag":"x"},"headers":{"bin":"ab","try":2}}
{"key":null,"value":null,"headers":{},"metadata":{"topic":"sales","partition":3,"offset":41}}"#;
    let headers = vec![(b"bin".into(), some("ab")), (b"try".into(), some("2"))];
    let first = Record { key: some([255, 0]), headers, timestamp: Some(9), ..value(r#"{"n":1,"tag":"x"}"#) };
    for file in [
        json.as_bytes(),
        include_bytes!("../../golden/lenses.avro"),
        include_bytes!("../../golden/lenses.parquet"),
    ] {
        assert_eq!(read(file), [first.clone(), Record::default()]);
    }
}

#[test]
fn a_row_that_is_no_envelope_is_rejected_in_its_place() {
    let too_large = format!(r#"{{"value":"{}"}}"#, "a".repeat(MIB + 1));
    for (bad, cause) in [
        (r#"{"name":"x","value":1}"#, Cause::Malformed),
        (r#"{"headers":{"stray":"1"},"value":"!","valueIsArray":true}"#, Cause::Malformed),
        (r#"{"value":1,"version":0}"#, Cause::Malformed),
        (r#"{"value":1,"metadata":{"partition":"x"}}"#, Cause::Malformed),
        (r#"{"value":{"cut":"#, Cause::Malformed),
        ("[1]", Cause::Malformed),
        ("{}", Cause::Malformed),
        (&too_large, Cause::RecordTooLarge),
    ] {
        let elements =
            open(format!("{{\"value\":1}}\n{bad}\n{{\"value\":\"2\"}}\n").as_bytes(), Wanted::default());
        let [Ok(before), Err(rejection), Ok(after)] = &elements[..] else { panic!("{bad:.80}") };
        assert_eq!((rejection.cause, rejection.position.unwrap().line), (cause, 2));
        assert_eq!([before.record(0), after.record(0)], [b"1", b"2"]);
        assert_eq!(after.labels().unwrap().get(0).headers().len(), 0);
    }
    for file in ["connect/1.avro", "connect/1.parquet"].into_iter().filter_map(sample) {
        let elements = open(&file, Wanted::default());
        assert!(!elements.is_empty() && elements.iter().all(Result::is_err));
    }
}

#[test]
fn records_are_selected_by_topic_and_time_and_keep_far_offsets() {
    let rows = [("a", 1, 5), ("b", 2, 5), ("a", 3, 6), ("a", 1u64 << 40, 4), ("a", 0, 4)];
    let file = String::from_iter(rows.map(|(topic, offset, timestamp)| {
        let metadata = json!({"topic": topic, "partition": 0, "offset": offset, "timestamp": timestamp});
        format!("{}\n", json!({"value": "v", "metadata": metadata}))
    }));
    let batches = open(file.as_bytes(), Wanted { topics: vec!["a".into()], until: Some(5), decoded: false });
    let offsets =
        batches.iter().flatten().flat_map(|it| (0..it.len()).map(|index| it.position(index).offset));
    assert_eq!(Vec::from_iter(offsets), [1, 1 << 40, 0]);
}
