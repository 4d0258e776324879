//! `changelog = true`: printed, in files, and as a flow.

use jiff::{SignedDuration, Timestamp};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use sluicebox_engine::Source;
use sluicebox_harness::{PATIENCE, Services, Worker, block_on, unique_name};
use sluicebox_record::{BatchBuilder, Consumed, LabelsBuilder, Position};

use super::model::{self, Change, Histories};
use super::{FLAGS, QUICK_GROUP, logged, stored, total};
use crate::support::{Job, Outcome};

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
        outcome.stderr.contains("deletes may be missing")
    };
    let (now, earlier) = (Timestamp::now(), Timestamp::now() - SignedDuration::from_hours(25));

    assert!(!warns(0, earlier), "a first reading has emitted no row that it could lose");
    assert!(!warns(1, now));
    assert!(warns(2, earlier));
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
fn the_flow_rebuilds_its_rows_in_silence_and_emits_large_ones_in_small_pieces() {
    const ROWS: u64 = 40;
    let (mut values, mut labels) = (BatchBuilder::default(), LabelsBuilder::default());
    for offset in 0..2 * ROWS {
        labels.push(Some(&[(offset % ROWS) as u8]), None);
        match offset < ROWS {
            true => values.output().extend(vec![offset as u8; 100_000]),
            false => labels.mark_tombstone(),
        }
        values.commit(Position { line: offset + 1, offset });
    }
    let records = vec![Ok(values.take().unwrap().with_labels(labels.finish()))];

    let changelog = sluicebox_kafka::changelog(ROWS + 1, std::env::temp_dir());
    let pieces = Source::single(Consumed { records, next_offset: 2 * ROWS }).via(changelog);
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
