//! The work and ledger topics: what they have to be, and how much waits in them.

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Object, Topic, Worker, block_on, wait_until};

use super::{EXACTLY_ONCE, Once};
use crate::support::leave_alone;

/// A job that has delivered an object, and is told of it again.
fn with_history() -> Once {
    let once = Once::new();
    let object = once.drop_log("log", 10);
    once.run_with(&once.file());
    once.queue.announce([&object]);
    once
}

#[track_caller]
fn expect_failure(once: &Once, mut worker: Worker, hint: &str) {
    assert!(matches!(worker.wait().code(), Some(1 | 2)));
    assert!(worker.output().contains(hint), "{hint:?} is missing");
    once.expect_clean_delivery();
}

#[track_caller]
fn expect_no_start(once: &Once, hint: &str) {
    expect_failure(once, Worker::spawn(&once.file(), &once.aws()), hint);
}

fn delete(topic: &Topic) {
    drop(topic.kafka.adopt(&topic.name));
    wait_until("the topic is gone", || !topic.exists());
}

fn add_partition(topic: &Topic) {
    let admin: AdminClient<_> = topic.kafka.config().create().unwrap();
    let outcomes =
        block_on(admin.create_partitions([&NewPartitions::new(&topic.name, 2)], &AdminOptions::new()));
    outcomes.unwrap().remove(0).unwrap();
}

#[test]
fn a_new_work_topic_stops_the_worker() {
    let once = with_history();
    delete(&once.ledger.work);
    expect_no_start(&once, "deleted and created again");
}

#[test]
fn a_new_ledger_stops_the_worker() {
    let once = with_history();
    delete(&once.ledger.entries);
    expect_no_start(&once, "the ledger was deleted");
}

#[test]
fn a_renamed_pipeline_does_not_leave_its_ledger_behind() {
    let (once, name) = (with_history(), "renamed");
    let setting = format!("ledger.name = {:?}", once.ledger.name);
    expect_failure(&once, Worker::spawn(&once.file().renamed(name), &once.aws()), &setting);
    let file = once.job.file().renamed(name).pipeline(EXACTLY_ONCE).pipeline(&setting);
    assert_eq!(once.run_with(&file).messages, 1);
    once.expect_clean_delivery();
}

#[test]
fn added_partitions_stop_running_and_new_workers() {
    let once = with_history();
    let mut worker = once.start(&once.file_with(1, "'topic.metadata.refresh.interval.ms' = '200'"));
    once.settle(&mut worker);
    add_partition(&once.ledger.entries);
    add_partition(&once.ledger.work);
    expect_failure(&once, worker, "they had 1 partitions");
    expect_no_start(&once, "they had 1 partitions, and now have 2");
}

#[test]
fn topics_that_would_forget_are_refused() {
    let once = with_history();
    once.ledger.entries.configure("cleanup.policy", "compact,delete");
    expect_no_start(&once, "needs `cleanup.policy=compact`");
    once.ledger.entries.configure("cleanup.policy", "compact");
    once.ledger.work.configure("retention.ms", "86400000");
    expect_no_start(&once, "needs `retention.ms=-1`");
}

#[test]
fn work_that_cannot_start_stays_in_the_queue_and_done_work_is_trimmed() {
    const MESSAGES: u64 = 2000;
    let (once, hold) = (Once::new(), Rule::new(Fault::Hold));
    // So large, by their notifications, that few fit in memory. None of them exists.
    let model = Object { size: 1 << 30, ..once.bucket.put("model", "") };
    let objects = Vec::from_iter((0..MESSAGES).map(|key| Object { key: key.to_string(), ..model.clone() }));
    let (hold, file) = (once.s3.add(hold), once.file_with(2, ""));
    let mut worker = once.start(&file);
    // Until the partitions have an owner, how much is taken depends on how long that takes.
    once.settle(&mut worker);
    once.queue.announce(&objects);
    worker.wait_until("work has begun", || hold.hits() > 0);
    leave_alone(8);
    let depth = once.queue.depth();
    assert!(depth.visible > MESSAGES / 2, "{depth:?}");

    hold.lift();
    once.settle(&mut worker);
    worker.stop();
    let letters = once.dead_letters();
    assert!(
        letters.len() as u64 == MESSAGES && letters.windows(2).all(|pair| pair[0].key() != pair[1].key())
    );
    assert!(once.ledger.work.count() >= MESSAGES);
    // A worker trims when it starts, and then every minute.
    once.start(&file).wait_until("the work topic is empty", || once.ledger.untrimmed() == Some(0));
}
