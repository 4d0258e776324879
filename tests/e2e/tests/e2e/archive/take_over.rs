//! Going on where a Kafka Connect sink has stopped.

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::{Value, json};
use sluicebox_harness::{Services, wait_until};

use super::{Archive, all, millis};
use crate::restore::site;

impl Archive {
    fn connector(&self) -> BaseConsumer {
        let (brokers, group) = (&Services::from_env().kafka.brokers, format!("connect-{}", self.topic.name));
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", brokers).set("group.id", group).set("enable.auto.commit", "false");
        config.create().unwrap()
    }

    fn take_over(&self) -> String {
        let (topic, bucket) = (&self.topic.name, &self.bucket.name);
        format!(r#"take_over = {{ group = "connect-{topic}", index = "s3://{bucket}/lake/_indexes/sink" }}"#)
    }

    fn take_over_flag(&self) -> String {
        format!("sink.{}", self.take_over().replacen(" = ", "=", 1))
    }

    /// Stores the connector's lock `name`, which starts with a partition's number.
    fn lock(&self, name: &str, committed: u64, pending: Value) {
        let lock = json!({ "owner": "a1", "committedOffset": committed, "pendingState": pending });
        self.bucket
            .put(&format!("lake/_indexes/sink/.locks/{}/{name}.lock", self.topic.name), lock.to_string());
    }
}

fn copying_to(file: &str, offset: u64) -> Value {
    let copy = json!({ "type": "copy", "bucket": "b", "source": "t", "destination": file, "eTag": "e" });
    json!({ "pendingOffset": offset, "pendingOperations": [copy, { "type": "delete", "source": "t" }] })
}

#[test]
fn each_partition_starts_after_its_index_else_its_group_else_at_start() {
    let archive = Archive::new(6);
    (0..6).for_each(|partition| archive.produce(partition, 0..10));
    archive.bucket.put("lake/_theirs", "");
    archive.lock("0", 3, Value::Null);
    archive.lock("1", 3, copying_to("lake/_theirs", 5));
    archive.lock("2", 3, copying_to("lake/_never", 5));
    for (offset, file) in [(2, "lake/_theirs"), (6, "lake/_theirs"), (8, "lake/_never")] {
        archive.bucket.put(&format!("lake/_indexes/sink/{}/00003/{offset:020}", archive.topic.name), file);
    }
    let mut offsets = TopicPartitionList::new();
    (0..5).for_each(|it| offsets.add_partition_offset(&archive.topic.name, it, Offset::Offset(2)).unwrap());
    let connector = archive.connector();
    wait_until("the group has offsets", || connector.commit(&offsets, CommitMode::Sync).is_ok());

    archive.cp(&[&archive.take_over_flag()]).expect(0, &[]);
    let starts = (0..).zip([4, 6, 4, 7, 2, 0]);
    let expected =
        Vec::from_iter(starts.flat_map(|(partition, start)| all(partition..partition + 1, start..10)));
    assert_eq!(archive.stored(), expected);

    archive.lock("0", 0, Value::Null);
    archive.cp(&[&archive.take_over_flag()]).expect(0, &[]);
    assert_eq!(archive.stored(), expected);
}

#[test]
fn what_a_folder_has_beyond_its_partitions_lock_is_not_stored_again() {
    let archive = Archive::new(1);
    archive.produce_with(0, 0..12, |n| ["a b_c", "d", "e"][n as usize % 3].into());
    archive.lock("0", 1, Value::Null);
    archive.lock("0/text=a+b%5Fc", 9, Value::Null);
    archive.lock("0/text=d", 4, Value::Null);
    let sink = format!("{}\npartition_by = \"value.text\"\nflush.interval = \"200ms\"", archive.take_over());
    let mut worker = archive.worker("", &sink);
    worker.wait_until("all is stored", || archive.has_reached(0, 12));
    worker.stop();
    assert_eq!(archive.stored(), [2, 5, 7, 8, 10, 11].map(|offset| (0, offset)));
}

#[test]
fn a_folder_named_for_the_wall_clock_is_not_trusted_to_have_a_record() {
    let archive = Archive::new(1);
    archive.produce(0, 0..6);
    archive.lock("0", 1, Value::Null);
    archive.lock("0/now=today", 4, Value::Null);
    let header = r#"sink.headers=[{ name = "now", time = "wallclock", format = "'today'" }]"#;
    archive
        .cp(&[&archive.take_over_flag(), header, "sink.partition_by=header.now"])
        .expect(0, &["stored again"]);
    assert_eq!(archive.stored(), all(0..1, 2..6));
}

#[test]
fn a_folder_named_for_a_time_is_trusted_only_if_its_zone_is_vouched_for() {
    const MIDNIGHT: i64 = 1_704_153_600_000;
    const HOUR: i64 = 3_600_000;
    // At 23:00 UTC it is the 2nd in Oslo, so a connector there has not stored offset 3 with the 1st.
    let hours_before = [5, 5, 5, 1, 4, 4];
    for (zone, trust, hints, stored) in [
        ("UTC", "", &["stored again"][..], &[2, 3, 4, 5][..]),
        ("Europe/Oslo", ", trust_time_zone = true", &[], &[3, 5]),
    ] {
        let archive = Archive::new(1);
        let records = hours_before.into_iter().enumerate().map(|(offset, hours)| {
            site::text(0, &json!({"p": 0, "n": offset}).to_string(), MIDNIGHT - hours * HOUR)
        });
        site::send(&site::producer(&[]), &archive.topic, &Vec::from_iter(records));
        archive.lock("0", 1, Value::Null);
        archive.lock("0/date=01", 4, Value::Null);
        let (flag, zone) = (
            archive.take_over_flag().replace(" }", &format!("{trust} }}")),
            format!("sink.time_zone={zone}"),
        );
        archive.cp(&[&flag, &zone, r#"sink.partition_by=["time:java:dd"]"#]).expect(0, hints);
        assert_eq!(archive.stored(), Vec::from_iter(stored.iter().map(|&offset| (0, offset))));
    }
}

#[test]
fn no_folder_is_trusted_if_the_last_record_of_one_belongs_in_another() {
    let archive = Archive::new(1);
    archive.produce_with(0, 0..6, |n| if n < 4 { "d" } else { "e" }.into());
    archive.lock("0", 1, Value::Null);
    archive.lock("0/text=d", 4, Value::Null);
    archive.cp(&[&archive.take_over_flag(), "sink.partition_by=value.text"]).expect(0, &["stored again"]);
    assert_eq!(archive.stored(), all(0..1, 2..6));
}

#[test]
fn nothing_starts_while_the_group_is_active() {
    let archive = Archive::new(1);
    archive.produce(0, 0..3);
    let connector = archive.connector();
    connector.subscribe(&[&archive.topic.name]).unwrap();
    wait_until("the connector has joined", || {
        connector.poll(millis(100));
        connector.assignment().unwrap().count() > 0
    });
    archive.cp(&[&archive.take_over_flag()]).expect(2, &["still active"]);
    assert!(archive.bucket.keys().is_empty());

    drop(connector);
    wait_until("the connector has left", || archive.cp(&[&archive.take_over_flag()]).status == Some(0));
    assert_eq!(archive.stored(), all(0..1, 0..3));
}
