//! Keys, timestamps and headers, and the filters and projections that go with them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sluicebox_harness::{Services, TopicRecord};

use crate::support::{Job, noise};

/// In milliseconds: the start of 2020, and of a year that no broker's default lets pass.
const PAST: i64 = 1_577_836_800_000;
const FUTURE: i64 = 7_258_118_400_000;
const HOUR: i64 = 3_600_000;

fn job_with_partitions(partitions: i32) -> Job {
    let kafka = &Services::from_env().kafka;
    Job::into_topic(kafka.topic(partitions), &kafka.brokers)
}

fn lines(records: impl IntoIterator<Item = Value>) -> String {
    records.into_iter().map(|record| format!("{record}\n")).collect()
}

fn value(record: &TopicRecord) -> Value {
    serde_json::from_str(record.value.as_ref().unwrap()).unwrap()
}

/// Demands that the records' fields `n` are just `expected`, and ascend for each key.
#[track_caller]
fn expect_in_order(job: &Job, expected: impl Iterator<Item = u64>) {
    let mut by_key = BTreeMap::<_, Vec<u64>>::new();
    for record in job.topic.records() {
        by_key.entry(record.key.clone()).or_default().push(value(&record)["n"].as_u64().unwrap());
    }
    for (key, numbers) in &by_key {
        assert_eq!(numbers.array_windows().find(|[earlier, later]| earlier >= later), None, "of key {key:?}");
    }
    let mut all: Vec<_> = by_key.into_values().flatten().collect();
    all.sort();
    assert!(all.iter().copied().eq(expected), "{} records arrived", all.len());
}

fn partitions_by_key(job: &Job) -> BTreeMap<Option<String>, i32> {
    job.topic.records().into_iter().map(|record| (record.key, record.partition)).collect()
}

#[test]
fn keys_go_to_the_partitions_that_the_java_client_picks() {
    // What `BuiltInPartitioner.partitionForKey` of kafka-clients 4.4.0 gives for 13 partitions.
    let java = [
        ("", 11),
        ("a", 5),
        ("ab", 10),
        ("abc", 12),
        ("abcd", 11),
        ("user-1234", 6),
        ("42", 0),
        ("Zürich 日本", 3),
        ("0123456789abcdef0123456789abcdef!", 12),
    ];
    // Records with headers take another way through librdkafka.
    for provenance in [false, true] {
        let job = job_with_partitions(13);
        job.drop_object("keys", lines(java.map(|(key, _)| json!({ "id": key }))) + r#"{"id":null}"#);

        job.run_with(&job.file().sink(&format!("key = 'value.id'\nprovenance = {provenance}")));

        let mut found = partitions_by_key(&job);
        assert!(found.remove(&None).is_some());
        assert_eq!(found, java.map(|(key, partition)| (Some(key.into()), partition)).into());
    }
}

#[test]
fn the_partitioner_property_is_honoured() {
    let job = job_with_partitions(13);
    job.drop_object("keys", "a\nabc\n");

    job.run_with(&job.file().kafka("properties = { partitioner = 'consistent' }").sink("key = 'value'"));

    let crc32 = [("a", 0xE8B7_BE43_u32), ("abc", 0x3524_41C2)];
    assert_eq!(partitions_by_key(&job), crc32.map(|(key, crc)| (Some(key.into()), (crc % 13) as i32)).into());
}

#[test]
fn timestamps_headers_and_provenance_arrive() {
    let job = job_with_partitions(1);
    job.topic.configure("retention.ms", "-1");
    let body = concat!(r#"{"at":"2020-01-01 01:00","a":"","b":null}"#, "\n", r#"{"at":0}"#);
    let object = job.drop_object("a b.log", body);
    let sink = "timestamp = 'value.at'\nheaders = { a = 'value.a', b = 'value.b' }\nprovenance = true";

    job.run_with(&job.file().sink(sink));

    let [first, second] = &job.topic.records()[..] else { panic!("two records are expected") };
    assert_eq!((first.timestamp, second.timestamp, &first.key), (Some(PAST + HOUR), Some(1), &None));
    let headers = |record: &TopicRecord| json!(record.headers);
    let [bucket, key, version] = [("bucket", object.bucket), ("key", object.key), ("version", object.etag)]
        .map(|(name, value)| json!([format!("sluicebox.{name}"), value]));
    assert_eq!(
        headers(first),
        json!([["a", ""], ["b", null], bucket, key, version, ["sluicebox.position", "1:0"]])
    );
    assert_eq!(headers(second), json!([bucket, key, version, ["sluicebox.position", "2:42"]]));
}

#[test]
fn records_are_filtered_and_keyed_before_fields_are_dropped_from_them_and_their_dead_letters() {
    let job = job_with_partitions(1);
    let records = [
        r#"{"status":500,"user":{"id":7,"pin":1234},"x":1}"#,
        r#"{"status":200,"user":{"id":8,"pin":1234}}"#,
        r#"{"status":503,"user":{"pin":1234}}"#,
        "pin 1234",
    ];
    job.drop_object("mixed", records.join("\n"));
    let shape = "where = 'value.status >= 500'\nselect = ['value.user']\ndrop = ['value.user.pin']";

    let counters =
        job.run_with(&job.file().pipeline(shape).sink("key = 'value.user.pin'\ntimestamp = 'value.x'"));

    let [only] = &job.topic.records()[..] else { panic!("one record is expected") };
    assert_eq!((only.key.as_deref(), only.value.as_deref()), (Some("1234"), Some(r#"{"user":{"id":7}}"#)));
    let letters = job.dead_letters().into_iter().map(|letter| (letter.cause.clone(), letter.bytes()));
    let expected = [("bad-field".into(), Some(br#"{"user":{}}"#.into())), ("malformed".into(), None)];
    assert_eq!(BTreeMap::from_iter(letters), expected.into());
    assert_eq!(
        (counters.records_read, counters.records_delivered, counters.records_dead_lettered),
        (4, 1, 2)
    );
}

#[test]
fn a_record_that_its_key_makes_too_large_is_one_dead_letter() {
    let job = Job::new();
    let key = |n| if n == 500 { noise(600_000) } else { "k".into() };
    job.drop_object("wide", lines((0..1000).map(|n| json!({ "n": n, "id": key(n) }))));

    job.run_with(&job.file().sink("key = 'value.id'"));

    assert_eq!(job.expect_dead_letter("wide", "record-too-large").position.unwrap().line, 501);
    expect_in_order(&job, (0..1000).filter(|&n| n != 500));
}

#[test]
fn a_compacted_topic_takes_keyed_records_and_the_others_are_dead_letters() {
    let job = Job::new();
    job.topic.configure("cleanup.policy", "compact");
    job.drop_object(
        "rows",
        lines([json!({ "n": 0, "id": 1 }), json!({ "n": 1 }), json!({ "n": 2, "id": "" })]),
    );

    job.run_with(&job.file().sink("key = 'value.id?'"));

    assert!(job.expect_dead_letter("rows", "record-refused").message.contains("without a key"));
    expect_in_order(&job, [0, 2].into_iter());
}

const TIMED: &str = "key = 'value.id'\ntimestamp = 'value.at'";

fn timed(numbers: std::ops::Range<u64>, refused: &[u64]) -> String {
    // Retention would soon delete old records.
    let now = jiff::Timestamp::now().as_millisecond();
    let (padding, time) = (noise(200), |n| if refused.contains(&n) { FUTURE } else { now });
    lines(numbers.map(|n| json!({ "n": n, "id": n % 7, "at": time(n), "padding": padding })))
}

#[test]
fn a_timestamp_that_the_topic_rules_out_is_a_dead_letter_that_names_the_setting() {
    let job = Job::new();
    job.topic.configure("message.timestamp.after.max.ms", &HOUR.to_string());
    job.drop_object("times", timed(0..20_000, &[3]));

    job.run_with(&job.file().sink(TIMED));

    assert!(job.expect_dead_letter("times", "record-refused").message.contains("timestamp.after.max.ms"));
    expect_in_order(&job, (0..20_000).filter(|&n| n != 3));
}

#[test]
fn keys_keep_their_order_when_the_broker_refuses_a_record_unexpectedly() {
    let job = Job::new();
    job.topic.configure("message.timestamp.after.max.ms", &i64::MAX.to_string());
    let mut worker = job.start(&job.file().sink(TIMED));
    // The broker watches a producer's order only once it has stored something from it.
    job.drop_object("first", timed(0..100, &[]));
    job.wait_until_empty(&mut worker);
    job.topic.configure("message.timestamp.after.max.ms", &HOUR.to_string());

    job.drop_object("second", timed(100..40_000, &[9000]));
    job.finish(worker);

    assert_eq!(job.expect_dead_letter("second", "record-refused").position.unwrap().line, 8901);
    expect_in_order(&job, (0..40_000).filter(|&n| n != 9000));
}

#[test]
fn keys_keep_their_order_when_the_client_turns_records_away_for_a_while() {
    for sink in [TIMED, "key = 'value.id'"] {
        let job = Job::new();
        job.drop_object("many", timed(0..10_000, &[]));

        job.run_with(
            &job.file().kafka("properties = { 'queue.buffering.max.messages' = '1500' }").sink(sink),
        );

        job.expect_dead_letters(&[]);
        expect_in_order(&job, 0..10_000);
    }
}
