//! Which notifications name an object that has been delivered, and which a new one.

use sluicebox_harness::notification::{cloudtrail, eventbridge};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Object, Tally};

use super::{Once, delivered};
use crate::support::leave_alone;

#[test]
fn an_object_is_delivered_once_however_and_whenever_it_is_named() {
    for has_versions in [false, true] {
        let once = Once::new();
        has_versions.then(|| once.bucket.keep_versions());
        let objects = once.drop_logs(10, 50);
        for _ in 0..2 {
            once.queue.announce(&objects);
            once.queue.send_all([cloudtrail(&objects), eventbridge("Object Created", &objects[0])]);
            once.run_with(&once.file_with(4, ""));
        }
        once.expect_clean_delivery();
    }
}

#[test]
fn the_same_bytes_uploaded_again_are_a_new_object() {
    let once = Once::new();
    let mut worker = once.start(&once.file());
    for _ in 0..2 {
        let object = once.drop_object("daily", "nothing to report\n");
        once.queue.announce([&object]);
        once.settle(&mut worker);
        // S3 tells the time in seconds.
        leave_alone(1);
    }
    once.expect_records(["nothing to report"; 2]);
    once.expect_dead_letters(&[]);
}

#[test]
fn an_object_that_is_gone_is_a_dead_letter_unless_it_was_delivered() {
    let once = Once::new();
    let mut objects = vec![once.drop_log("deleted", 10), once.drop_log("replaced", 10)];
    let mut worker = once.start(&once.file());
    once.settle(&mut worker);

    once.bucket.delete("deleted");
    once.bucket.put("replaced", "not announced");
    objects.push(Object { key: "missing".into(), ..objects[0].clone() });
    objects.push(Object { etag: "0".repeat(32), ..objects[1].clone() });
    once.queue.announce(objects.iter().chain(&objects));
    once.settle(&mut worker);

    once.expect_dead_letters(&[("missing", "object-missing"), ("replaced", "object-changed")]);
    once.tally().assert_exactly_once();
}

#[test]
fn an_object_that_goes_in_mid_read_is_a_dead_letter_with_the_count_delivered() {
    let once = Once::new();
    let keys = ["deleted", "replaced"];
    let stalls = keys.map(|key| once.stall(key, 100_000));
    let objects = keys.map(|key| once.drop_object(key, once.lines(1000)));
    let mut worker = once.start(&once.file());
    keys.iter().for_each(|key| once.wait_for_records(&mut worker, key, 100));
    once.crash(worker);
    once.bucket.delete("deleted");
    once.bucket.put("replaced", "not announced");
    stalls.iter().for_each(|stall| stall.lift());
    once.queue.announce(&objects);

    once.run_with(&once.file());

    let letters = once.expect_dead_letters(&[("deleted", "object-missing"), ("replaced", "object-changed")]);
    Tally::new(letters.iter().map(delivered)).read(&once.topic).assert_exactly_once();
}

#[test]
fn an_object_is_removed_only_after_its_commit_and_even_after_a_crash() {
    let once = Once::new();
    let file = once.file().source("after = 'delete'");
    let outage = once.s3.add(Rule::new(Fault::s3_error(503, "SlowDown")).when(|it| it.is("HEAD")));
    let (object, mut worker) = (once.drop_log("log", 100), once.start(&file));
    worker.wait_until("it is about to delete", || outage.hits() > 0);
    once.crash(worker);
    outage.lift();
    once.queue.announce([&object]);

    assert_eq!(once.run_with(&file).records_delivered, 0);

    assert!(once.bucket.keys().is_empty());
    once.expect_clean_delivery();
}
