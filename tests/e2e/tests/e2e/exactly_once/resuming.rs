//! Going on with an object after a crash, whatever the settings make of its records.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use sluicebox_harness::Tally;
use sluicebox_harness::proxy::{Fault, Rule};

use super::{Once, delivered};

fn row(number: u32) -> String {
    format!(r#"{{"number":{number},"keep":{}}}"#, number.is_multiple_of(3))
}

/// Lines 1 to 9,000, of which those numbered in `bad` are no JSON.
fn rows(bad: &[u32]) -> Vec<u8> {
    let line = |number| if bad.contains(&number) { "bad".into() } else { row(number) };
    (1..=9000).flat_map(|number| (line(number) + "\n").into_bytes()).collect()
}

#[test]
fn filtered_and_bad_records_count_across_a_crash() {
    let once = Once::new();
    let file = once.file().pipeline("where = 'value.keep'").source("max_bad_records = 3");
    let object = once.crash_halfway(&file, "rows", rows(&[1000, 2000, 7000, 8000, 8500]), 1000);
    once.queue.announce([&object]);

    once.run_with(&file);

    once.expect_records((3..8000).step_by(3).map(row));
    let mut letters =
        Vec::from_iter(once.dead_letters().into_iter().map(|it| (it.position.unwrap().line, it.cause)));
    letters.sort();
    let expected =
        [(1000, "malformed"), (2000, "malformed"), (7000, "malformed"), (8000, "too-many-bad-records")];
    assert_eq!(letters, expected.map(|(line, cause)| (line, cause.to_owned())));
}

#[test]
fn a_validated_object_is_resumed_and_an_invalid_one_refused_once() {
    let once = Once::new();
    let file = once.file().pipeline("where = 'value.keep'").source("validate = 'object'");
    let requests = AtomicU32::new(0);
    // The first reading is the check.
    let second_half = move |_: &_| match requests.fetch_add(1, Relaxed) {
        0 => None,
        1 => Some(Fault::CutAfter(120_000)),
        _ => Some(Fault::Hold),
    };
    let stall = once.s3.add(Rule::from_fn(second_half).when(|it| it.is_get_of("good")));
    let objects = [once.drop_object("good", rows(&[])), once.drop_object("bad", rows(&[8000]))];
    let mut worker = once.start(&file);
    once.wait_for_records(&mut worker, "good", 1000);
    once.crash(worker);
    stall.lift();
    once.queue.announce(&objects);

    once.run_with(&file);

    once.expect_records((3..=9000).step_by(3).map(row));
    assert!(once.expect_dead_letter("bad", "malformed").whole_object);
}

#[test]
fn another_format_cannot_resume_and_the_old_one_still_can() {
    let once = Once::new();
    let object = once.crash_halfway(&once.file(), "log", once.lines(1000), 100);

    once.run_with(&once.file().source("format = 'delimited'\ndelimiter = ','"));
    let letter = once.expect_dead_letter("log", "cannot-resume");
    Tally::new([delivered(&letter)]).read(&once.topic).assert_exactly_once();

    once.queue.announce([&object]);
    once.run_with(&once.file());
    once.tally().assert_exactly_once();
}

#[test]
fn an_object_that_is_excluded_in_mid_read_keeps_its_place() {
    let once = Once::new();
    let object = once.crash_halfway(&once.file(), "log", once.lines(1000), 100);
    assert_eq!(once.run_with(&once.file().source("exclude = ['log']")).records_delivered, 0);

    once.queue.announce([&object]);
    once.run_with(&once.file());
    once.expect_clean_delivery();
}
