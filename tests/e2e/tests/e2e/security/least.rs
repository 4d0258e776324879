//! The permissions that `check` prints are enough, by a real authorizer's and a real store's judgement.

use sluicebox_harness::Services;
use sluicebox_harness::secure::{Listener, SecureBroker};

use super::*;

/// MinIO knows only S3's actions.
fn of_s3(mut policy: serde_json::Value) -> String {
    let statements = policy["Statement"].as_array_mut().unwrap();
    statements.retain(|statement| statement["Action"][0].as_str().unwrap().starts_with("s3:"));
    policy.to_string()
}

/// Grants `user` what `check` prints for `text`, and gives the environment with those credentials.
fn grant(broker: &SecureBroker, printed: &Outcome, user: &str) -> [(&'static str, String); 3] {
    let acls = Vec::from_iter(printed.stdout.lines().filter(|line| line.starts_with("kafka-acls.sh")));
    broker.add_acls(&acls.join("\n").replace("User:NAME", &format!("User:{user}")));
    Services::from_env().credentials_within(&of_s3(policy(printed, "the worker")))
}

#[test]
fn a_worker_runs_on_the_printed_permissions_alone() {
    run_on_the_least("least", "", &[]);
}

#[test]
fn so_does_one_that_delivers_exactly_once() {
    let refused: [&[&str]; 2] =
        [&["FAILED", ".work", "Delete"], &["FAILED", "transactional ids", "allow Write"]];
    run_on_the_least("least-once", EXACTLY_ONCE, &refused);
}

fn run_on_the_least(user: &str, pipeline: &str, also_refused: &[&[&str]]) {
    let broker = SecureBroker::shared();
    let job = job_on(&broker, Listener::Sasl);
    job.bucket.keep_versions();
    let source = format!(
        "buckets = {:?}\nroutes = [{{ prefix = \"in/\" }}]\nafter = \"move\"\nmove_to = {:?}",
        job.bucket.name,
        job.url("done")
    );
    let file = job.file().kafka(&signing_in("plain", user)).kafka(&trusting(&broker)).source(&source);
    let text = both_ways(&job, &file.pipeline(pipeline), "");
    job.drop_log("in/log", 10);
    job.queue.send("no notification");

    let before = check(&job, &text, &[], &[]);
    let topic = format!("topic `{}`", job.topic.name);
    expect_findings(
        &before,
        1,
        &[
            &["FAILED", &topic, "allow Write, DescribeConfigs"],
            &["FAILED", &topic, "allow Read"],
            &["FAILED", "group", "allow Read"],
        ],
    );

    expect_findings(&before, 1, also_refused);

    let credentials = grant(&broker, &before, user);
    let environment = credentials.each_ref().map(|(name, value)| (*name, value.as_str()));
    let after = check(&job, &text, &[], &environment);
    expect_findings(&after, 0, &[&["ok", &topic, "Write"], &["ok", "s3:GetObject"], &["0 to look at"]]);
    let mut worker = spawn(&job, &text, &environment);
    wait_until_archived(&job, &mut worker, 10);
    job.expect_dead_letter("", "unknown-message");
    worker.wait_until("the object is moved", || !job.bucket.keys().contains(&"in/log".to_owned()));
    assert!(job.bucket.keys().contains(&"done/in/log".to_owned()));

    // Nor do they reach further.
    job.bucket.put("private/log", "x");
    let widened = text
        .replace("\"in/", "\"private/")
        .replace("/lake", "/pond")
        .replace("topics = [\"", "topics = [\"x");
    let widened = widened.replace(&format!("topic = {:?}", job.topic.name), "topic = \"other\"");
    expect_findings(
        &check(&job, &widened, &[], &environment),
        1,
        &[
            &["FAILED", "private/", "allow s3:GetObject"],
            &["FAILED", "pond/", "allow s3:PutObject"],
            &["FAILED", "topic `other`"],
        ],
    );
}

#[test]
fn so_does_one_that_follows_a_bucket() {
    let broker = SecureBroker::shared();
    let job = job_on(&broker, Listener::Sasl);
    job.bucket.keep_versions();
    job.put_log("in/log", 10);
    let file = job.file().kafka(&signing_in("plain", "least-polling")).kafka(&trusting(&broker));
    let source = format!("type = \"s3\"\nurl = {:?}\nchanges = \"all\"", job.url("in/"));
    let text = file.pipeline("ledger.partitions = 1").text();
    let text = text.replace(&format!("type = \"sqs\"\nqueue = {:?}", job.queue.url), &source);

    let credentials = grant(&broker, &check(&job, &text, &["--offline"], &[]), "least-polling");

    let environment = credentials.each_ref().map(|(name, value)| (*name, value.as_str()));
    let expected: [&[&str]; 2] = [&["ok", "s3:ListBucketVersions"], &["ok", "transactional ids"]];
    expect_findings(&check(&job, &text, &[], &environment), 0, &expected);
    spawn(&job, &text, &environment).wait_until("the lines are delivered", || job.topic.values().len() == 10);
}

#[test]
fn an_operation_that_is_missing_is_named() {
    let broker = SecureBroker::shared();
    let job = job_on(&broker, Listener::Sasl);
    let file = job.file().kafka(&signing_in("plain", "stranger")).kafka(&trusting(&broker));
    let acl = |kind, name| format!("--allow-principal User:stranger --{kind} {name} --operation Describe\n");
    let (topic, dead_letters) = (&job.topic.name, &job.dead_letter_topic.name);
    broker.add_acls(&[acl("topic", topic), acl("topic", dead_letters), acl("group", topic)].concat());

    expect_findings(
        &check(&job, &both_ways(&job, &file, ""), &[], &[]),
        1,
        &[
            &["FAILED", "topic", "Write is refused"],
            &["FAILED", "topic", "Read is refused"],
            &["warning", "allow DescribeConfigs"],
            &["FAILED", dead_letters, "allow Create"],
            &["group", "Read"],
        ],
    );
}
