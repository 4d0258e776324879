//! Signing in to Kafka, the terms of access to buckets, secrets, and `sluicebox check`.

mod buckets;
mod check;
mod kafka;
mod least;
mod port;
mod settings;

use std::fs;

use sluicebox_harness::secure::{Listener, PASSWORD, SecureBroker};
use sluicebox_harness::{PipelineFile, Scratch, Worker, free_port};

use crate::support::{Job, Outcome};

const ROLE: &str = "arn:aws:iam::123456789012:role/mover";
const OWNER: &str = "123456789012";

const EXACTLY_ONCE: &str = "delivery = \"exactly-once\"\nledger.partitions = 1";

type Environment<'a> = &'a [(&'a str, &'a str)];

fn job_on(broker: &SecureBroker, listener: Listener) -> Job {
    Job::into_topic(broker.kafka.topic(1).kept(), &broker.address(listener))
}

fn trusting(broker: &SecureBroker) -> String {
    format!("tls = {{ ca = {:?} }}", broker.certificates.path("ca.pem"))
}

fn signing_in(kind: &str, username: &str) -> String {
    format!("auth = {{ type = {kind:?}, username = {username:?}, password = {PASSWORD:?} }}")
}

/// `file`, and a pipeline from the job's topic to `lake/` in its bucket, with more lines in its `sink`.
fn both_ways(job: &Job, file: &PipelineFile, sink: &str) -> String {
    let (topic, url) = (&job.topic.name, job.url("lake"));
    format!(
        "{}\n[pipelines.archive.source]\ntype = \"kafka\"\ntopics = [{topic:?}]\ngroup = {topic:?}\n\
         [pipelines.archive.sink]\ntype = \"s3\"\nurl = {url:?}\nformat = \"text\"\n\
         flush = {{ interval = \"1s\" }}\n{sink}",
        file.text()
    )
}

fn spawn(job: &Job, text: &str, environment: Environment<'_>) -> Worker {
    let http = format!("127.0.0.1:{}", free_port().unwrap());
    Worker::spawn_text(&format!("http = {http:?}\n{text}"), &job.aws(), environment).listening_at(http)
}

fn archived_lines(job: &Job) -> usize {
    let files = job.bucket.keys().into_iter().filter(|key| key.starts_with("lake/") && !key.contains("/_"));
    files.map(|key| job.bucket.get(&key).iter().filter(|&&byte| byte == b'\n').count()).sum()
}

#[track_caller]
fn wait_until_archived(job: &Job, worker: &mut Worker, lines: usize) {
    job.wait_until_empty(worker);
    worker.wait_until("the lines are archived", || archived_lines(job) >= lines);
}

fn check(job: &Job, text: &str, flags: &[&str], environment: Environment<'_>) -> Outcome {
    let dir = Scratch::new("check");
    let file = dir.path().join("pipeline.toml");
    fs::write(&file, text).unwrap();
    Outcome::of(
        Worker::command(&job.aws()).arg("check").arg(file).args(flags).envs(environment.iter().copied()),
    )
}

/// Demands this exit status, and for each set of words a finding that has them all, its fix included.
#[track_caller]
fn expect_findings(outcome: &Outcome, status: i32, expected: &[&[&str]]) {
    assert_eq!(outcome.status, Some(status), "{}{}", outcome.stdout, outcome.stderr);
    let findings = outcome.stdout.replace("\n              fix:", " fix:");
    for words in expected {
        let found = findings.lines().any(|line| words.iter().all(|word| line.contains(word)));
        assert!(found, "{words:?} in:\n{}", outcome.stdout);
    }
}

/// The policy that was printed for `whom`.
fn policy(outcome: &Outcome, whom: &str) -> serde_json::Value {
    let (_, rest) = outcome.stdout.split_once(&format!("IAM policy for {whom} ")).expect(&outcome.stdout);
    let text = &rest[rest.find('{').unwrap()..];
    serde_json::Deserializer::from_str(text).into_iter().next().unwrap().unwrap()
}
