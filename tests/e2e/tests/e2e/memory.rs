//! The whole process stays within `memory`, whatever it is fed.

use bytes::Bytes;
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{PipelineFile, PrivateBroker, Worker, logs};

use crate::support::codecs::{gzip, xz_with_window, zstd, zstd_with_window};
use crate::support::{Job, MIB, leave_alone};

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
    let peak = worker.peak_rss().expect("peak RSS is read from /proc");
    assert!(peak <= budget, "peak RSS {} MiB, budget {} MiB", peak / MIB, budget / MIB);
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
