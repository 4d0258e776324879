use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::Producer as _;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};
use sluicebox_harness::{PATIENCE, Services, unique_name, wait_until};

use super::{Producer, cat, cat_command, client, to, topic};
use crate::support::{MIB, Outcome};

#[test]
fn partitions_are_printed_in_order_and_tombstones_only_in_an_envelope() {
    let (topic, producer) = (topic(3), Producer::new(&[]));
    topic.configure("cleanup.policy", "compact");
    let headers = [Some("1"), None].map(|value| Header { key: "h", value });
    let headers = headers.into_iter().fold(OwnedHeaders::new(), OwnedHeaders::insert);
    producer
        .queue(to(&topic, 2).key(b"k").payload(br#"{"n":1,"secret":2}"#).headers(headers).timestamp(1234));
    producer.queue(to(&topic, 2).key(b"k"));
    producer.queue(to(&topic, 2).key(b"").payload(b""));
    producer.queue(to(&topic, 0).key(b"first").payload(br#"{"n":0}"#));
    producer.flush();
    assert_eq!(cat(&topic, &[]).expect(0, &[]), [r#"{"n":0}"#, r#"{"n":1,"secret":2}"#, ""]);
    let shaped = cat(&topic, &["--set", "where=key = 'k'", "--set", "drop=value.secret"]);
    assert_eq!(shaped.expect(0, &[]), [r#"{"n":1}"#]);
    let printed = cat(&topic, &["--envelope"]);
    let rows: Vec<Value> = printed.expect(0, &[]).iter().map(|row| row.parse().unwrap()).collect();
    assert_eq!(
        rows[1]["metadata"],
        json!({"topic": topic.name, "partition": 2, "offset": 0, "timestamp": 1234})
    );
    assert_eq!(rows[1]["headerList"], json!([{"name": "h", "value": "1"}, {"name": "h", "value": null}]));
    let contents = rows[2..].iter().map(|row| json!([row["key"], row["value"]]));
    assert_eq!(Vec::from_iter(contents), [json!(["k", null]), json!(["", ""])]);
}

#[test]
fn only_committed_records_are_printed_whatever_the_log_ends_in() {
    let topic = topic(2);
    let producer = Producer::new(&[("transactional.id", &unique_name("transactions"))]);
    producer.0.init_transactions(PATIENCE).unwrap();
    for (partition, value, commits) in
        [(0, "a", true), (0, "no", false), (0, "b", true), (0, "no", false), (1, "no", false)]
    {
        producer.0.begin_transaction().unwrap();
        producer.send(&topic, partition, [value]);
        if commits {
            producer.0.commit_transaction(PATIENCE)
        } else {
            producer.0.abort_transaction(PATIENCE)
        }
        .unwrap();
    }
    wait_until("the markers are written", || topic.count() == 10);
    producer.0.begin_transaction().unwrap();
    producer.send(&topic, 0, ["open"]);
    Producer::new(&[]).send(&topic, 0, ["behind the open one"]);
    assert_eq!(cat(&topic, &[]).expect(0, &[]), ["a", "b"]);
}

#[test]
fn printing_starts_where_it_is_told() {
    let (topic, producer, group) = (topic(2), Producer::new(&[]), unique_name("group"));
    for (partition, value, seconds) in [(0, "a", 1), (0, "b", 2), (0, "c", 3), (1, "d", 1)] {
        producer.queue(
            to(&topic, partition).payload(value.as_bytes()).timestamp(1_700_000_000_000 + seconds * 1000),
        );
    }
    producer.flush();
    let from = |start: &str| cat(&topic, &["--set", &format!("source.start={start}")]);
    assert!(from("latest").expect(0, &[]).is_empty());
    assert_eq!(from("2023-11-14T22:13:22Z").expect(0, &[]), ["b", "c"]);
    from(&format!("group:{group}")).expect(2, &[&group, "no offset"]);
    let other: BaseConsumer = client(&[("group.id", &group)]).create().unwrap();
    let commit = |offset| {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&topic.name, 0, Offset::Offset(offset)).unwrap();
        wait_until("the offset is committed", || other.commit(&offsets, CommitMode::Sync).is_ok());
    };
    commit(2);
    assert_eq!(from(&format!("group:{group}")).expect(0, &[]), ["c", "d"]);
    commit(50);
    from(&format!("group:{group}")).expect(1, &["offset 50 lies outside", "from 0 to 3"]);
}

#[test]
fn a_pattern_takes_whole_names() {
    let (stem, producer) = (unique_name("topic"), Producer::new(&[]));
    let topics = ["-2", "-1", "-1x"].map(|end| Services::from_env().kafka.create(&format!("{stem}{end}"), 1));
    topics.iter().for_each(|topic| producer.send(topic, 0, [&topic.name[stem.len()..]]));
    let matching = |pattern: &str| {
        Outcome::of(&mut cat_command("", &["--set", &format!("source.topic_pattern={pattern}")]))
    };
    assert_eq!(matching(&format!(r"{stem}-\d")).expect(0, &[]), ["-1", "-2"]);
    matching("__consumer.*").expect(2, &["no topic's whole name matches"]);
}

#[test]
fn a_missing_topic_and_unsafe_properties_are_refused_but_a_producers_are_not() {
    Outcome::of(&mut cat_command(&unique_name("missing"), &[])).expect(2, &["does not exist"]);
    let topic = topic(1);
    Producer::new(&[]).send(&topic, 0, ["a"]);
    let with = |properties: &str| cat(&topic, &["--set", &format!("kafka.properties={{ {properties} }}")]);
    with(r#""auto.offset.reset" = "latest""#).expect(2, &["auto.offset.reset", "skipped"]);
    let producers = r#""linger.ms" = "5", "acks" = "all", "message.max.bytes" = "90000000""#;
    assert_eq!(with(producers).expect(0, &[]), ["a"]);
}

#[test]
fn memory_is_bounded_whatever_the_compression_ratio() {
    const RECORDS: usize = 4000;
    let (topic, value) = (topic(2), vec![b'x'; 100_000]);
    let producer = Producer::new(&[("compression.type", "zstd"), ("queue.buffering.max.kbytes", "50000")]);
    (0..2).for_each(|partition| producer.send(&topic, partition, std::iter::repeat_n(&value, RECORDS / 2)));
    let mut cat =
        cat_command(&topic.name, &["--set", "memory=64MiB"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(cat.stdout.take().unwrap()).split(b'\n').map(Result::unwrap);
    // The rest keeps the process alive.
    assert_eq!(lines.by_ref().take(RECORDS - 50).filter(|line| *line == value).count(), RECORDS - 50);
    let status = std::fs::read_to_string(format!("/proc/{}/status", cat.id())).unwrap();
    let peak: u64 =
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    assert_eq!(lines.count(), 50);
    assert!(cat.wait().unwrap().success());
    assert!(peak * 1024 < 64 * MIB, "{peak} KiB");
}
