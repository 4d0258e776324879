//! The pipeline files in `deploy/` do the job, and the metrics that it names exist.
//!
//! `cargo xtask lint-deploy` checks the files around them.

use std::fs;
use std::process::Command;

use sluicebox_harness::{Services, Worker, free_port};
use xtask::deploy;

use crate::support::{Job, Outcome};

fn read(name: &str) -> String {
    fs::read_to_string(deploy::folder().join(name)).unwrap()
}

/// The only literal block in `yaml`.
fn embedded_file(yaml: &str) -> String {
    let [_, rest] = Vec::from_iter(yaml.split(": |\n"))[..] else { panic!("not one block in:\n{yaml}") };
    let indent = &rest[..rest.len() - rest.trim_start().len()];
    let lines = rest.lines().map_while(|line| line.strip_prefix(indent).or(line.is_empty().then_some("")));
    Vec::from_iter(lines).join("\n")
}

/// Delivers one object with a worker on `file`, given only the variables that `manifest` sets.
/// Gives the worker and its address.
fn deliver(job: &Job, file: &str, manifest: &str, lake_url: &str) -> (Worker, String) {
    let http = format!("127.0.0.1:{}", free_port().unwrap());
    let mut variables = vec![
        ("BUCKET", job.bucket.name.as_str()),
        ("QUEUE_URL", &job.queue.url),
        ("KAFKA_BROKERS", &job.brokers),
        ("KAFKA_TOPIC", &job.topic.name),
        ("KAFKA_AUTH", "none"),
        ("LAKE_URL", lake_url),
    ];
    variables.retain(|(name, _)| manifest.contains(&format!(" {name}")));
    variables.push(("SLUICEBOX_HTTP", &http));
    let mut worker = Worker::spawn_text(file, &job.aws(), &variables).listening_at(http.clone());
    job.drop_log("log.gz", 100);
    job.wait_until_empty(&mut worker);
    job.expect_clean_delivery();
    (worker, http)
}

#[test]
fn the_charts_pipeline_file_delivers() {
    let file = embedded_file(&deploy::render_chart(&["--show-only", "templates/configmap.yaml"]).unwrap());
    let job = Job::new();
    deliver(&job, &file, &deploy::render_chart(&[]).unwrap(), "").0.stop();
}

#[test]
fn cloudformations_pipeline_file_delivers_and_its_health_check_follows_the_worker() {
    let (job, template) = (Job::new(), read("cloudformation.yaml"));
    let (mut worker, http) = deliver(&job, &embedded_file(&template), &template, "");
    let is_healthy = || {
        let check = Command::new(deploy::folder().join("healthcheck")).env("SLUICEBOX_HTTP", &http).output();
        check.unwrap().status.success()
    };
    assert!(is_healthy());
    worker.signal("STOP");
    assert!(!is_healthy());
}

#[test]
fn composes_pipeline_file_delivers_both_ways_and_has_every_metric_that_is_named() {
    let (job, lake) = (Job::new(), Services::from_env().bucket());
    let (file, manifest) = (read("compose/pipeline.toml"), read("compose/compose.yaml"));
    let (mut worker, _) = deliver(&job, &file, &manifest, &format!("s3://{}", lake.name));
    let archived = || {
        let files = lake.keys().into_iter().filter(|key| !key.starts_with('_'));
        files.map(|key| lake.get(&key).iter().filter(|byte| **byte == b'\n').count()).sum::<usize>()
    };
    worker.wait_until("every line is archived", || archived() == 100);

    let (_, metrics) = worker.get("/metrics").unwrap();
    for name in ["monitoring/alerts.yaml", "monitoring/dashboard.json", "../docs/operations.md"] {
        let text = read(name);
        let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
        let named =
            Vec::from_iter(words.filter(|it| it.starts_with("sluicebox_") || it.starts_with("process_")));
        assert!(!named.is_empty(), "{name} names no metric");
        for metric in named {
            assert!(
                metrics.contains(&format!("# TYPE {metric} ")),
                "{name} names {metric}, which is no metric"
            );
        }
    }
    worker.stop();
}

#[test]
fn the_chart_names_a_value_that_its_pipeline_file_lacks() {
    let mut helm = deploy::helm("template").unwrap();
    Outcome::of(helm.args(["--set", "kafkaTopic="])).expect(1, &["set kafkaTopic"]);
}

#[test]
fn the_chart_asks_for_this_version() {
    assert!(
        read("helm/sluicebox/Chart.yaml").contains(&format!("appVersion: {}\n", env!("CARGO_PKG_VERSION")))
    );
}
