//! Keeping, deleting and moving objects once they are delivered.

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Bucket, PipelineFile, Services};

use crate::support::codecs::gzip;
use crate::support::{Job, noise};

fn deleting(job: &Job) -> PipelineFile {
    job.file().source(r#"after = "delete""#)
}

fn moving(job: &Job, to: &Bucket) -> PipelineFile {
    job.file().source(r#"after = "move""#).source(&format!(r#"move_to = "s3://{}/done/""#, to.name))
}

/// Runs a test once for `delete` and once for `move`.
fn deleting_and_moving(test: impl Fn(&Job, &PipelineFile)) {
    let job = Job::new();
    test(&job, &deleting(&job));
    let (job, archive) = (Job::new(), Services::from_env().bucket());
    test(&job, &moving(&job, &archive));
}

#[test]
fn objects_are_kept_by_default() {
    let job = Job::new();
    job.drop_log("log", 10);

    job.run();

    assert_eq!(job.bucket.keys(), ["log"]);
}

#[test]
fn move_keeps_the_key_and_the_bytes() {
    let (job, archive) = (Job::new(), Services::from_env().bucket());
    let body = gzip(&job.lines(10));
    job.drop_object("dt=1/a b+c%20é.gz", body.clone());

    job.run_with(&moving(&job, &archive));

    job.expect_clean_delivery();
    assert_eq!(job.bucket.keys(), [""; 0]);
    assert_eq!(archive.keys(), ["done/dt=1/a b+c%20é.gz"]);
    assert_eq!(archive.get("done/dt=1/a b+c%20é.gz"), body);
}

#[test]
fn an_object_moved_within_its_bucket_is_not_read_again() {
    let job = Job::new();
    let mut object = job.drop_log("log", 10);
    let mut worker = job.start(&moving(&job, &job.bucket));
    job.wait_until_empty(&mut worker);

    // S3 announces the copy like any other new object.
    object.key = "done/log".to_owned();
    job.queue.announce([&object]);
    job.finish(worker);

    job.expect_clean_delivery();
    assert_eq!(job.bucket.keys(), ["done/log"]);
}

#[test]
fn only_objects_with_no_dead_letter_are_removed() {
    deleting_and_moving(|job, file| {
        job.drop_log("clean", 10);
        job.drop_object("empty", "");
        job.drop_object("corrupt", gzip(b"cut short\n")[..12].to_vec());
        job.drop_object("one-bad-line", [job.lines(10), noise(2_000_000).into_bytes()].concat());

        job.run_with(file);

        job.tally().assert_exactly_once();
        assert_eq!(job.bucket.keys(), ["corrupt", "one-bad-line"]);
    });
}

#[test]
fn an_object_overwritten_after_it_was_read_stays() {
    deleting_and_moving(|job, file| {
        let read = job.drop_log("log", 10);
        let hold = job.s3.add(Rule::new(Fault::Hold).when(|it| !it.is("GET") && it.key().ends_with("log")));
        // S3 checks this precondition; the test server does not.
        let stale = Rule::new(Fault::s3_error(412, "PreconditionFailed"));
        job.s3.add(stale.when(move |it| {
            it.is("DELETE") && it.if_match.as_ref().is_some_and(|tag| tag.contains(&read.etag))
        }));
        let mut worker = job.start(file);

        worker.wait_until("it sets about removing the object", || hold.hits() > 0);
        job.bucket.put("log", "newer\n");
        hold.lift();
        job.finish(worker);

        job.tally().assert_exactly_once();
        assert_eq!(job.bucket.get("log"), "newer\n");
    });
}

#[test]
fn in_a_versioned_bucket_a_newer_version_stays_current() {
    deleting_and_moving(|job, file| {
        job.bucket.keep_versions();
        job.drop_log("alone", 10);
        job.drop_log("log", 10);
        job.bucket.put("log", "newer\n");

        job.run_with(file);

        job.tally().assert_exactly_once();
        assert_eq!(job.bucket.keys(), ["log"]);
        assert_eq!(job.bucket.get("log"), "newer\n");
    });
}

#[test]
fn a_repeated_notification_of_a_removed_object_is_no_dead_letter() {
    deleting_and_moving(|job, file| {
        let object = job.drop_log("log", 10);
        job.run_with(file);

        job.queue.announce([&object]);
        job.run_with(file);

        job.expect_clean_delivery();
    });
}

#[test]
fn a_removal_survives_errors_and_a_lost_reply() {
    deleting_and_moving(|job, file| {
        job.drop_log("log", 10);
        job.s3.add(Rule::new(Fault::s3_error(503, "SlowDown")).when(|it| it.is("PUT")).times(4));
        let lost = job.s3.add(Rule::new(Fault::LoseReply).when(|it| it.is("DELETE")).times(1));

        job.run_with(file);

        job.expect_clean_delivery();
        assert_eq!((job.bucket.keys().len(), lost.hits()), (0, 1));
    });
}

#[test]
fn an_object_that_may_not_be_deleted_is_reported_and_not_read_again() {
    let job = Job::new();
    job.drop_log("log", 10);
    job.s3.add(Rule::new(Fault::s3_error(403, "AccessDenied")).when(|it| it.is("DELETE")));

    job.run_with(&deleting(&job).source(r#"access_denied_after = "2s""#));

    job.expect_dead_letter("log", "not-removed");
    job.tally().assert_exactly_once();
}

#[test]
fn an_object_whose_copy_fails_is_not_deleted() {
    let (job, archive) = (Job::new(), Services::from_env().bucket());
    let file = moving(&job, &archive);
    let mut worker = job.start(&file);
    drop(archive);
    job.drop_log("log", 10);

    job.wait_until_empty(&mut worker);

    job.expect_dead_letter("log", "not-removed");
    assert_eq!(job.bucket.keys(), ["log"]);
}

#[test]
fn an_object_removed_under_the_reader_of_a_repeated_notification_is_explained_only_by_its_copy() {
    deleting_and_moving(|job, file| {
        let object = job.drop_log("log", 1000);
        job.s3.add(Rule::new(Fault::CutAfter(object.size / 2)).when(|it| it.is("GET")).times(1));
        let resume = job.s3.add(Rule::new(Fault::Hold).when(|it| it.range_start > 0));
        let mut worker = job.start(file);
        worker.wait_until("the first reader is half way", || resume.hits() > 0);

        job.queue.announce([&object]);
        worker.wait_until("the second has removed the object", || job.bucket.keys().is_empty());
        resume.lift();
        job.finish(worker);

        // Someone else's deletion would look the same, and would have cost the second half.
        let was_moved = file.text().contains("move_to");
        job.expect_dead_letters(if was_moved { &[] } else { &[("log", "object-missing")] });
        job.tally().assert_at_least_once();
    });
}

#[test]
fn the_moved_copy_of_an_earlier_object_does_not_explain_a_missing_one() {
    let (job, archive) = (Job::new(), Services::from_env().bucket());
    job.drop_log("log", 10);
    job.run_with(&moving(&job, &archive));
    job.drop_object("log", "written later, and never read\n");
    job.bucket.delete("log");

    job.run_with(&moving(&job, &archive));

    job.expect_dead_letter("log", "object-missing");
}

#[test]
fn deleting_explains_no_missing_version() {
    let job = Job::new();
    job.bucket.keep_versions();
    job.drop_log("expired", 10);
    job.afflict("expired", Fault::s3_error(404, "NoSuchVersion"));

    job.run_with(&deleting(&job));

    job.expect_dead_letter("expired", "object-missing");
}

#[test]
fn a_wrong_guess_at_a_bridged_key_does_not_hide_an_overwrite() {
    let job = Job::new();
    let first = job.bucket.put("a+b.log", "first\n");
    job.bucket.put("a+b.log", "second\n");
    job.queue.send(&sluicebox_harness::notification::eventbridge("Object Created", &first));

    job.run_with(&deleting(&job));

    job.expect_dead_letter("a+b.log", "object-changed");
}
