//! Records that only the broker refuses. Each fails a whole transaction, and must harm only itself.

use super::{ABORTED, Once};
use crate::support::noise;

/// Lines that the job expects, with one of `size` bytes among them.
fn around_a_long_line(once: &Once, size: usize) -> Vec<u8> {
    [once.lines(100), format!("{}\n", noise(size)).into(), once.lines(100)].concat()
}

#[test]
fn a_refused_record_is_one_dead_letter_and_its_neighbours_arrive_once() {
    let once = Once::new();
    once.topic.configure("max.message.bytes", "20000");
    once.drop_logs(5, 100);
    once.drop_object("one", around_a_long_line(&once, 50_000));
    once.drop_object("two", [50_000, 60_000].map(|size| around_a_long_line(&once, size)).concat());
    let mut worker = once.start(&once.file_with(2, "").source("max_record_size = '100KiB'"));
    once.settle(&mut worker);

    let letters = once.expect_dead_letters(&["one", "two", "two"].map(|key| (key, "record-refused")));
    let mut lines = Vec::from_iter(letters.iter().map(|it| it.position.unwrap().line));
    lines.sort();
    assert_eq!(lines, [101, 101, 302]);
    assert_eq!(letters[0].bytes(), Some(noise(50_000).into()));
    once.tally().assert_exactly_once();
    let counters = worker.stop();
    assert_eq!((counters.records_read, counters.records_delivered), (1103, 1100));
}

#[test]
fn limits_that_are_lowered_at_run_time_are_learnt() {
    let once = Once::new();
    let mut worker = once.start(&once.file());
    once.settle(&mut worker);
    once.topic.configure("max.message.bytes", "20000");
    once.drop_object("long", around_a_long_line(&once, 50_000));
    // Each of these lines fits, but no request of the old size does.
    once.drop_log("many", 2000);
    once.settle(&mut worker);

    assert!(worker.output().contains(ABORTED));
    once.expect_dead_letter("long", "record-too-large");
    once.tally().assert_exactly_once();
}

#[test]
fn a_refused_dead_letter_is_stored_without_its_bytes() {
    let once = Once::new();
    let mut worker = once.start(&once.file().pipeline("where = 'value.keep'"));
    once.settle(&mut worker);
    once.dead_letter_topic.configure("max.message.bytes", "20000");
    once.drop_object("mixed", format!("{{\"keep\":true}}\n{}\n", noise(50_000)));
    once.settle(&mut worker);

    assert_eq!(once.expect_dead_letter("mixed", "malformed").bytes(), None);
    once.expect_records([r#"{"keep":true}"#]);
}
