//! Which objects are found, and what becomes of them.

use jiff::{Timestamp, ToSpan};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{PipelineFile, Worker, wait_until};

use super::Polled;

#[test]
fn late_keys_overwrites_and_slow_uploads_are_found_and_a_restart_repeats_nothing() {
    let job = Polled::new();
    let complete_upload = job.bucket.begin_upload("in/0-slow", "slow");
    let mut worker = job.start_listing(&job.file());

    // They sort around the slash, and most need encoding.
    let first = ["in/m-1", "in/m.1", "in/m/1", "in/m0", "in/n/a b+c%20&<é", "in/z"];
    job.put_named(first.iter().chain(&["inside", "out/a", "in/_sluicebox/marker"]));
    job.bucket.put("in/folder/", "");
    job.wait_for_records(&mut worker, first.len());
    job.put_named(["in/a"]);
    job.wait_for_records(&mut worker, first.len() + 1);
    complete_upload();
    job.bucket.put("in/z", "z again");
    job.bucket.delete("in/m0");
    job.wait_for_records(&mut worker, first.len() + 3);
    worker.stop();
    job.put_named(["in/b"]);

    job.expect_in_the_end(
        job.start(&job.file()),
        &[&first[..], &["in/a", "slow", "z again", "in/b"]].concat(),
    );
    assert!(job.topic.records().iter().all(|record| record.key.is_none() && record.headers.is_empty()));
}

#[test]
fn writes_that_race_with_the_listings_arrive_once() {
    let job = Polled::new();
    let worker = job.start_listing(&job.file());
    let (keys, before) =
        ((0..).map(|number| format!("in/{}", 999_999 - number)), job.s3.requests(super::is_listing).len());

    // Each sorts before all earlier ones, and some share their second with a listing.
    let keys = keys.take_while(|_| job.s3.requests(super::is_listing).len() < before + 4);
    let keys = Vec::from_iter(keys.inspect(|key| job.put_named([key])));

    job.expect_in_the_end(worker, &keys);
}

#[test]
fn since_start_after_and_patterns_pass_objects_over() {
    let job = Polled::new();
    job.put_named(["in/x-old"]);
    let since = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
    wait_until("that second has come", || Timestamp::now() > since + 50.milliseconds());
    job.put_named(["in/a", "in/m", "in/m2", "in/n/1", "in/x.tmp"]);
    let file =
        job.file().source(&format!("since = \"{since}\"\nstart_after = \"in/m\"\nexclude = \"*.tmp\""));

    job.expect_in_the_end(job.start(&file), &["in/m2", "in/n/1"]);

    let all = ["in/a", "in/m", "in/m2", "in/n/1", "in/x-old", "in/x.tmp"];
    job.expect_in_the_end(job.start(&job.file()), &all);
}

#[test]
fn what_after_does_is_no_change_and_the_same_bytes_may_come_again() {
    let job = Polled::new();
    let moving = format!("after = \"move\"\nmove_to = \"s3://{}/in/done/\"", job.bucket.name);
    let mut worker = job.start(&job.file().source(&moving).source(r#"changes = "all""#));

    for _ in 0..2 {
        job.put_named(["in/a"]);
        worker.wait_until("it is moved", || job.bucket.keys() == ["in/done/in/a"]);
    }

    job.expect_in_the_end(worker, &["in/a", "in/a"]);
}

#[test]
fn a_folder_is_delivered_in_key_order_and_holds_up_no_other() {
    let job = Polled::new();
    job.put_named(["in/p/1", "in/p/2", "in/q/1"]);
    job.bucket.put_all(["in/p/3", "in/p/4"].map(|key| (key.to_owned(), "twin")));
    let slow = job.s3.add(Rule::new(Fault::Hold).when(|it| it.is_get_of("in/p/1")));
    let mut worker =
        job.start(&job.file().source("order = \"folder\"\nafter = \"delete\"").sink(r#"key = "bucket""#));

    job.wait_for_records(&mut worker, 1);
    slow.lift();
    worker.wait_until("all are deleted", || job.bucket.keys().is_empty());

    let in_order = ["in/q/1", "in/p/1", "in/p/2", "twin", "twin"];
    job.expect_in_the_end(worker, &in_order);
    assert_eq!(job.topic.values(), in_order.map(str::as_bytes));
}

#[test]
fn audit_and_backfill_go_by_the_same_ledger() {
    for (order, other) in [("any", "folder"), ("folder", "any")] {
        let job = Polled::new();
        job.put_named(["in/a", "in/b b", "in/c"]);
        let file = job.file().source(&format!("order = {order:?}"));
        let cutover = file.clone().source(r#"start_after = "in/a""#);
        let call = |command: &str, file: &PipelineFile| job.call(command, file, Some(&job.url("")));
        let mut worker = job.start(&cutover);
        job.wait_for_records(&mut worker, 2);

        call("audit", &cutover).expect(0, &["2 objects delivered", "1 excluded"]);
        call("backfill", &cutover).expect(0, &["1 object"]);
        job.wait_for_records(&mut worker, 3);
        worker.stop();

        for file in [&file, &job.file().source(&format!("order = {other:?}"))] {
            call("audit", file).expect(0, &["3 objects delivered"]);
        }
        job.expect_in_the_end(job.start(&file), &["in/a", "in/b b", "in/c"]);
        job.put_named(["in/b"]);
        job.call("audit", &file, Some(&job.url("in/b"))).expect(3, &["1 object delivered", "1 missing"]);
    }
}

#[test]
fn options_that_cannot_work_are_refused() {
    let job = Polled::new();
    let source = |line| job.file().source(line).text();
    for (text, hint) in [
        (source(r#"queue = "https://sqs.eu-west-1.amazonaws.com/123456789012/q""#), "type = \"sqs\""),
        (source(r#"since = "yesterday""#), "expected a time"),
        (source(r#"start_after = "m""#), "starts with `in/`"),
        (job.file().text().replace("200ms", "1ms"), "100ms"),
        (job.file().text().replace("url =", "# url ="), "`url` is missing"),
        (job.file().pipeline(r#"dead_letter = "redrive""#).text(), "type = \"sqs\""),
        (job.job.file().source(r#"changes = "all""#).text(), "type = \"s3\""),
    ] {
        let mut worker = Worker::spawn_text(&text, &job.aws(), &[]);
        assert_eq!(worker.wait().code(), Some(2), "for:\n{text}");
        assert!(worker.output().contains(hint), "{hint:?} is missing from {}", worker.output());
    }
}
