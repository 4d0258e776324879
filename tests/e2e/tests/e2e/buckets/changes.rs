//! `changes = "all"`.

use std::collections::BTreeMap;

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Object, PipelineFile, Services, TopicRecord, Worker, block_on};

use super::{Polled, is_listing};

fn all_changes(job: &Polled) -> PipelineFile {
    job.file().source("changes = \"all\"\nformat = \"bytes\"")
}

fn header<'a>(record: &'a TopicRecord, name: &str) -> Option<&'a str> {
    record.headers.iter().find(|header| header.0 == name)?.1.as_deref()
}

/// Demands these records, as key, operation and value, in this order for each key.
#[track_caller]
fn expect_changes(job: &Polled, mut worker: Worker, expected: &[&str]) {
    job.wait_for_records(&mut worker, expected.len());
    job.settle(&mut worker);
    worker.stop();
    assert_eq!(changes(job), expected);
    job.expect_dead_letters(&[]);
}

fn changes(job: &Polled) -> Vec<String> {
    let mut records = job.topic.records();
    records.sort_by(|a, b| a.key.cmp(&b.key));
    let found = records.iter().map(|record| {
        let parts = [record.key.as_deref(), header(record, "sluicebox.operation"), record.value.as_deref()];
        parts.map(|part| part.unwrap_or("null")).join(" ")
    });
    found.collect()
}

/// Makes `changes` while no listing gets an answer.
fn between_polls(job: &Polled, worker: &mut Worker, changes: impl FnOnce()) {
    let hold = job.s3.add(Rule::new(Fault::Hold).when(is_listing));
    worker.wait_until("a listing waits", || hold.hits() > 0);
    changes();
    hold.lift();
}

#[test]
fn without_versions_updates_and_deletions_are_detected() {
    let job = Polled::new();
    job.bucket.put_with("in/a", "one\ntwo", |put| put.content_type("text/x-test").metadata("colour", "teal"));
    let mut worker = job.start_listing(&all_changes(&job));

    job.wait_for_records(&mut worker, 1);
    for (done, body) in (2..).zip([Some("same"), None, Some("same"), Some("")]) {
        match body {
            Some(body) => drop(job.bucket.put("in/a", body)),
            None => job.bucket.delete("in/a"),
        }
        job.wait_for_records(&mut worker, done);
    }

    let changes = [
        "in/a snapshot one\ntwo",
        "in/a update same",
        "in/a delete null",
        "in/a create same",
        "in/a update ",
    ];
    expect_changes(&job, worker, &changes);
    let first = &job.topic.records()[0];
    assert_eq!(header(first, "sluicebox.content-type"), Some("text/x-test"));
    assert_eq!(header(first, "sluicebox.metadata.colour"), Some("teal"));
}

#[test]
fn with_versions_every_change_between_two_polls_is_seen_in_order() {
    let job = Polled::new();
    job.bucket.put("in/b", "past");
    job.bucket.keep_versions();
    job.bucket.put("in/b", "1");
    job.put_named(["in/gone"]);
    job.bucket.delete("in/gone");
    // The first page is to end among the versions of `in/b`.
    job.put_named((0..997).map(|number| format!("in/a/{number}.tmp")));
    let mut worker = job.start_listing(&all_changes(&job).source(r#"exclude = "*.tmp""#));

    between_polls(&job, &mut worker, || {
        for key in ["in/b", "in/c"] {
            job.bucket.put(key, "2");
            job.bucket.put(key, "2");
            job.bucket.delete(key);
            job.bucket.put(key, "2");
        }
        job.bucket.delete("in/c");
    });

    let of_b = ["in/b snapshot 1", "in/b update 2", "in/b update 2", "in/b delete null", "in/b create 2"];
    let of_c = ["in/c create 2", "in/c update 2", "in/c delete null", "in/c create 2", "in/c delete null"];
    expect_changes(&job, worker, &[of_b, of_c].concat());
    assert!(!job.s3.requests(|it| it.query.contains("version-id-marker=")).is_empty());
}

#[test]
fn a_version_that_is_current_again_is_delivered_again_and_entries_go_with_their_key() {
    let job = Polled::new();
    job.bucket.keep_versions();
    let (first, mut worker) = (job.bucket.put("in/a", "1"), job.start_listing(&all_changes(&job)));
    let purge = |object: Object| {
        let request = Services::from_env().s3.delete_object().bucket(object.bucket).key(object.key);
        block_on(request.set_version_id(object.version).send()).unwrap();
    };
    let entries = || {
        let last =
            BTreeMap::from_iter(job.fleet[1].records().into_iter().map(|it| (it.key.unwrap(), it.value)));
        last.iter().filter(|(key, value)| key.contains("in/a") && value.is_some()).count()
    };

    let second = job.bucket.put("in/a", "2");
    job.wait_for_records(&mut worker, 2);
    purge(second);
    job.wait_for_records(&mut worker, 3);
    worker.wait_until("only the last version has entries", || entries() == 2);
    purge(first);

    expect_changes(&job, worker, &["in/a snapshot 1", "in/a update 2", "in/a update 1", "in/a delete null"]);
    assert_eq!(entries(), 0);
}

#[test]
fn rows_are_keyed_by_their_object_and_objects_from_before_since_are_followed() {
    let job = Polled::new();
    job.put_named(["in/deleted", "in/kept", "in/updated"]);
    let since = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 1).unwrap();
    let mut worker =
        job.start_listing(&job.file().source(&format!("changes = \"all\"\nsince = \"{since}\"")));

    worker.wait_until("that second is over", || jiff::Timestamp::now().as_second() > since.as_second());
    job.bucket.put("in/updated", "one\ntwo\n");
    job.bucket.delete("in/deleted");

    expect_changes(
        &job,
        worker,
        &["in/deleted delete null", "in/updated update one", "in/updated update two"],
    );
}

#[test]
fn a_listing_that_fails_or_is_damaged_deletes_nothing() {
    let job = Polled::new();
    job.put_named(["in/a"]);
    let mut worker = job.start_listing(&all_changes(&job));
    let reply = |body: &str| Fault::Reply { status: 200, headers: Vec::new(), body: body.into() };

    let cut_short = reply("<ListVersionsResult><IsTruncated>false</IsTruncated>");
    for fault in
        [cut_short, reply("<html></html>"), Fault::s3_error(404, "NoSuchBucket"), Fault::CutAfter(200)]
    {
        let rule = job.s3.add(Rule::new(fault).when(is_listing).times(1));
        worker.wait_until("a listing has failed", || rule.hits() > 0);
    }
    let refusal = job.s3.add(Rule::new(Fault::s3_error(403, "AccessDenied")).when(is_listing));
    worker.wait_until("it says what to allow", || refusal.hits() > 1);
    worker.wait_for_problem("s3:ListBucketVersions");
    refusal.lift();
    job.s3.add(Rule::new(Fault::s3_error(501, "NotImplemented")).when(|it| it.query.starts_with("versions")));
    worker.wait_for_readyz(200);
    job.put_named(["in/b"]);

    expect_changes(&job, worker, &["in/a snapshot in/a", "in/b create in/b"]);
}

#[test]
fn turning_it_on_does_not_bring_back_the_past_of_a_deleted_key() {
    let job = Polled::new();
    job.bucket.keep_versions();
    job.put_named(["in/gone"]);
    job.bucket.delete("in/gone");
    job.start_listing(&job.file()).stop();

    let mut worker = job.start(&all_changes(&job));
    job.settle(&mut worker);
    job.put_named(["in/a"]);

    expect_changes(&job, worker, &["in/a create in/a"]);
}

#[test]
fn a_replay_has_the_headers_and_never_undoes_a_later_change() {
    let job = Polled::new();
    job.bucket.keep_versions();
    let (long, file) = ("x".repeat(200), all_changes(&job));
    let mut worker = job.start_listing(&file.clone().source("max_record_size = '100B'"));
    let archived = job.afflict("in/cold", Fault::s3_error(403, "InvalidObjectState"));
    job.put_named(["in/a", "in/cold"]);
    for key in ["in/a", "in/b", "in/c"] {
        job.bucket.put_with(key, long.clone(), |put| put.metadata("colour", "teal"));
    }
    job.put_named(["in/b"]);
    job.bucket.delete("in/c");
    job.wait_for_records(&mut worker, 3);
    worker.wait_until("the letters are there", || job.dead_letter_topic.values().len() == 4);
    archived.lift();

    job.call("dead-letters replay", &file, None)
        .expect(3, &["1 record delivered", "2 left", "changed since"]);

    job.wait_for_records(&mut worker, 5);
    worker.stop();
    let replayed = format!("in/a update {long}");
    let expected =
        ["in/a create in/a", &replayed, "in/b update in/b", "in/c delete null", "in/cold create in/cold"];
    assert_eq!(changes(&job), expected);
    assert!(job.topic.records().iter().any(|it| header(it, "sluicebox.metadata.colour") == Some("teal")));
}
