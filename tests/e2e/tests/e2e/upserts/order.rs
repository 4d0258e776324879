//! Changes to one key stay in order across objects, though the first object is the slowest.

use std::collections::BTreeSet;
use std::time::Duration;

use sluicebox_harness::proxy::Fault;
use sluicebox_harness::{
    Object, PipelineFile, Services, Worker, block_on, notification, unique_name, wait_until,
};

use super::model::{self, Change};
use super::{FLAGS, fleet, polling, sent, total, upserting};
use crate::support::Job;

const KEYS: [&str; 4] = ["in/day=1/1", "in/day=1/2", "in/day=2/1", "in/last"];

fn put_changes(job: &Job, seed: u64) -> (Vec<Change>, Vec<Object>) {
    let changes = model::changes(seed, 8000, 50);
    job.afflict(KEYS[0], Fault::Delay(Duration::from_millis(500)));
    let objects =
        KEYS.iter().zip(changes.chunks(2000)).map(|(key, part)| job.bucket.put(key, model::text(part)));
    let objects = objects.collect();
    (changes, objects)
}

#[test]
fn a_copy_delivers_objects_in_key_order_while_records_are_retried() {
    let job = Job::new();
    let (changes, _) = put_changes(&job, 10);

    let small_queue = ["--set", "kafka.properties.queue.buffering.max.messages=700"];
    job.cp(&job.url("in/"), &[&FLAGS[..], &small_queue].concat()).expect(0, &[]);

    assert_eq!(sent(&job.topic), model::histories(&changes));
}

#[test]
fn an_exactly_once_copy_does_too_and_repeats_nothing() {
    let job = Job::new();
    let (_fleet, (changes, _)) = (fleet(&job), put_changes(&job, 11));
    let ledger = format!("ledger.name={}.ingest", job.topic.name);
    let flags =
        [&FLAGS[..], &["--delivery", "exactly-once", "--set", &ledger, "--set", "ledger.partitions=2"]]
            .concat();

    job.cp(&job.url("in/"), &flags).expect(0, &[]);
    job.cp(&job.url("in/"), &flags).expect(0, &["4 objects done by an earlier run"]);
    job.topic.wait_for_markers();

    assert_eq!(sent(&job.topic), model::histories(&changes));
}

#[test]
fn a_polled_prefix_is_delivered_in_key_order_across_its_folders() {
    let job = Job::new();
    let ((file, _fleet), (changes, _)) = (polling(&job), put_changes(&job, 12));

    let mut worker = job.start(&upserting(file));
    worker.wait_until("every change is there", || total(&sent(&job.topic)) >= changes.len());
    worker.stop();

    assert_eq!(sent(&job.topic), model::histories(&changes));
}

#[test]
fn a_late_or_overwritten_object_is_applied_when_it_comes_with_a_warning() {
    let job = Job::new();
    let (file, _fleet) = polling(&job);
    let mut worker = job.start(&upserting(file));
    let changes = Vec::from_iter((0..4).map(|value| Change { id: 7, value: Some(value) }));
    let mut put = |number: usize, key: &str| {
        job.bucket.put(key, model::text(&changes[number..=number]));
        worker.wait_until("the change is there", || total(&sent(&job.topic)) > number);
    };

    ["in/2", "in/3", "in/1", "in/2"].into_iter().enumerate().for_each(|(number, key)| put(number, key));

    let warned = |worker: &Worker| {
        let lines = worker.logs();
        BTreeSet::from_iter(lines.iter().filter_map(|line| Some(line["later_key"].as_str()?.to_owned())))
    };
    wait_until("both are reported", || warned(&worker).len() >= 2);
    worker.stop();
    assert_eq!(Vec::from_iter(warned(&worker)), ["in/2", "in/3"]);
    assert_eq!(sent(&job.topic), model::histories(&changes));
}

#[test]
fn a_fifo_queue_keeps_the_order_of_a_message_group() {
    let (job, sqs) = (Job::new(), &Services::from_env().sqs);
    let create = sqs.create_queue().queue_name(unique_name("queue") + ".fifo");
    let create = create.attributes("FifoQueue".into(), "true").attributes("VisibilityTimeout".into(), "600");
    let url = block_on(create.send()).unwrap().queue_url.unwrap();
    let (changes, objects) = put_changes(&job, 13);
    for (key, object) in KEYS.into_iter().zip(&objects) {
        let message = sqs.send_message().queue_url(&url).message_body(notification::direct([object]));
        block_on(message.message_group_id("rows").message_deduplication_id(key).send()).unwrap();
    }

    let mut worker = job.start(&upserting(PipelineFile::new(&job.brokers, &url, &job.topic.name)));
    worker.wait_until("every change is there", || total(&sent(&job.topic)) >= changes.len());
    worker.stop();

    assert_eq!(sent(&job.topic), model::histories(&changes));
    block_on(sqs.delete_queue().queue_url(url).send()).unwrap();
}
