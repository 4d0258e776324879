//! The stored offsets: their format, and logs that they do not fit.

use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use sluicebox_harness::{PATIENCE, Services, block_on};

use super::{Load, NUMBERED};

const GOLDEN: &str = include_str!("../../../../../connectors/postgres/golden/tables-v1.sql");

#[test]
fn version_1_of_the_tables_is_written_and_read() {
    let load = Load::new(
        1,
        &format!(
            "{NUMBERED}; CREATE SCHEMA v1; SET search_path = v1; {GOLDEN}; {NUMBERED}; RESET search_path"
        ),
    );
    load.send_numbered(0, 0..10);
    load.send_values(["bad"]);
    load.cp(&[]).expect(3, &[]);
    let layout = |schema| {
        load.database.lines(&format!(
            "SELECT relname, attname, atttypid::regtype, attnotnull FROM pg_attribute JOIN pg_class ON oid = attrelid
             WHERE relnamespace = '{schema}'::regnamespace AND attnum > 0 ORDER BY relname, attnum"
        ))
    };
    assert_eq!(layout("public"), layout("v1"));

    let topic = &load.topic.name;
    load.database.execute(&format!(
        "INSERT INTO v1.sluicebox_offsets VALUES ('t', '{topic}', '{topic}', 0, 1, '', '', 7, NULL, 0, now())"
    ));
    load.cp(&["--table", "v1.t"]).expect(3, &[]);
    load.expect("SELECT n FROM v1.t ORDER BY n", &["7", "8", "9"]);
    load.database.execute("UPDATE v1.sluicebox_offsets SET version = 2");
    load.cp(&["--table", "v1.t"]).expect(1, &["format version 2", "upgrade"]);
}

#[test]
fn a_table_that_is_dropped_without_its_offsets_is_warned_of() {
    let load = Load::new(1, "");
    load.send_numbered(0, 0..5);
    assert!(!load.cp(&["--create-table"]).stderr.contains("stored offsets"));
    load.database.execute("DROP TABLE t");
    load.cp(&["--create-table"]).expect(0, &["will lack the records before its stored offsets"]);
    load.database.execute("DELETE FROM sluicebox_offsets");
    load.cp(&["--create-table"]).expect(0, &[]);
    load.expect_each_once(5);
}

#[test]
fn a_log_that_does_not_fit_stops_its_partition() {
    let load = Load::new(1, NUMBERED);
    load.send_numbered(0, 0..5);
    load.cp(&[]).expect(0, &[]);

    load.database.execute("UPDATE sluicebox_offsets SET next_offset = 9");
    load.cp(&[]).expect(1, &["offset 9 lies outside the log"]);
    load.send_numbered(0, 5..20);
    load.cp(&[]).expect(1, &["cut back to offset 5", "`cut_at` to null"]);
    load.database.execute("UPDATE sluicebox_offsets SET next_offset = 5, cut_at = NULL");

    let admin: AdminClient<DefaultClientContext> = Services::from_env().kafka.config().create().unwrap();
    let mut before = TopicPartitionList::new();
    before.add_partition_offset(&load.topic.name, 0, Offset::Offset(12)).unwrap();
    block_on(admin.delete_records(&before, &AdminOptions::new())).unwrap();
    load.cp(&[]).expect(1, &["offset 5 lies outside the log", "set its `next_offset`"]);
    load.expect_each_once(5);

    load.database.execute("UPDATE sluicebox_offsets SET next_offset = 12");
    load.cp(&[]).expect(0, &[]);
    load.expect_each_once(13);
}

#[test]
fn a_topic_that_is_created_again_is_read_only_once_its_offset_is_deleted() {
    let (kafka, mut load) = (&Services::from_env().kafka, Load::new(1, NUMBERED));
    load.send_numbered(0, 0..5);
    load.cp(&[]).expect(0, &[]);
    // Another topic's offset under this one's name is what creating it again leaves.
    load.topic = kafka.topic(1);
    let name = load.topic.name.clone();
    load.database
        .execute(&format!("UPDATE sluicebox_offsets SET topic = '{name}', consumer_group = '{name}'"));
    load.send_numbered(0, 5..15);
    let mut worker = load.worker("");
    worker.wait_for_log("partition stopped");
    worker.wait_for_problem("an earlier topic of this name");
    load.expect_each_once(5);

    load.database.execute("DELETE FROM sluicebox_offsets");
    worker.wait_until("the new topic is written", || load.count() == 15);
    worker.wait_for_readyz(200);
    worker.stop();
    let monitor: BaseConsumer = kafka.config().set("group.id", &name).create().unwrap();
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition(&name, 0);
    assert_eq!(
        monitor.committed_offsets(partitions, PATIENCE).unwrap().elements()[0].offset(),
        Offset::Offset(10)
    );
}
