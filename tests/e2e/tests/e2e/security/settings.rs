//! Wrong settings are refused, and no refusal shows a secret.

use super::*;

const SECRET: &str = "8675309";

#[test]
fn wrong_settings_are_refused_without_showing_a_secret() {
    let job = Job::new();
    let kafka = |lines: &str| job.file().kafka(lines).text();
    let source = |lines: &str| job.file().source(lines).text();
    for (text, hint) in [
        (kafka("auth = \"scarm\""), "did you mean `scram`"),
        (kafka("auth = \"plain\""), "`username` is missing"),
        (kafka("auth = { type = \"plain\", username = \"u\", password = \"\" }"), "`password` is empty"),
        (kafka("auth = { type = \"plain\", username = \"u\", password = 8675309 }"), "not a number"),
        (kafka("auth = { type = \"aws-iam\", password = \"8675309\" }"), "for `plain` and `scram`"),
        (kafka("[kafka.auth]\ntype = \"plain\"\npasword = \"8675309\""), "did you mean `password`"),
        (kafka("[kafka.auth]\ntype = \"plain\"\npw = \"8675309\""), "unknown key `pw`"),
        (
            kafka("auth = { type = \"plain\", password = \"${file:/no/such/file}\" }"),
            "cannot read /no/such/file",
        ),
        (kafka("login = \"me:8675309\""), "| login\n"),
        (kafka("auth = {\ntype = \"plain\",\npw = \"8675309\",\n}"), "unknown key `pw`"),
        (kafka("auth = \"me:8675309\""), "unknown value; expected one of"),
        (kafka("[schema_registry]\nlogin = me:8675309"), "must be quoted"),
        (job.file().text().replace("http://", "http://me:8675309@"), "expected the queue's URL"),
        (kafka("auth = \"mtls\""), "`mtls` needs"),
        (kafka("tls = { key = \"8675309\" }"), "go together"),
        (kafka("tls.key = \"\"\"\n-----BEGIN X\n8675309\\q\n\"\"\""), "line"),
        (
            kafka("tls = true\nproperties = { \"security.protocol\" = \"plaintext\" }"),
            "`auth` and `tls` set it",
        ),
        (job.file().sink("brokers = \"user:8675309@host:9092\"").text(), "expected brokers"),
        (source("external_id = \"8675309\""), "needs a `role`"),
        (source("bucket_owner = \"me\""), "12 digits"),
        (source("buckets = []"), "name a bucket"),
    ] {
        let outcome = check(&job, &text, &["--offline"], &[]);
        outcome.expect(2, &[hint]);
        assert!(!outcome.stderr.contains(SECRET), "{}", outcome.stderr);
    }
}

#[test]
fn a_certificate_that_cannot_be_used_stops_the_worker() {
    let job = Job::new();
    let not_pem = format!("{}/Cargo.toml", env!("CARGO_MANIFEST_DIR"));
    for (ca, hint) in
        [(SECRET, "`tls.ca` names cannot be read"), (&not_pem, "`tls.ca` holds no PEM certificate")]
    {
        let mut worker = spawn(&job, &job.file().kafka(&format!("tls = {{ ca = {ca:?} }}")).text(), &[]);
        assert_eq!(worker.wait().code(), Some(2));
        assert!(worker.output().contains(hint) && !worker.output().contains(SECRET), "{}", worker.output());
    }
}

#[test]
fn a_sink_with_its_own_brokers_takes_none_of_the_shared_credentials() {
    let job = Job::new();
    let shared = job.file().kafka(&signing_in("plain", "admin"));

    let own = shared.sink(&format!("brokers = {:?}", job.brokers));

    expect_findings(&check(&job, &own.text(), &[], &[]), 0, &[&["ok", "cluster"]]);
}

#[test]
fn a_job_takes_the_secret_of_its_own_keys_from_the_environment() {
    let job = Job::new();
    job.bucket.put("log", "${LINE}\n");
    let mut command = Worker::command(&job.aws());
    command.args([
        "cat",
        &job.url("log"),
        "--exclude=${UNSET}",
        "--set=source.aws.access_key=${AWS_ACCESS_KEY_ID}",
    ]);
    command.arg("--set=source.aws.secret_key=${AWS_SECRET_ACCESS_KEY}");

    assert_eq!(Outcome::of(&mut command).expect(0, &[]), ["${LINE}"]);
}
