//! Where bad input goes.

use std::collections::BTreeSet;

use sluicebox_harness::{Services, Worker, unique_name};

use crate::support::codecs::gzip;
use crate::support::{DeadLetter, Job, noise};

fn corrupt() -> Vec<u8> {
    gzip(b"never whole\n")[..12].to_vec()
}

#[test]
fn the_default_topic_is_created_to_keep_thirty_days_of_letters_that_name_the_version() {
    let job = Job::new();
    job.bucket.keep_versions();
    let object = job.drop_object("a b+c.gz", corrupt());

    let counters = job.run();

    let origin = job.expect_dead_letter("a b+c.gz", "corrupt").object.unwrap();
    assert_eq!(
        (origin.bucket, origin.version, origin.etag),
        (object.bucket, object.version, Some(object.etag))
    );
    assert_eq!(counters.dead_letters, 1);
    let thirty_days = 30 * 24 * 3600 * 1000_u64;
    assert_eq!(job.dead_letter_topic.setting("retention.ms"), Some(thirty_days.to_string()));
}

#[test]
fn another_topic_can_be_named() {
    let job = Job::new();
    let named = Services::from_env().kafka.adopt(&unique_name("rejects"));
    job.drop_object("bad", corrupt());

    job.run_with(&job.file().pipeline(&format!("dead_letter = {:?}", named.name)));

    let letters: Vec<_> = named.values().iter().map(|value| DeadLetter::parse(value)).collect();
    assert!(matches!(&letters[..], [only] if only.key() == "bad"), "{letters:?}");
    assert!(!job.dead_letter_topic.exists());
}

#[test]
fn bytes_that_do_not_fit_the_dead_letter_topic_are_left_out() {
    let job = Job::new();
    let small = Services::from_env().kafka.topic(1);
    small.configure("max.message.bytes", "10000");
    job.queue.send(&noise(100_000));

    job.run_with(&job.file().pipeline(&format!("dead_letter = {:?}", small.name)));

    assert_eq!(DeadLetter::parse(&small.values()[0]).cause, "unknown-message");
}

#[test]
fn an_object_of_nothing_but_bad_records_gives_a_letter_for_each() {
    let job = Job::new();
    job.drop_object("wide", gzip(format!("{}\n", noise(1100)).repeat(20_000).as_bytes()));

    let counters = job.run_with(&job.file().source(r#"max_record_size = "1KiB""#));

    assert_eq!((counters.records_dead_lettered, job.dead_letter_topic.count()), (20_000, 20_000));
}

#[test]
fn letters_that_the_broker_refuses_lose_their_bytes_and_their_neighbours_do_not() {
    let job = Job::new();
    let letters = Services::from_env().kafka.topic(1);
    let file = job.file().pipeline(&format!("dead_letter = {:?}", letters.name));
    let mut worker = Worker::start(&file, &Services::from_env().aws);
    letters.configure("max.message.bytes", "10000");
    let is_large = |line: u64| line.is_multiple_of(10);
    let line = |line| format!("bad {}\n", noise(if is_large(line) { 20_000 } else { 10 }));

    job.drop_object("bad.jsonl", String::from_iter((1..=40).map(line)).into_bytes());
    worker.wait_until("the queue is empty", || job.queue.is_empty());
    worker.stop();

    let outline = |letter: &Vec<u8>| {
        let letter: serde_json::Value = serde_json::from_slice(letter).unwrap();
        (letter["position"]["line"].as_u64().unwrap(), letter.get("data").is_some())
    };
    let stored = BTreeSet::from_iter(letters.values().iter().map(outline));
    assert_eq!(stored, (1..=40).map(|line| (line, !is_large(line))).collect());
}

#[test]
fn redrive_leaves_bad_messages_to_the_queues_policy() {
    let job = Job::new().with_visibility(5);
    let rejects = Services::from_env().queue(30);
    job.queue.redrive_to(&rejects, 2);
    job.queue.send("not a notification");
    job.drop_object("corrupt", corrupt());
    job.drop_object("oversized", noise(2_000_000));
    job.drop_logs(5, 10);

    job.run_with(&job.file().pipeline(r#"dead_letter = "redrive""#));

    sluicebox_harness::wait_until("the queue has moved them", || rejects.depth().total() == 3);
    job.tally().assert_exactly_once();
    assert!(!job.dead_letter_topic.exists());
}
