//! Bodies that break, and objects that change or vanish.

use sluicebox_harness::notification::{cloudtrail, direct, eventbridge};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Object, logs};

use crate::support::{Job, MIB};

const RANGE_SIZE: u64 = 8 * MIB;
/// Enough plain lines for three ranges.
const LARGE: u32 = 65_000;

fn range_starts(job: &Job, key: &str) -> Vec<u64> {
    job.s3.requests(|it| it.is_get_of(key)).iter().map(|it| it.range_start).collect()
}

#[track_caller]
fn expect_resume_after(fault: fn(u64) -> Fault) {
    let job = Job::new();
    let reached = job.drop_log("log", 5000).size * 6 / 10;
    job.s3.add(Rule::new(fault(reached)).when(|it| it.is_get_of("log")).times(1));

    job.run();

    job.expect_clean_delivery();
    // A reset may discard bytes that had been sent, so the client can be short of `reached`.
    let starts = range_starts(&job, "log");
    assert!(matches!(starts[..], [0, resumed] if (1..=reached).contains(&resumed)), "{starts:?}");
}

#[test]
fn a_reset_body_resumes_at_the_byte_reached() {
    expect_resume_after(Fault::ResetAfter);
}

#[test]
fn a_body_that_ends_short_resumes_at_the_byte_reached() {
    expect_resume_after(Fault::CutAfter);
}

#[test]
fn a_body_that_goes_silent_resumes_at_the_byte_reached() {
    expect_resume_after(Fault::SilentAfter);
}

#[test]
fn a_download_that_always_breaks_but_advances_comes_to_an_end() {
    let job = Job::new();
    let object = job.drop_log("log", 2000);
    job.afflict("log", Fault::CutAfter(object.size / 12));

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn a_server_that_ignores_the_range_of_a_resume_causes_no_repeat() {
    let job = Job::new();
    let body = String::from_utf8(job.lines(1000)).unwrap();
    let object = job.drop_object("log", body.clone());
    let whole = Fault::Reply { status: 200, headers: vec![("etag", format!("{:?}", object.etag))], body };
    job.s3.add(Rule::new(Fault::CutAfter(100_000)).when(|it| it.is_get_of("log")).times(1));
    let ignored = job.s3.add(Rule::new(whole).when(|it| it.range_start > 0).times(1));

    job.run();

    job.expect_clean_delivery();
    assert_eq!(ignored.hits(), 1);
}

#[test]
fn passing_errors_are_retried_beyond_the_sdks_own_attempts() {
    let job = Job::new();
    for (key, fault) in [
        ("throttled", Fault::s3_error(503, "SlowDown")),
        ("internal", Fault::s3_error(500, "InternalError")),
        ("conflict", Fault::s3_error(409, "OperationAborted")),
        ("timeout", Fault::s3_error(400, "RequestTimeout")),
        ("expired", Fault::s3_error(400, "ExpiredToken")),
        ("reset", Fault::Reset),
    ] {
        job.drop_log(key, 100);
        job.s3.add(Rule::new(fault).when(|it| it.is_get_of(key)).times(4));
    }

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn a_large_object_is_fetched_as_pinned_ranges_at_once() {
    let job = Job::new();
    let object = job.drop_object("large", job.lines(LARGE));
    let hold = job.s3.add(Rule::new(Fault::Hold).when(|it| it.range_start == RANGE_SIZE));
    let mut worker = job.start(&job.file());

    let third_is_requested = || range_starts(&job, "large").contains(&(2 * RANGE_SIZE));
    worker.wait_until("the third range overtakes the second", third_is_requested);
    hold.lift();
    job.finish(worker);

    job.expect_clean_delivery();
    for request in job.s3.requests(|it| it.is_get_of("large")) {
        assert!(request.if_match.as_ref().is_some_and(|it| it.contains(&object.etag)), "{request:?}");
    }
}

#[test]
fn each_range_resumes_by_itself() {
    let job = Job::new();
    job.queue.send(&cloudtrail(&[job.bucket.put("large", job.lines(LARGE))]));
    let faults = [Fault::ResetAfter(5 * MIB), Fault::CutAfter(1), Fault::s3_error(503, "SlowDown")];
    let rules = [0, 1, 2].map(|range| {
        let rule = Rule::new(faults[range].clone()).times(1);
        job.s3.add(rule.when(move |it| it.is("GET") && it.range_start == range as u64 * RANGE_SIZE))
    });

    job.run();

    job.expect_clean_delivery();
    assert_eq!(rules.map(|rule| rule.hits()), [1, 1, 1]);
}

/// Lines that [`Job::tally`] counts as foreign.
fn other_version(lines: u32) -> Vec<u8> {
    logs::lines(999_999, lines)
}

#[test]
fn an_object_overwritten_before_it_is_read_is_a_dead_letter() {
    let job = Job::new();
    let notified = job.drop_object("log", "old\n");
    job.bucket.put("log", "new\n");

    job.run();

    let origin = job.expect_dead_letter("log", "object-changed").object.unwrap();
    assert_eq!((origin.bucket, origin.etag), (notified.bucket, Some(notified.etag)));
    assert_eq!(job.topic.count(), 0);
}

#[test]
fn in_a_versioned_bucket_the_notified_version_is_read() {
    let job = Job::new();
    job.bucket.keep_versions();
    job.drop_log("overwritten", 100);
    job.queue.send(&eventbridge("Object Created", &job.put_log("overwritten", 100)));
    job.bucket.put("overwritten", other_version(100));
    job.drop_log("deleted", 100);
    job.bucket.delete("deleted");

    job.run();

    job.expect_clean_delivery();
}

/// Overwrites a large object once its first range has been read.
fn overwrite_between_ranges(job: &Job, notification: fn(Object) -> String) {
    job.queue.send(&notification(job.bucket.put("large", job.lines(LARGE))));
    let replacement = other_version(LARGE);
    let hold = job.s3.add(Rule::new(Fault::Hold).when(|it| it.range_start > 0));
    let mut worker = job.start(&job.file());
    worker.wait_until("the first range has arrived", || hold.hits() > 0 && job.topic.count() > 0);
    job.bucket.put("large", replacement);
    hold.lift();
    job.finish(worker);
}

#[test]
fn two_versions_are_never_spliced() {
    // CloudTrail gives no ETag: the first reply has to pin the later ranges.
    for notification in [|object| direct([&object]), |object| cloudtrail(&[object])] {
        let job = Job::new();

        overwrite_between_ranges(&job, notification);

        job.expect_dead_letter("large", "object-changed");
        let tally = job.tally();
        assert_eq!((tally.duplicates, tally.foreign), (0, 0));
    }
}

#[test]
fn in_a_versioned_bucket_an_overwrite_between_ranges_changes_nothing() {
    let job = Job::new();
    job.bucket.keep_versions();

    overwrite_between_ranges(&job, |object| direct([&object]));

    job.expect_clean_delivery();
}

#[test]
fn an_object_that_cannot_be_had_is_a_dead_letter() {
    let job = Job::new();
    let deleted = job.drop_object("deleted", "gone\n");
    job.bucket.delete("deleted");
    let bucket = sluicebox_harness::unique_name("absent");
    job.queue.announce([&Object { bucket, key: "no-bucket".to_owned(), ..deleted }]);
    job.drop_object("archived", "cold\n");
    job.afflict("archived", Fault::s3_error(403, "InvalidObjectState"));
    job.drop_log("good", 10);

    job.run();

    job.expect_dead_letters(&[
        ("archived", "object-archived"),
        ("deleted", "object-missing"),
        ("no-bucket", "object-missing"),
    ]);
    job.tally().assert_exactly_once();
}

#[test]
fn a_notification_that_s3_will_never_accept_does_not_block_the_queue() {
    let job = Job::new();
    let object = job.put_log("good", 10);
    job.queue.announce(&[
        Object { version: Some("no such form".to_owned()), ..object.clone() },
        Object { bucket: "Not A Bucket".to_owned(), ..object.clone() },
        Object { key: "k".repeat(2000), ..object.clone() },
        Object { etag: "line\nbreak".to_owned(), ..object.clone() },
        Object { key: String::new(), ..object.clone() },
        object,
    ]);

    let counters = job.run();

    assert_eq!(counters.dead_letters + counters.ignored_events, 5, "{:#?}", job.dead_letters());
    job.tally().assert_exactly_once();
}

#[test]
fn a_request_that_is_never_answered_is_made_again() {
    let job = Job::new();
    job.drop_log("log", 10);
    job.s3.add(Rule::new(Fault::Hold).when(|it| it.is_get_of("log")).times(1));

    job.run();

    job.expect_clean_delivery();
}

#[test]
fn keys_that_look_like_relative_paths_are_requested_as_they_are() {
    let job = Job::new();
    let stored = job.bucket.put("stored", "line\n");
    let keys = ["a/../b", "./a", "a//b", "/a"];
    // S3 allows these keys and the test server does not, so the proxy answers for them.
    let headers = vec![("etag", format!("{:?}", stored.etag))];
    let reply = Fault::Reply { status: 200, headers, body: "line\n".to_owned() };
    let served = keys.map(|key| job.afflict(key, reply.clone()));
    job.queue.announce(&keys.map(|key| Object { key: key.to_owned(), ..stored.clone() }));

    job.run();

    assert_eq!(served.map(|rule| rule.hits()), [1; 4]);
    job.expect_records(["line"; 4]);
}

#[test]
fn the_size_in_a_notification_is_only_a_hint() {
    let job = Job::new();
    for (size, lines) in [(0, 100), (10, LARGE), (100 * MIB, 100), (100 * MIB, 0), (u64::MAX, 100)] {
        let object = job.bucket.put(&format!("{size}-{lines}"), job.lines(lines));
        job.queue.announce([&Object { size, ..object }]);
    }

    job.run();

    job.expect_clean_delivery();
}
