//! Permissions, roles and regions.

use serde_json::json;
use sluicebox_harness::notification::{cloudtrail, record, records};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{PipelineFile, Services, Worker};

use crate::support::{Job, leave_alone};

const ROLE: &str = "arn:aws:iam::123456789012:role/log-reader";

fn forbidden() -> Fault {
    Fault::s3_error(403, "AccessDenied")
}

fn impatient(job: &Job) -> PipelineFile {
    job.file().source(r#"access_denied_after = "2s""#)
}

#[test]
fn a_forbidden_object_is_parked_alone_until_it_may_be_read() {
    let job = Job::new().with_visibility(6);
    job.drop_log("forbidden", 10);
    let denial = job.afflict("forbidden", forbidden());
    let mut worker = job.start(&job.file());
    worker.wait_until("it has been refused", || denial.hits() > 0);

    job.drop_logs(20, 10);
    worker.wait_until("its neighbours are done", || job.queue.depth().total() == 1);
    leave_alone(7);
    denial.lift();

    assert_eq!(job.finish(worker).messages, 21);
    job.expect_clean_delivery();
}

#[test]
fn many_forbidden_objects_do_not_starve_the_others() {
    let job = Job::new();
    let secrets = job.bucket.put_all((0..100).map(|number| (format!("secret/{number}"), "x\n")));
    job.s3.add(Rule::new(forbidden()).when(|it| it.key().starts_with("secret/")));
    job.queue.announce(&secrets);
    job.drop_logs(10, 10);
    let mut worker = job.start(&job.file());

    worker.wait_until("the others are done", || job.queue.depth().total() == 100);

    job.expect_clean_delivery();
}

#[test]
fn an_object_that_stays_forbidden_while_others_succeed_is_a_dead_letter() {
    let job = Job::new();
    job.drop_object("forbidden", "secret\n");
    job.afflict("forbidden", forbidden());
    let mut worker = job.start(&impatient(&job));
    worker.wait_for_log("object is refused; parking it");

    job.drop_logs(5, 10);
    job.finish(worker);

    job.expect_dead_letter("forbidden", "access-denied");
    job.tally().assert_exactly_once();
}

#[test]
fn when_everything_is_forbidden_that_is_an_outage() {
    let job = Job::new();
    let mut worker = job.start(&impatient(&job));
    // A success from before the outage says nothing about the objects that follow.
    job.drop_log("before", 10);
    job.wait_until_empty(&mut worker);
    let denial = job.s3.add(Rule::new(forbidden()));
    job.drop_logs(5, 10);

    worker.wait_for_problem("AccessDenied");
    leave_alone(5);
    assert_eq!(job.queue.depth().total(), 5);

    denial.lift();
    job.wait_until_empty(&mut worker);
    worker.wait_for_readyz(200);
    job.expect_clean_delivery();
}

#[test]
fn a_role_is_assumed_once_and_signs_every_download() {
    let job = Job::new();
    job.drop_logs(20, 10);

    job.run_with(&job.file().source(&format!("role = {ROLE:?}")));

    job.expect_clean_delivery();
    let assumed = job.sts.requests(|it| it.body.contains("Action=AssumeRole"));
    assert!(assumed.iter().all(|it| it.body.contains("log-reader")), "{assumed:?}");
    assert!((1..=2).contains(&assumed.len()), "at most once each for S3 and SQS: {assumed:?}");
    let with_own_key = job.s3.requests(|it| it.access_key == assumed[0].access_key);
    assert!(with_own_key.is_empty(), "{with_own_key:?}");
}

#[test]
fn credentials_that_cannot_be_had_are_an_outage() {
    let job = Job::new();
    job.drop_logs(3, 10);
    let outage = job.sts.add(Rule::new(Fault::Reset));
    let mut worker = Worker::spawn(&impatient(&job).source(&format!("role = {ROLE:?}")), &job.aws());

    worker.wait_until("it has asked for credentials", || outage.hits() > 0);
    leave_alone(4);
    worker.wait_for_readyz(503);
    assert_eq!(job.queue.depth().total(), 3);

    outage.lift();
    job.finish(worker);
    job.expect_clean_delivery();
}

#[test]
fn buckets_in_several_regions_share_one_queue() {
    let job = Job::new();
    let buckets = ["eu-west-1", "ap-south-1"].map(|region| (Services::from_env().bucket(), region));
    let redirects = buckets.each_ref().map(|(bucket, region)| {
        let (path, region) = (format!("/{}", bucket.name), *region);
        let redirect = Rule::new(Fault::moved_to_region(region));
        job.s3.add(redirect.when(move |it| it.path.starts_with(&path) && it.region != region))
    });
    let [(named, named_region), (unnamed, _)] = &buckets;
    let mut worker = job.start(&job.file());

    for round in 0..3 {
        let key = format!("{round}.log");
        let mut event = record("ObjectCreated:Put", &named.put(&key, job.lines(10)));
        event["awsRegion"] = json!(named_region);
        job.queue.send_all([records([event]), cloudtrail(&[unnamed.put(&key, job.lines(10))])]);
        job.drop_log(&key, 10);
        job.wait_until_empty(&mut worker);
    }

    job.expect_clean_delivery();
    let [named, unnamed] = redirects.map(|redirect| redirect.hits());
    assert!(named <= 1 && unnamed == 1, "a region is learnt once: {named} and {unnamed} redirects");
}

#[test]
fn a_success_just_before_everything_is_forbidden_condemns_no_object() {
    let job = Job::new();
    job.drop_log("slow", 10);
    // Its first request gets no answer, and is repeated only after the refusals have begun.
    let hold = job.s3.add(Rule::new(Fault::Hold).times(1));
    let mut worker = job.start(&impatient(&job));
    worker.wait_until("it is admitted", || hold.hits() > 0);
    job.drop_log("neighbour", 10);
    worker.wait_until("its neighbour is done", || job.topic.count() == 10);

    let denial = job.s3.add(Rule::new(forbidden()));
    worker.wait_for_problem("AccessDenied");
    leave_alone(6);
    denial.lift();

    job.finish(worker);
    job.expect_clean_delivery();
}
