//! Each way to sign in, rightly and wrongly, against a real broker.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};

use jiff::Timestamp;
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::secure::{IAM_SECRET, KEY_PASSWORD, Listener, PASSWORD, SecureBroker};
use sluicebox_harness::{Scratch, Worker, wait_until};

use super::*;

/// Of the credentials that the role is given.
const LIFETIME_SECONDS: i64 = 6;

#[test]
fn every_way_to_sign_in_produces_and_consumes() {
    let (broker, dir) = (SecureBroker::shared(), Scratch::new("secrets"));
    let (certificates, path) = (&broker.certificates, |name| dir.path().join(name).display().to_string());
    fs::write(path("password"), format!("{PASSWORD}\n")).unwrap();
    fs::write(path("lines"), "one\ntwo\n").unwrap();
    let file = |option, name| format!("tls.{option}={}", certificates.path(name));
    let (ca, certificate) = (file("ca", "ca.pem"), file("certificate", "client.pem"));
    let (key, locked_key) = (file("key", "client.key"), file("key", "client.locked"));
    let from_file = format!("auth.password=${{file:{}}}", path("password"));
    let (admin, password) = ("auth.username=admin", "auth.password=${PASSWORD}");
    let ways: [(Listener, &[&str]); 8] = [
        (Listener::Tls, &[&ca]),
        (Listener::Mtls, &["auth=mtls", &ca, &certificate, &key]),
        (Listener::Mtls, &["auth=mtls", "tls.ca=${CA}", "tls.certificate=${CERTIFICATE}", "tls.key=${KEY}"]),
        (Listener::Mtls, &["auth=mtls", &ca, &certificate, &locked_key, "tls.key_password=${KEY_PASSWORD}"]),
        (Listener::Sasl, &["auth=plain", admin, &from_file, &ca]),
        (Listener::Sasl, &["auth=scram", admin, password, &ca]),
        (Listener::Sasl, &["auth=scram", "auth.hash=sha-256", "auth.username=admin-256", password, &ca]),
        (Listener::Clear, &["auth=plain", admin, password, "tls=false"]),
    ];
    let pems = [("CA", "ca.pem"), ("CERTIFICATE", "client.pem"), ("KEY", "client.key")];
    let job = job_on(&broker, Listener::Tls);
    let run = |arguments: &[&str], settings: &[&str]| {
        let mut command = Worker::command(&job.aws());
        command.args(arguments).args(settings.iter().map(|setting| format!("--set=kafka.{setting}")));
        command.envs(pems.map(|(name, file)| (name, certificates.text(file))));
        Outcome::of(command.envs([("PASSWORD", PASSWORD), ("KEY_PASSWORD", KEY_PASSWORD)]))
    };

    for (round, (listener, settings)) in (1..).zip(ways) {
        let url = format!("kafka://{}/{}", broker.address(listener), job.topic.name);
        run(&["cp", &path("lines"), &url], settings).expect(0, &[]);
        assert_eq!(
            run(&["cat", &url], settings).expect(0, &[]),
            ["one", "two"].repeat(round),
            "{settings:?}"
        );
    }
}

#[test]
fn the_system_s_authorities_are_trusted_unless_others_are_named() {
    let broker = SecureBroker::shared();
    let (job, system) = (job_on(&broker, Listener::Tls), broker.certificates.path("ca.pem"));
    let check = |tls: &str| check(&job, &job.file().kafka(tls).text(), &[], &[("SSL_CERT_FILE", &system)]);

    expect_findings(&check("tls = true"), 0, &[&["ok", "cluster"]]);

    let other = format!("tls = {{ ca = {:?} }}", broker.certificates.text("other-ca.pem"));
    expect_findings(&check(&other), 1, &[&["FAILED", "cluster", "certificate is not trusted"]]);
}

#[test]
fn a_refused_connection_names_its_cause_and_no_secret() {
    let broker = SecureBroker::shared();
    let (tls, path) = (trusting(&broker), |name| broker.certificates.path(name));
    let stranger = format!(
        "auth = \"mtls\"\ntls = {{ ca = {:?}, certificate = {:?}, key = {:?} }}",
        path("ca.pem"),
        path("other-client.pem"),
        path("other-client.key")
    );
    let wrong =
        |kind| format!("{}\n{tls}", signing_in(kind, "admin").replace(PASSWORD, &format!("{PASSWORD}!")));
    let cases = [
        (Listener::Sasl, wrong("plain"), "refuses the credentials"),
        (Listener::Sasl, wrong("scram"), "refuses the credentials"),
        (Listener::Sasl, tls.clone(), "set `auth`"),
        (Listener::Iam, wrong("plain"), "does not offer this way"),
        (Listener::Tls, "tls = true".into(), "certificate is not trusted"),
        (Listener::Tls, String::new(), "set `tls = true`"),
        (Listener::Mtls, tls.clone(), "client certificate"),
        (Listener::Mtls, stranger, "client certificate"),
        // The password would be accepted, if it were sent.
        (Listener::Clear, signing_in("plain", "admin"), "set `tls = false`"),
    ];
    let job = job_on(&broker, Listener::Tls);
    job.drop_log("log", 10);
    let workers = cases.map(|(listener, settings, cause)| {
        let file =
            PipelineFile::new(&broker.address(listener), &job.queue.url, &job.topic.name).kafka(&settings);
        (spawn(&job, &both_ways(&job, &file, ""), &[("SLUICEBOX_LOG", "debug")]), cause)
    });

    for (worker, cause) in workers {
        let said = expect_both_pipelines_to_say(&worker, cause) + &worker.output();
        assert!(!said.contains(PASSWORD), "{said}");
    }
    assert_eq!((job.queue.depth().visible, job.topic.count()), (1, 0));
}

#[test]
fn a_job_that_is_refused_ends_with_the_cause_and_does_not_wait_for_an_outage_to_pass() {
    let broker = SecureBroker::shared();
    let job = job_on(&broker, Listener::Sasl);
    job.drop_log("log", 1);
    let ca = format!("--set=kafka.tls.ca={}", broker.certificates.path("ca.pem"));
    for (user, password, cause) in [
        ("admin", "wrong", "error: the broker refuses the credentials"),
        ("stranger", PASSWORD, "check the ACLs"),
    ] {
        let auth = format!("--set=kafka.auth={{type='plain', username={user:?}, password={password:?}}}");
        for outcome in [job.cat(&job.topic_url(), &[&ca, &auth]), job.cp(&job.url(""), &[&ca, &auth])] {
            outcome.expect(1, &[cause]);
            assert!(!outcome.stderr.contains("gave up"), "{}", outcome.stderr);
        }
    }
}

#[track_caller]
fn expect_both_pipelines_to_say(worker: &Worker, cause: &str) -> String {
    let mut problems = String::new();
    wait_until(&format!("both pipelines say {cause:?}"), || {
        problems = worker.get("/readyz").unwrap_or_default().1;
        let says = |pipeline| problems.lines().any(|line| line.contains(pipeline) && line.contains(cause));
        says("ingest") && says("archive")
    });
    problems
}

#[test]
fn a_certificate_has_to_name_the_host() {
    let broker = SecureBroker::shared();
    let job = job_on(&broker, Listener::Tls);
    let text = job.file().kafka(&trusting(&broker)).text();
    let by_name = text.replace(&job.brokers, &job.brokers.replace("127.0.0.1", "localhost"));
    let by_name = by_name.replace("[kafka]", "[kafka]\nproperties = { \"broker.address.family\" = \"v4\" }");

    expect_findings(&check(&job, &by_name, &[], &[]), 1, &[&["FAILED", "names another host"]]);

    let lenient = by_name.replace("tls = {", "tls = { verify_hostname = false,");
    expect_findings(&check(&job, &lenient, &[], &[]), 0, &[&["ok", "cluster"]]);
}

fn credentials(secret: &str, expiry: i64) -> Fault {
    let body = format!(
        "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>EXPIRES{expiry}</AccessKeyId>\
         <SecretAccessKey>{secret}</SecretAccessKey><SessionToken>session/token+1</SessionToken>\
         <Expiration>{}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>",
        Timestamp::from_second(expiry).unwrap()
    );
    Fault::Reply { status: 200, headers: vec![("content-type", "text/xml".into())], body }
}

fn now() -> i64 {
    Timestamp::now().as_second()
}

/// The broker checks each token's form and signature, and ends a session when its credentials expire.
#[test]
fn iam_tokens_are_signed_and_renewed_for_every_client() {
    let broker = SecureBroker::shared();
    let job = job_on(&broker, Listener::Iam);
    let auth = format!(
        "auth = {{ type = \"aws-iam\", region = \"eu-west-1\", role = {ROLE:?}, external_id = \"e1\" }}"
    );
    let text = both_ways(&job, &job.file().kafka(&auth).kafka(&trusting(&broker)).pipeline(EXACTLY_ONCE), "");
    let outage = job.sts.add(Rule::new(Fault::s3_error(403, "AccessDenied")));
    let mut worker = spawn(&job, &text, &[("SLUICEBOX_LOG", "debug")]);
    expect_both_pipelines_to_say(&worker, "check the AWS credentials");

    let forged = job.sts.add(Rule::from_fn(|_| Some(credentials("forged", now() + LIFETIME_SECONDS))));
    outage.lift();
    expect_both_pipelines_to_say(&worker, "refuses the credentials");

    let last_expiry = Arc::new(AtomicI64::new(0));
    let noted = last_expiry.clone();
    job.sts.add(Rule::from_fn(move |_| {
        noted.store(now() + LIFETIME_SECONDS, SeqCst);
        Some(credentials(IAM_SECRET, noted.load(SeqCst)))
    }));
    forged.lift();
    job.drop_log("first", 10);
    wait_until_archived(&job, &mut worker, 10);

    let expiry = last_expiry.load(SeqCst);
    worker.wait_until("every token so far has expired", || now() > expiry);
    job.drop_log("second", 10);
    wait_until_archived(&job, &mut worker, 20);
    worker.wait_until("the group has its offset", || committed(&broker, &job) >= Some(20));

    job.expect_clean_delivery();
    assert!(job.sts.requests(|it| !it.body.contains("ExternalId=e1")).is_empty());
    // Every token starts with the second, which is `https://kafka` in base64.
    assert!([IAM_SECRET, "aHR0cHM6Ly9rYWZr"].iter().all(|secret| !worker.output().contains(secret)));
}

fn committed(broker: &SecureBroker, job: &Job) -> Option<i64> {
    use rdkafka::consumer::{BaseConsumer, Consumer};
    let (mut config, mut partitions) = (rdkafka::ClientConfig::new(), rdkafka::TopicPartitionList::new());
    config.set("bootstrap.servers", &broker.kafka.brokers).set("group.id", &job.topic.name);
    partitions.add_partition(&job.topic.name, 0);
    let offsets =
        config.create::<BaseConsumer>().ok()?.committed_offsets(partitions, sluicebox_harness::PATIENCE);
    offsets.ok()?.elements().first()?.offset().to_raw()
}
