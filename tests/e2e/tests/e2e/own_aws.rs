//! A source or sink with a region, an endpoint and keys of its own.

use sluicebox_harness::Services;
use sluicebox_harness::Worker;
use sluicebox_harness::proxy::HttpProxy;
use xtask::services::{ACCESS_KEY, SECRET_KEY};

use crate::support::{Job, Outcome};

#[test]
fn they_replace_those_of_the_environment() {
    let (job, own) = (Job::new(), HttpProxy::start(&Services::from_env().aws.s3));
    job.bucket.put("in/a.txt", "one\n");
    let aws = format!(
        r#"aws={{ region = "eu-north-1", endpoint = "{}", access_key = "{ACCESS_KEY}", secret_key = "{SECRET_KEY}" }}"#,
        own.url()
    );
    for (from, to, end) in
        [(job.url("in/"), job.topic_url(), "source"), (job.topic_url(), job.url("out"), "sink")]
    {
        let mut command = Worker::command(&job.aws());
        command.envs([("AWS_ACCESS_KEY_ID", "nobody"), ("AWS_SECRET_ACCESS_KEY", "wrong")]);
        Outcome::of(command.args(["cp", &from, &to, "--set", &format!("{end}.{aws}")])).expect(0, &[]);
    }
    let written = job.bucket.keys().into_iter().find(|key| key.ends_with(".json")).unwrap();
    assert_eq!(job.bucket.get(&written), "\"one\"\n");
    assert!(job.s3.requests(|_| true).is_empty());
    assert!(own.requests(|_| true).iter().all(|it| it.region == "eu-north-1" && it.access_key == ACCESS_KEY));
}

#[test]
fn a_mistake_in_them_shows_no_secret() {
    let job = Job::new();
    for (aws, hint) in [
        (r#"source.aws={ secret_key = "hush" }"#, "go together"),
        (r#"source.aws={ endpoint = "http://me:hush@127.0.0.1" }"#, "no user"),
    ] {
        let outcome = job.cp(&job.url(""), &["--set", aws]);
        outcome.expect(2, &[hint]);
        assert!(!outcome.stderr.contains("hush"), "{}", outcome.stderr);
    }
}
