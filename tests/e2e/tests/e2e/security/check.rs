//! `sluicebox check`.

use serde_json::{Value, json};
use sluicebox_harness::SchemaRegistry;
use sluicebox_harness::proxy::{Fault, Rule};

use super::*;

#[test]
fn a_sound_file_passes_and_nothing_is_taken_or_left() {
    let (job, registry) = (Job::new(), SchemaRegistry::start());
    job.drop_log("a log+1", 10);
    let file = job.file().source(&format!("buckets = {:?}\nafter = \"delete\"", job.bucket.name));
    let file = file.top(&format!("schema_registry.url = {:?}", registry.url())).sink("encode = \"avro\"");

    expect_findings(
        &check(&job, &both_ways(&job, &file, ""), &[], &[]),
        0,
        &[
            &["ok", "queue", "sqs:DeleteMessage"],
            &["not probed", "sqs:ReceiveMessage"],
            &["ok", &job.bucket.name, "s3:GetObject"],
            &["not probed", "s3:DeleteObject"],
            &["ok", &job.dead_letter_topic.name, "can be created"],
            &["ok", "subject", "no version yet"],
            &["ok", "lake/", "honours conditions"],
            &["ok", "scratch folder"],
        ],
    );

    assert!(job.sqs.requests(|it| it.is("ReceiveMessage")).is_empty());
    assert_eq!((job.queue.depth().visible, job.topic.count()), (1, 0));
    assert_eq!(job.bucket.keys(), ["a log+1"]);
    assert!(
        !job.dead_letter_topic.exists() && registry.versions(&format!("{}-value", job.topic.name)).is_empty()
    );
}

#[test]
fn every_fault_is_found_in_one_run_and_names_its_fix() {
    let (job, registry) = (Job::new(), SchemaRegistry::start());
    registry.demand("Bearer other");
    job.topic.configure("cleanup.policy", "compact");
    job.sqs.add(Rule::new(Fault::sqs_error(403, "AccessDenied")).when(|it| it.is("DeleteMessage")));
    job.s3.add(Rule::new(Fault::s3_error(403, "AccessDenied")).when(|it| it.is("PUT")));
    job.sts.add(Rule::new(Fault::s3_error(403, "AccessDenied")));
    let routes = format!(
        "routes = [{{ bucket = \"no-such-bucket\", topic = \"no-such-topic\" }}, {{ role = {ROLE:?} }}, {{}}]"
    );
    let top = format!("scratch = \"/dev/null/scratch\"\nschema_registry.url = {:?}", registry.url());
    let file = job.file().top(&top).source(&routes).pipeline("dead_letter = \"redrive\"");
    let closed = format!("127.0.0.1:{}", free_port().unwrap());
    let elsewhere = format!(
        "[pipelines.elsewhere]\nsource = {{ type = \"sqs\", queue = \"{}-missing\" }}\n\
         sink = {{ type = \"kafka\", topic = \"t\", brokers = {closed:?} }}",
        job.queue.url
    );

    expect_findings(
        &check(&job, &both_ways(&job, &file, &elsewhere), &[], &[]),
        1,
        &[
            &["FAILED", "queue", "fix: allow sqs:DeleteMessage"],
            &["FAILED", "queue", "no redrive policy"],
            &["FAILED", "-missing", "fix: create the queue"],
            &["FAILED", "no-such-bucket", "fix: create the bucket"],
            &["FAILED", "cannot assume", ROLE, "trust policy"],
            &["not probed", "buckets", "`buckets`"],
            &["FAILED", "no-such-topic", "create_topic = true"],
            &["FAILED", &job.topic.name, "compacted"],
            &["FAILED", &closed, "refused", "fix: check `brokers`"],
            &["FAILED", "lake/", "fix: allow s3:PutObject"],
            &["FAILED", "schema registry", "401"],
            &["FAILED", "/dev/null/scratch", "fix: set `scratch`"],
        ],
    );
}

const ON_AWS: &str = r#"
[kafka]
brokers = "b-1.logs.a1.c2.kafka.eu-west-1.amazonaws.com:9098"
auth = "aws-iam"

[pipelines.in.source]
type = "sqs"
queue = "https://sqs.eu-west-1.amazonaws.com/123456789012/drops"
buckets = ["logs-*", "vendor"]
routes = [{ bucket = "vendor", key = "out/*.gz", role = "arn:aws:iam::123456789012:role/mover" }, { prefix = "a*/" }]

[pipelines.in.sink]
type = "kafka"
topic = "logs"

[pipelines.out]
source = { type = "kafka", topic_pattern = 'app-x?\..*', group = "it's", brokers = "own:9092" }
sink = { type = "s3", url = "s3://lake/raw", kms_key = "arn:aws:kms:eu-west-1:123456789012:key/k" }
"#;

fn actions_on(policy: &Value, resource: &str) -> Value {
    let mut statements = policy["Statement"].as_array().unwrap().iter();
    let statement = statements.find(|it| it["Resource"].as_array().unwrap().contains(&resource.into()));
    statement.unwrap_or_else(|| panic!("{resource} in {policy:#}"))["Action"].clone()
}

/// With `--offline`, so that no host in the file is contacted.
#[test]
fn the_permissions_name_each_identity_s_own_resources() {
    let job = Job::new();

    let outcome = check(&job, ON_AWS, &["--offline"], &[]);

    let (worker, role) = (policy(&outcome, "the worker"), policy(&outcome, ROLE));
    let reading = json!(["s3:GetObject", "s3:GetObjectVersion"]);
    assert_eq!(actions_on(&role, "arn:aws:s3:::vendor/out/*"), reading);
    assert_eq!(role["Statement"].as_array().unwrap().len(), 2);
    for (resource, actions) in [
        (ROLE, json!(["sts:AssumeRole"])),
        ("arn:aws:s3:::logs-*/a${*}/*", reading),
        ("arn:aws:s3:::lake/raw/*", json!(["s3:AbortMultipartUpload", "s3:GetObject", "s3:PutObject"])),
        ("arn:aws:kms:eu-west-1:123456789012:key/k", json!(["kms:Decrypt", "kms:GenerateDataKey"])),
        (
            "arn:aws:kafka:eu-west-1:ACCOUNT:cluster/CLUSTER/*",
            json!(["kafka-cluster:Connect", "kafka-cluster:WriteDataIdempotently"]),
        ),
    ] {
        assert_eq!(actions_on(&worker, resource), actions, "{resource}");
    }
    assert_eq!(actions_on(&worker, "arn:aws:sqs:eu-west-1:123456789012:drops").as_array().unwrap().len(), 4);
    let command = "kafka-acls.sh --bootstrap-server own:9092 --add --allow-principal User:NAME ";
    assert_eq!(
        Vec::from_iter(outcome.expect(0, &[]).iter().filter_map(|line| line.strip_prefix(command))),
        [
            r"--group 'it'\''s' --operation Read",
            "--topic app- --resource-pattern-type prefixed --operation Read"
        ]
    );
    assert!(job.sts.requests(|_| true).is_empty() && job.sqs.requests(|_| true).is_empty());
}

#[test]
fn a_changelog_needs_its_topics_settings() {
    let text = ON_AWS.replace("topic_pattern", "changelog = true, topic_pattern");

    let outcome = check(&Job::new(), &text, &["--offline"], &[]);

    let acl = "--topic app- --resource-pattern-type prefixed --operation Read --operation DescribeConfigs";
    assert!(outcome.expect(0, &[]).iter().any(|line| line.ends_with(acl)), "{}", outcome.stdout);
}

#[test]
fn credentials_that_a_queue_does_not_know_are_not_taken_for_a_missing_queue() {
    let job = Job::new();
    job.sqs.add(Rule::new(Fault::sqs_error(403, "UnrecognizedClientException")));

    expect_findings(
        &check(&job, &job.file().text(), &[], &[]),
        1,
        &[&["FAILED", "queue", "the credentials"]],
    );
}

#[test]
fn a_sink_with_its_own_keys_has_its_own_policy() {
    let job = Job::new();
    let text = both_ways(&job, &job.file(), "aws = { access_key = \"AKIA1234\", secret_key = \"8675309\" }");

    let outcome = check(&job, &text, &["--offline"], &[]);

    let writes = |whom| policy(&outcome, whom).to_string().contains("s3:PutObject");
    assert!(writes("the access key that ends in \"1234\"") && !writes("the worker"), "{}", outcome.stdout);
    assert!(!outcome.stdout.contains("8675309"));
}
