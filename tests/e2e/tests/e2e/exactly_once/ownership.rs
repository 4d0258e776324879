//! Partitions passing from one worker to another.

use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Object, PATIENCE, PrivateBroker, Services, Worker, unique_name, wait_until};

use super::{ABORTED, IMPATIENT, Once};
use crate::support::{Job, leave_alone};

/// Such a worker does not learn in time that it was expelled, so only the broker can stop it.
const DEAF: &str = "'session.timeout.ms' = '600000', 'max.poll.interval.ms' = '600000', \
                    'heartbeat.interval.ms' = '500000'";

/// A worker that no fault of the job's proxies touches.
fn heir(once: &Once) -> Worker {
    Worker::start(&once.file(), &Services::from_env().aws)
}

/// In mid-object the work topic's offset does not move, so this commit has no news for the group.
#[test]
fn the_broker_refuses_the_late_commit_of_a_worker_that_was_frozen() {
    let once = Once::new();
    let stall = once.stall("log", 100_000);
    once.drop_object("log", once.lines(1000));
    let mut frozen = once.start(&once.file_with(1, DEAF));
    once.wait_for_records(&mut frozen, "log", 100);
    frozen.signal("STOP");
    once.ledger.expel_members();
    once.settle(&mut heir(&once));

    stall.lift();
    frozen.signal("CONT");
    wait_until("it has tried to commit", || frozen.output().contains(ABORTED) || once.tally().duplicates > 0);

    once.settle(&mut frozen);
    once.expect_clean_delivery();
}

#[test]
fn a_frozen_worker_outlives_the_trimming_of_its_work() {
    let once = Once::new();
    let mut frozen = once.start(&once.file_with(1, DEAF));
    once.settle(&mut frozen);
    frozen.signal("STOP");
    once.ledger.expel_members();
    let mut first = heir(&once);
    once.drop_log("log", 10);
    once.settle(&mut first);
    first.stop();
    heir(&once).wait_until("the work topic is empty", || once.ledger.untrimmed() == Some(0));

    frozen.signal("CONT");
    leave_alone(3);

    frozen.stop();
    once.expect_clean_delivery();
}

#[test]
fn an_open_transaction_in_the_ledger_hides_no_later_commit_from_a_new_owner() {
    let once = Once::new();
    let mut first = once.start(&once.file());
    once.settle(&mut first);
    // What a worker leaves that freezes in mid-commit.
    let mut config = once.topic.kafka.config();
    config.set("transactional.id", unique_name("frozen")).set("transaction.timeout.ms", "600000");
    let frozen: ThreadedProducer<DefaultProducerContext> = config.create().unwrap();
    frozen.init_transactions(PATIENCE).and_then(|()| frozen.begin_transaction()).unwrap();
    frozen.send(BaseRecord::to(&once.ledger.entries.name).key("x").payload("0")).unwrap();
    frozen.flush(PATIENCE).unwrap();
    let object = once.drop_log("log", 100);
    first.wait_until("the object is delivered", || once.tally().lost == 0);
    first.stop();

    once.queue.announce([&object]);
    let mut second = once.start(&once.file());
    once.wait_until_empty(&mut second);
    leave_alone(3);
    frozen.abort_transaction(PATIENCE).unwrap();

    once.settle(&mut second);
    once.expect_clean_delivery();
}

#[test]
fn a_stopped_worker_hands_over_a_half_read_object() {
    let once = Once::new();
    let stall = once.stall("log", 100_000);
    once.drop_object("log", once.lines(1000));
    let mut first = once.start(&once.file());
    once.wait_for_records(&mut first, "log", 100);
    let before = first.stop().records_delivered;
    assert!(!first.output().contains("the drain timed out"));
    stall.lift();

    assert_eq!(before + once.run_with(&once.file()).records_delivered, 1000);
    once.expect_clean_delivery();
}

#[test]
fn a_worker_whose_memory_is_full_still_gives_up_partitions() {
    let once = Once::new();
    let file = once.file_with(4, "");
    // More than its memory admits, and too few for it to leave any in the queue.
    let objects = once.bucket.put_all((0..30).map(|key| (key.to_string(), once.lines(1))));
    once.queue.announce(&Vec::from_iter(objects.into_iter().map(|it| Object { size: 1 << 30, ..it })));
    let hold = once.s3.add(Rule::new(Fault::Hold));
    let mut full = once.start(&file);
    once.wait_until_empty(&mut full);
    full.wait_until("it has begun to download", || hold.hits() > 0);

    let mut second = Worker::start(&file, &Services::from_env().aws);
    second.wait_until("it has work", || !once.topic.values().is_empty());

    hold.lift();
    once.settle(&mut second);
    once.expect_clean_delivery();
}

#[test]
fn commits_whose_replies_are_lost_are_not_repeated() {
    let broker = PrivateBroker::start();
    let once = Once::of(Job::on(&broker));
    let slow = once.afflict("log", Fault::RateCap(30_000));
    once.drop_object("log", once.lines(2000));
    let mut worker = once.start(&once.file_with(2, IMPATIENT));
    once.wait_for_records(&mut worker, "log", 1);

    broker.proxy.stall_replies();
    worker.wait_for_log(ABORTED);
    slow.lift();
    broker.proxy.restore();

    once.settle(&mut worker);
    worker.stop();
    once.expect_clean_delivery();
}
