//! External ids, requester pays, expected owners, and confining a queue to its buckets.

use sluicebox_harness::Services;
use sluicebox_harness::proxy::Request;

use super::*;

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.get(name).map(|value| value.to_str().unwrap())
}

fn states_the_terms(request: &Request) -> bool {
    let signed = header(request, "authorization").unwrap();
    [("x-amz-request-payer", "requester"), ("x-amz-expected-bucket-owner", OWNER)]
        .iter()
        .all(|&(name, value)| header(request, name) == Some(value) && signed.contains(name))
}

#[test]
fn every_request_to_s3_states_the_terms() {
    let job = Job::new();
    let terms =
        format!("role = {ROLE:?}\nexternal_id = \"e1\"\nrequester_pays = true\nbucket_owner = {OWNER:?}");
    let file =
        job.file().source(&terms).source(&format!("after = \"move\"\nmove_to = {:?}", job.url("done")));
    job.drop_log("log", 10);

    wait_until_archived(&job, &mut spawn(&job, &both_ways(&job, &file, &terms), &[]), 10);
    let owner = format!("--set=bucket_owner={OWNER}");
    assert_eq!(job.cat(&job.url("done/"), &["--set=requester_pays=true", &owner]).expect(0, &[]).len(), 10);

    let without = job.s3.requests(|it| !states_the_terms(it));
    assert!(without.is_empty(), "{without:?}");
    for method in ["GET", "HEAD", "PUT", "DELETE", "POST"] {
        assert!(!job.s3.requests(|it| it.is(method)).is_empty(), "{method}");
    }
    assert!(!job.s3.requests(|it| it.query.contains("list-type")).is_empty());
    let copies = job.s3.requests(|it| header(it, "x-amz-copy-source").is_some());
    assert_eq!(header(&copies[0], "x-amz-source-expected-bucket-owner"), Some(OWNER));
    assert!(job.sqs.requests(|it| header(it, "x-amz-request-payer").is_some()).is_empty());
    let assumed = job.sts.requests(|_| true);
    assert!(assumed.len() >= 2 && assumed.iter().all(|it| it.body.contains("ExternalId=e1")), "{assumed:?}");
}

#[test]
fn a_route_has_terms_of_its_own_and_no_other_role_s_external_id() {
    let job = Job::new();
    let routes = format!(
        "role = {ROLE:?}\nexternal_id = \"e1\"\nbucket_owner = {OWNER:?}\n\
         routes = [{{ prefix = \"paid\", role = \"{ROLE}-vendor\", requester_pays = true }}, {{}}]"
    );
    job.drop_log("paid", 10);
    job.drop_log("free", 10);

    job.run_with(&job.file().source(&routes));

    job.expect_clean_delivery();
    let [paid, free] = ["paid", "free"].map(|key| job.s3.requests(|it| it.is_get_of(key)).remove(0));
    assert!(states_the_terms(&paid) && header(&free, "x-amz-request-payer").is_none());
    let as_vendor = job.sts.requests(|it| it.body.contains("mover-vendor"));
    assert!(!as_vendor.is_empty() && as_vendor.iter().all(|it| !it.body.contains("ExternalId")));
}

#[test]
fn a_message_that_names_another_bucket_is_a_dead_letter_and_causes_no_request() {
    let (job, private) = (Job::new(), Services::from_env().bucket());
    job.queue.announce([&private.put("salaries", "secret\n")]);
    job.drop_log("log", 10);

    job.run_with(
        &job.file().source(&format!("buckets = [{:?}, \"logs-*\"]\nafter = \"delete\"", job.bucket.name)),
    );

    job.expect_dead_letter("salaries", "bucket-not-allowed");
    job.tally().assert_exactly_once();
    assert!(job.s3.requests(|it| it.path.contains(&private.name)).is_empty());
}
