//! `changelog = true`: printed, in files, and as a flow.

use std::ops::Range;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Offset, TopicPartitionList};
use sluicebox_engine::Source;
use sluicebox_harness::{PATIENCE, Services, Worker, block_on, unique_name};
use sluicebox_kafka::{Changelogs, Forgets, RowSpace};
use sluicebox_record::{BatchBuilder, Consumed, LabelsBuilder, MIB, Position};

use super::model::{self, Change, Histories};
use super::{FLAGS, QUICK_GROUP, logged, stored, total};
use crate::support::{Job, Outcome, noise};

fn one_partition() -> Job {
    let kafka = &Services::from_env().kafka;
    Job::into_topic(kafka.topic(1), &kafka.brokers)
}

fn upsert(job: &Job, changes: &[Change]) {
    job.bucket.put("changes", model::text(changes));
    job.cp(&job.url("changes"), &[&FLAGS[..], &["--value-fields", "except-key"]].concat()).expect(0, &[]);
}

fn archive(job: &Job, flags: &[&str]) -> Outcome {
    let mut command = Worker::command(&job.aws());
    Outcome::of(command.args(["cp", &job.topic_url(), &job.url("log"), "--changelog"]).args(flags))
}

fn sorted<T: Ord>(mut histories: Histories<T>) -> Histories<T> {
    histories.values_mut().for_each(|history| history.sort());
    histories
}

#[test]
fn cat_prints_each_change_with_its_operation_and_key() {
    let job = one_partition();
    let producer: BaseProducer = job.topic.kafka.config().set("enable.idempotence", "true").create().unwrap();
    for (key, value) in [
        (r#"{"id":7}"#, Some("{\"c\": [\n1],\"_op\":0}")),
        (r#"{"id":7}"#, Some("{\"c\": [\n1],\"_op\":0}")),
        (r#"{"id":7}"#, Some(r#"{"c":2,"id":7}"#)),
        (r#"{"id":7}"#, None),
        (r#"{"id":7}"#, None),
        ("", Some("no key")),
        ("8", Some("")),
        ("8", Some("text")),
    ] {
        let mut record = BaseRecord::<str, str>::to(&job.topic.name);
        (record.key, record.payload) = (Some(key).filter(|key| !key.is_empty()), value);
        producer.send(record).map_err(|(error, _)| error).unwrap();
    }
    producer.flush(PATIENCE).unwrap();

    let expected = [
        r#"{"_op":"insert","id":7,"c":[1]}"#,
        r#"{"_op":"update-before","id":7,"c":[1]}"#,
        r#"{"_op":"update-after","c":2,"id":7}"#,
        r#"{"_op":"delete","c":2,"id":7}"#,
        r#"{"_op":"insert","_key":"8","_value":""}"#,
        r#"{"_op":"update-before","_key":"8","_value":""}"#,
        r#"{"_op":"update-after","_key":"8","_value":"text"}"#,
    ];
    let hints = ["offset 5: the record has no key", "2 records filtered out"];
    assert_eq!(job.cat(&job.topic_url(), &["--changelog"]).expect(3, &hints), expected);
    let deletes = job
        .cat(&job.topic_url(), &["--changelog", "--where", "value._op == 'delete'", "--select", "value.c"]);
    assert_eq!(deletes.expect(3, &[]), [r#"{"_op":"delete","c":2}"#]);
    job.cat(&job.topic_url(), &["--changelog", "--set", "scratch=/dev/null"]).expect(1, &["set `scratch`"]);
}

#[test]
fn copies_into_files_go_on_from_the_rows_that_earlier_ones_have_left() {
    let (job, changes) = (Job::new(), model::changes(20, 90, 8));

    // Each file is full after one record, and still holds both of an update.
    for part in changes.chunks(30) {
        upsert(&job, part);
        archive(&job, &["--set", "sink.flush.count=1"]).expect(0, &[]);
    }

    archive(&job, &[]).expect(0, &["0 records delivered"]);
    assert_eq!(stored(&job.bucket), model::changelog(&changes));
    assert_eq!(
        logged(job.cat(&job.topic_url(), &["--changelog"]).expect(0, &[])),
        model::changelog(&changes)
    );
    archive(&job, &["--format", "bytes"]).expect(2, &["an update is two records"]);
}

#[test]
fn going_on_from_records_that_compaction_may_have_acted_on_is_warned_of() {
    let kafka = &Services::from_env().kafka;
    let job = Job::into_topic(kafka.adopt(&unique_name("topic")), &kafka.brokers);
    let warns = |value: u64, time: Timestamp| {
        job.bucket.put("changes", format!(r#"{{"op":"u","id":7,"v":{value},"at":"{time}"}}"#));
        let flags = [&FLAGS[..], &["--create-topic", "--timestamp", "value.at"]].concat();
        job.cp(&job.url("changes"), &flags).expect(0, &[]);
        let outcome = archive(&job, &[]);
        outcome.expect(0, &[]);
        ["updates may appear as inserts", "deletes may be missing"].map(|it| outcome.stderr.contains(it))
    };
    let days_ago = |days: i64| Timestamp::now() - SignedDuration::from_hours(24 * days);

    assert_eq!(warns(0, days_ago(32)), [false; 2], "a first reading has emitted no row that it could lose");
    assert_eq!(warns(1, days_ago(0)), [false; 2]);
    assert_eq!(warns(2, days_ago(30)), [true, false]);
    assert_eq!(warns(3, days_ago(32)), [false, true]);
}

#[test]
fn a_row_that_expired_while_the_reader_was_stopped_is_still_deleted() {
    let job = one_partition();
    upsert(&job, &[Change { id: 7, value: Some(1) }]);
    archive(&job, &[]).expect(0, &["1 record delivered"]);
    upsert(&job, &[Change { id: 7, value: None }]);
    let (admin, mut start) =
        (job.topic.kafka.config().create::<AdminClient<_>>().unwrap(), TopicPartitionList::new());
    start.add_partition_offset(&job.topic.name, 0, Offset::Offset(1)).unwrap();
    block_on(admin.delete_records(&start, &AdminOptions::new())).unwrap();

    archive(&job, &["--set", "scratch_size=1KiB"]).expect(0, &["more than `scratch_size`"]);

    let expected = [r#"{"_op":"insert","id":7,"v":1}"#, r#"{"_op":"delete","id":7}"#];
    assert_eq!(job.cat(&job.url("log/"), &[]).expect(0, &[]), expected);
}

#[test]
fn the_gap_that_a_transaction_leaves_is_no_lost_row() {
    let job = one_partition();
    let (topic, mut config) = (&job.topic.name, job.topic.kafka.config());
    let producer: BaseProducer = config.set("transactional.id", unique_name("writer")).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    let commit = |records: &[(&str, Option<&str>)], time: Timestamp| {
        producer.begin_transaction().unwrap();
        for &(key, value) in records {
            let mut record = BaseRecord::<str, str>::to(topic).key(key).timestamp(time.as_millisecond());
            record.payload = value;
            producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        producer.commit_transaction(PATIENCE).unwrap();
        job.topic.wait_for_markers();
    };
    commit(&[("7", Some(r#"{"v":1}"#))], Timestamp::now());
    let start = Timestamp::from_millisecond(Timestamp::now().as_millisecond() + 1).unwrap();
    commit(&[("8", None), ("7", None), ("7", None)], start);

    let (start, pattern) = (format!("source.start={start}"), format!("source.topic_pattern={topic}"));
    let flags = ["--changelog", "--set", &start, "--set", &pattern];
    let printed = job.cat(&format!("kafka://{}/", job.brokers), &flags);

    assert_eq!(printed.expect(0, &[]), [r#"{"_op":"delete","_key":"7","v":1}"#]);
}

/// Records by their offset, key, value and time.
fn consumed(records: impl IntoIterator<Item = (u64, u64, Option<Vec<u8>>, i64)>) -> Consumed {
    let (mut values, mut labels, mut next_offset) = (BatchBuilder::default(), LabelsBuilder::default(), 0);
    for (offset, key, value, time) in records {
        labels.push(Some(&key.to_be_bytes()), Some(time));
        match value {
            Some(value) => values.output().extend(value),
            None => labels.mark_tombstone(),
        }
        values.commit(Position { line: offset + 1, offset });
        next_offset = offset + 1;
    }
    Consumed { records: vec![Ok(values.take().unwrap().with_labels(labels.finish()))], next_offset }
}

fn changelogs(memory: usize) -> Changelogs {
    Changelogs::new(RowSpace { folder: std::env::temp_dir(), memory, expected_size: u64::MAX })
}

/// The offset and the row of each change.
fn rows(pieces: &[Consumed]) -> Vec<(u64, Vec<u8>)> {
    let batches = pieces.iter().flat_map(|piece| piece.records.iter().flatten());
    batches
        .flat_map(|it| (0..it.len()).map(|index| (it.position(index).offset, it.record(index).to_vec())))
        .collect()
}

#[test]
fn a_tombstone_without_a_row_is_a_delete_only_if_compaction_may_have_taken_the_row() {
    let (now, compacted) = (Timestamp::now().as_millisecond(), Forgets::Replaced(Duration::from_secs(3600)));
    let deletes = |past: Range<u64>, forgets| {
        let past = past.map(|offset| (offset, offset, Some(vec![1]), 0));
        let log = consumed(past.chain([(2, 8, None, now - 7_200_000), (3, 9, None, now)]));
        let changes = Source::single(log).via(changelogs(MIB).flow(2, forgets));
        Vec::from_iter(rows(&block_on(async { changes.to_vec().await }).unwrap()).iter().map(|it| it.0))
    };

    assert_eq!(deletes(1..2, compacted), [2]);
    assert_eq!(deletes(1..2, Forgets::Anything), [2, 3]);
    assert!(deletes(0..2, compacted).is_empty() && deletes(1..2, Forgets::Nothing).is_empty());
}

#[test]
fn partitions_that_share_a_store_keep_their_own_rows_while_others_come_and_go() {
    const KEYS: u64 = 300;
    let changelogs = changelogs(MIB);
    let row = |partition: u64, key: u64| format!("{partition} {key:500}").into_bytes();
    let run = move |partition| {
        let inserts = consumed((0..KEYS).map(|key| (key, key, Some(row(partition, key)), 0)));
        let deletes = consumed((0..KEYS).map(|key| (KEYS + key, key, None, 0)));
        // Every other run leaves its rows behind.
        let log = [inserts, deletes].into_iter().take(1 + partition as usize % 2).collect::<Vec<_>>();
        let expected =
            (0..KEYS * log.len() as u64).map(move |offset| (offset, row(partition, offset % KEYS)));
        let changes = Source::from_iter(log).via(changelogs.flow(0, Forgets::Nothing));
        changes
            .fold(Vec::new(), |all, piece| [all, rows(&[piece])].concat())
            .map(move |all| all.into_iter().eq(expected.clone()))
    };

    let outcomes = Source::from_iter(0..24).flat_map_merge(8, run);

    assert_eq!(block_on(async { outcomes.to_vec().await }).unwrap(), [true; 24]);
}

#[test]
fn the_halves_of_an_update_are_stored_once_though_they_go_to_different_files() {
    let (job, changes) = (one_partition(), model::changes(21, 3000, 100));
    upsert(&job, &changes);
    let (topic, url) = (&job.topic.name, job.url("log"));
    let file = format!(
        "http = '127.0.0.1:{}'\n[kafka]\nbrokers = {:?}\n{QUICK_GROUP}\n[pipelines.log]\n\
         source = {{ type = 'kafka', topics = {topic:?}, group = {topic:?}, changelog = true }}\n\
         sink = {{ type = 's3', url = {url:?}, partition_by = 'value.v', flush = {{ count = 10, interval = '1h' }} }}",
        sluicebox_harness::free_port().unwrap(),
        job.brokers,
    );

    let mut worker = Worker::spawn_text(&file, &job.aws(), &[]);
    worker.wait_until("some files are there", || job.bucket.keys().iter().any(|key| key.contains("v=")));
    worker.signal("KILL");
    worker.wait();
    archive(&job, &["--partition-by", "value.v"]).expect(0, &[]);

    let (found, expected) = (sorted(stored(&job.bucket)), sorted(model::changelog(&changes)));
    assert_eq!(total(&found), total(&expected));
    assert_eq!(found, expected);
    assert!(worker.output().contains("may drop old rows"), "the topic is not compacted");
}

#[test]
fn the_rows_of_many_partitions_stay_within_memory() {
    const ROWS: usize = 30_000;
    let kafka = &Services::from_env().kafka;
    let (job, pad) = (Job::into_topic(kafka.topic(128), &kafka.brokers), noise(1000));
    let row = |id| format!("{{\"op\":\"u\",\"id\":{id},\"v\":0,\"pad\":\"{pad}\"}}\n");
    job.bucket.put("changes", String::from_iter((0..ROWS).map(row)));
    job.cp(&job.url("changes"), &FLAGS).expect(0, &[]);
    let (topic, url) = (&job.topic.name, job.url("log"));
    let file = format!(
        "memory = '128MiB'\nhttp = '127.0.0.1:{}'\n[kafka]\nbrokers = {:?}\n[pipelines.log]\ndrop = 'value.pad'\n\
         source = {{ type = 'kafka', topics = {topic:?}, group = {topic:?}, changelog = true }}\n\
         sink = {{ type = 's3', url = {url:?}, flush = {{ interval = '1s' }} }}",
        sluicebox_harness::free_port().unwrap(),
        job.brokers,
    );

    let mut worker = Worker::spawn_text(&file, &job.aws(), &[]);
    worker.wait_until("every row is stored", || total(&stored(&job.bucket)) == ROWS);

    worker.expect_peak_within(128 * MIB as u64);
}

#[test]
fn the_flow_rebuilds_its_rows_in_silence_and_emits_large_ones_in_small_pieces() {
    const ROWS: u64 = 40;
    let value = |offset| (offset < ROWS).then(|| vec![offset as u8; 100_000]);
    let log = consumed((0..2 * ROWS).map(|offset| (offset, offset % ROWS, value(offset), 0)));

    let changelog = sluicebox_kafka::changelog(ROWS + 1, std::env::temp_dir());
    let pieces = Source::single(log).via(changelog);
    let pieces = block_on(async { pieces.to_vec().await }).unwrap();

    let mut next = ROWS + 1;
    for Consumed { records, next_offset } in pieces {
        for batch in records.into_iter().map(Result::unwrap) {
            assert!(batch.buffer_size() < 2 * BatchBuilder::BYTES);
            for (index, row) in batch.records().enumerate() {
                assert!(batch.position(index).offset == next && row == vec![(next - ROWS) as u8; 100_000]);
                next += 1;
            }
        }
        assert_eq!(next_offset, next);
    }
    assert_eq!(next, 2 * ROWS);
}
