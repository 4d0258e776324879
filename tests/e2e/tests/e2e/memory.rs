//! The whole process stays within `memory`, whatever it is fed.

use bytes::Bytes;
use sluicebox_harness::notification::cloudtrail;
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{PipelineFile, PrivateBroker, Worker, logs};

use crate::support::codecs::{self, gzip, xz_with_window, zstd, zstd_with_window};
use crate::support::{Job, MIB, leave_alone, noise};

const DEFAULT_BUDGET: u64 = 256 * MIB;

/// Stores one body under many keys and announces them together.
fn drop_copies(job: &Job, name: &str, copies: u64, body: Vec<u8>) {
    let body = Bytes::from(body);
    let objects = job.bucket.put_all((0..copies).map(|copy| (format!("{name}-{copy}"), body.clone())));
    job.queue.announce(&objects);
}

#[track_caller]
fn finish_within(budget: u64, job: &Job, mut worker: Worker) {
    job.wait_until_empty(&mut worker);
    worker.expect_peak_within(budget);
    worker.stop();
}

/// Has `feed` load a worker whose broker is stalled, then lets `records` records through.
#[track_caller]
fn stall_within(budget: u64, settings: fn(PipelineFile) -> PipelineFile, records: u64, feed: impl Fn(&Job)) {
    let broker = PrivateBroker::start();
    let job = Job::on(&broker);
    feed(&job);
    let gate = job.s3.add(Rule::new(Fault::Hold));
    let mut worker = job.start(&settings(job.file()));
    worker.wait_until("work has begun", || gate.hits() > 0);

    broker.proxy.stall();
    gate.lift();
    leave_alone(5);
    broker.proxy.restore();

    finish_within(budget, &job, worker);
    job.expect_dead_letters(&[]);
    assert_eq!(job.topic.count(), records);
}

#[test]
fn with_kafka_stalled_under_a_backlog_of_large_objects() {
    stall_within(
        DEFAULT_BUDGET,
        |file| file,
        24 * 100_000,
        |job| {
            let plain = logs::lines(0, 100_000);
            drop_copies(job, "gzip", 12, gzip(&plain));
            drop_copies(job, "plain", 12, plain);
        },
    );
}

#[test]
fn with_kafka_stalled_under_very_short_lines() {
    stall_within(
        DEFAULT_BUDGET,
        |file| file,
        8 * 1_000_000,
        |job| {
            drop_copies(job, "short", 8, gzip(&b"x\n".repeat(1_000_000)));
        },
    );
}

#[test]
fn with_kafka_stalled_at_the_smallest_budget() {
    stall_within(
        64 * MIB,
        |file| file.top(r#"memory = "64MiB""#),
        4 * 100_000 + 200 * 1000,
        |job| {
            drop_copies(job, "small", 200, gzip(&logs::lines(0, 1000)));
            drop_copies(job, "large", 4, logs::lines(0, 100_000));
        },
    );
}

#[test]
fn under_bombs_of_ten_gigabytes_with_no_line_end() {
    const MEMBERS: usize = 640;
    let job = Job::new();
    let member = vec![b'x'; 16 * MIB as usize];
    job.drop_object("gzip", gzip(&member).repeat(MEMBERS));
    job.drop_object("zstd", zstd(&member).repeat(MEMBERS));
    job.drop_logs(10, 100);

    finish_within(DEFAULT_BUDGET, &job, job.start(&job.file()));

    for letter in job.expect_dead_letters(&[("gzip", "record-too-large"), ("zstd", "record-too-large")]) {
        assert_eq!(letter.line_and_offset(), Some((1, 0)));
        assert_eq!(letter.size, Some((MEMBERS * member.len()) as u64));
    }
    job.tally().assert_exactly_once();
}

/// Lines close to the largest record that a topic takes by default.
fn long_lines(count: usize) -> Vec<u8> {
    [vec![b'x'; 900_000], vec![b'\n']].concat().repeat(count)
}

#[test]
fn under_many_objects_with_large_windows() {
    let job = Job::new();
    // More than the 64 MiB window, so that each decoder touches all of it.
    let plain = long_lines(80);
    drop_copies(&job, "zstd", 8, zstd_with_window(&plain, 26));
    drop_copies(&job, "xz", 8, xz_with_window(&plain, 26));

    finish_within(DEFAULT_BUDGET, &job, job.start(&job.file()));

    job.expect_dead_letters(&[]);
    assert_eq!(job.topic.count(), 16 * 80);
}

#[test]
fn under_many_small_objects_of_very_long_lines() {
    let job = Job::new();
    drop_copies(&job, "long", 400, gzip(&long_lines(3)));

    finish_within(DEFAULT_BUDGET, &job, job.start(&job.file()));

    job.expect_dead_letters(&[]);
    assert_eq!(job.topic.count(), 400 * 3);
}

#[test]
fn under_nested_and_growing_windows() {
    let job = Job::new();
    let plain = long_lines(20);
    // Each needs more memory while it already holds some, which is how deadlocks arise.
    drop_copies(&job, "nested", 8, xz_with_window(&zstd_with_window(&zstd_with_window(&plain, 25), 25), 24));
    drop_copies(&job, "growing", 8, [20, 24, 26].map(|window| zstd_with_window(&plain, window)).concat());

    finish_within(DEFAULT_BUDGET, &job, job.start(&job.file()));

    job.expect_dead_letters(&[]);
    assert_eq!(job.topic.count(), 8 * 20 + 8 * 60);
}

#[test]
fn under_records_of_many_megabytes() {
    let job = Job::new();
    job.topic.configure("max.message.bytes", "20000000");
    drop_copies(&job, "wide", 12, zstd(format!("{}\n", noise(100_000).repeat(150)).repeat(3).as_bytes()));

    finish_within(DEFAULT_BUDGET, &job, job.start(&job.file()));

    job.expect_dead_letters(&[]);
    assert_eq!(job.topic.count(), 12 * 3);
}

#[test]
fn under_every_codec_at_the_smallest_budget() {
    let job = Job::new();
    let plain = long_lines(3);
    for (name, encode) in codecs::ALL {
        drop_copies(&job, name, 40, encode(&plain));
    }

    finish_within(64 * MIB, &job, job.start(&job.file().top(r#"memory = "64MiB""#)));

    job.expect_dead_letters(&[]);
    assert_eq!(job.topic.count(), 6 * 40 * 3);
}

#[test]
fn with_kafka_stalled_under_large_objects_of_unstated_size() {
    stall_within(
        64 * MIB,
        |file| file.top(r#"memory = "64MiB""#),
        20 * 60_000,
        |job| {
            let body = Bytes::from(logs::lines(0, 60_000));
            job.queue
                .send(&cloudtrail(&job.bucket.put_all((0..20).map(|copy| (copy.to_string(), body.clone())))));
        },
    );
}

#[test]
fn with_kafka_stalled_under_large_messages_of_unknown_shape() {
    let broker = PrivateBroker::start();
    let job = Job::on(&broker);
    // One by one, because the size limit of a message holds for a whole batch too.
    (0..500).for_each(|_| job.queue.send(&"x".repeat(100_000)));
    let gate = job.sqs.add(Rule::new(Fault::Hold));
    let mut worker = job.start(&job.file().top(r#"memory = "64MiB""#));
    worker.wait_until("the queue is first asked", || gate.hits() > 0);

    broker.proxy.stall();
    gate.lift();
    leave_alone(5);
    broker.proxy.restore();

    finish_within(64 * MIB, &job, worker);
    assert_eq!(job.dead_letter_topic.count(), 500);
}
