//! Metrics, `sluicebox status` and the page, for a pipeline into Kafka. See also `archive::status`.

use std::collections::BTreeSet;

use serde_json::Value;
use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};
use sluicebox_harness::{Object, PrivateBroker, Services, Worker, free_port, logs};

use crate::support::watch::{blames, expect_all, metrics, page, status_command, wait_for_status};
use crate::support::{Job, leave_alone};

fn waits_for(pipeline: &Value, stage: &str) -> bool {
    pipeline["activity"]["waiting_for"] == stage
}

/// Demands that the terminal and the page both mark `stage` and give every hint.
#[track_caller]
fn expect_diagnosis(worker: &Worker, stage: &str, hints: &[&str]) {
    let outcome = status_command(&worker.url());
    let lines = outcome.expect(1, &["not ready"]);
    let marked = Vec::from_iter(lines.iter().filter(|line| line.contains("<- waiting here")));
    assert!(matches!(marked[..], [line] if line.contains(&format!("| {stage} "))), "{}", outcome.stdout);
    expect_all(&outcome.stdout, hints);
    let page = page(worker);
    expect_all(&page, hints);
    expect_all(&page, &[&format!(r#"class="stage awaited failing" data-stage="{stage}""#)]);
    assert_eq!(worker.get("/healthz").unwrap().0, 200);
}

#[test]
fn a_stopped_broker_and_then_a_forbidden_bucket_are_named_and_outlasted() {
    let mut broker = PrivateBroker::start();
    let job = Job::on(&broker);
    let mut worker = job.start(&job.file());
    let hold = job.s3.add(Rule::new(Fault::Hold));
    job.drop_logs(3, 1000);
    wait_for_status(&worker, "it holds them all", |it| it["objects_in_flight"] == 3);

    broker.kill();
    hold.lift();
    wait_for_status(&worker, "Kafka is blamed", |it| {
        blames(it, "kafka", "out of reach") && it["activity"]["inner"]["stages"][2]["share"] == 1.0
    });
    expect_diagnosis(&worker, "kafka", &["kafka failing for", "out of reach", "0.log.gz"]);
    let during = metrics(&worker);
    assert_eq!(during["sluicebox_ready"], 0.0);
    assert_eq!(during[r#"sluicebox_service_up{pipeline="ingest",service="kafka"}"#], 0.0);
    assert!(during[r#"sluicebox_seconds_since_progress{pipeline="ingest"}"#] >= 1.0);
    broker.restart();
    job.wait_until_empty(&mut worker);
    worker.wait_for_readyz(200);

    let denial = job.s3.add(Rule::new(Fault::s3_error(403, "AccessDenied")));
    job.drop_logs(3, 1000);
    wait_for_status(&worker, "S3 is blamed", |it| blames(it, "s3 access", "AccessDenied"));
    expect_diagnosis(&worker, "download", &["s3 access failing for", "AccessDenied", "3.log.gz"]);
    assert!(metrics(&worker)["sluicebox_retries_total"] > during["sluicebox_retries_total"]);
    denial.lift();
    job.wait_until_empty(&mut worker);

    wait_for_status(&worker, "it is idle", |it| it["condition"] == "idle" && waits_for(it, "sqs"));
    status_command(&worker.url()).expect(0, &[]);
    assert_eq!(metrics(&worker)[r#"sluicebox_seconds_since_progress{pipeline="ingest"}"#], 0.0);
    worker.stop();
    job.expect_clean_delivery();
}

#[test]
fn a_slow_store_is_named_though_nothing_fails_and_hostile_keys_stay_text() {
    let job = Job::new();
    let missing = |key: &str| Object { key: key.into(), ..job.bucket.put("real", "x\n") };
    let hostile = "<img src=x onerror=alert(1)></td><script>alert(2)</script>\x1b[2J\r\u{202e}";
    job.queue.announce([&missing(&format!("gone{hostile}")), &missing(&format!("held{hostile}"))]);
    job.s3.add(Rule::new(Fault::Hold).when(|it| it.key().starts_with("held")));
    job.s3.add(Rule::new(Fault::s3_error(404, "NoSuchKey")).when(|it| it.key().starts_with("gone")));
    leave_alone(1);
    let worker = job.start(&job.file());

    wait_for_status(&worker, "the download is blamed", |it| {
        waits_for(it, "download") && it["totals"]["dead_letters"] == 1 && it["objects_in_flight"] == 1
    });
    wait_for_status(&worker, "the queue's age includes the time before the worker started", |it| {
        it["queue_age_seconds"].as_f64() > it["oldest_objects"][0]["seconds"].as_f64().map(|held| held + 0.7)
    });

    let text = status_command(&worker.url()).stdout;
    expect_all(&text, &["held<img src=x", "gone<img src=x", r"\u{1b}[2J\r\u{202e}", "object-missing"]);
    assert!(!text.contains(['\x1b', '\r', '\u{202e}']), "{text:?}");
    let page = page(&worker);
    expect_all(&page, &["held&lt;img src=x", "gone&lt;img src=x", "&lt;script&gt;", "object-missing"]);
    assert!(!page.contains("<img") && !page.contains("<script"), "{page}");
}

#[test]
fn work_on_the_processor_is_not_blamed_on_kafka() {
    let job = Job::new();
    // Gigabytes of records, all of which are parsed and left out.
    job.drop_object("heavy.gz", logs::gzip("{\"keep\":false}\n".repeat(1 << 18).as_bytes()).repeat(3000));
    let worker = job.start(&job.file().pipeline(r#"where = "value.keep == true""#));
    wait_for_status(&worker, "it is under way", |it| it["totals"]["records_filtered"] != 0);
    wait_for_status(&worker, "the processor is blamed", |it| {
        assert!(!waits_for(it, "kafka") && it["objects_in_flight"] == 1, "{it}");
        waits_for(it, "records")
    });
}

#[test]
fn metrics_and_edges_add_up_over_all_objects_and_every_metric_is_in_the_manual() {
    let job = Job::new();
    let mut size: u64 = job.drop_logs(20, 100).iter().map(|object| object.size).sum();
    size += job.drop_object("bad.csv", "a,b\n1,2,3\n").size;
    let file = job.file().text().replace("pipelines.ingest", r#"pipelines."a\"b\\c""#);
    let http = format!("127.0.0.1:{}", free_port().unwrap());
    let mut worker =
        Worker::spawn_text(&format!("http = {http:?}\n{file}"), &job.aws(), &[]).listening_at(http);
    job.wait_until_empty(&mut worker);

    let status = wait_for_status(&worker, "it is idle", |it| it["condition"] == "idle");
    let edges =
        |graph: &str| {
            let edges = status["pipelines"][0]["activity"][graph]["edges"].as_array().unwrap().iter();
            Vec::from_iter(edges.map(|it| {
                format!("{} {} {} {}", it["from"], it["total"], it["unit"], it["to"]).replace('"', "")
            }))
        };
    assert_eq!(
        edges("outer"),
        ["sqs 21 messages admit", "admit 21 objects copy", "copy 21 objects acknowledge"]
    );
    let download = format!("download {size} bytes records");
    assert_eq!(
        edges("inner"),
        [download.as_str(), "records 2001 records kafka", "kafka 1 rejects dead letters"]
    );

    let metrics = metrics(&worker);
    for (name, labels, expected) in [
        ("messages_total", "", 21),
        ("objects_total", r#",outcome="done""#, 21),
        ("records_read_total", "", 2001),
        ("records_total", r#",outcome="delivered""#, 2000),
        ("records_total", r#",outcome="dead_lettered""#, 1),
        ("bytes_total", r#",direction="read""#, size),
        ("objects_in_flight", "", 0),
        ("queue_age_seconds", "", 0),
    ] {
        assert_eq!(
            metrics[&format!(r#"sluicebox_{name}{{pipeline="a\"b\\c"{labels}}}"#)],
            expected as f64,
            "{name}"
        );
    }
    assert!(metrics["process_resident_memory_bytes"] > 1e6);

    let (text, manual) = (worker.get("/metrics").unwrap().1, include_str!("../../../../docs/monitoring.md"));
    let served = text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let documented = rows.filter(|name| name.starts_with("sluicebox_") || name.starts_with("process_"));
    assert_eq!(BTreeSet::from_iter(served), BTreeSet::from_iter(documented));
}

#[test]
fn an_exactly_once_pipeline_shows_its_backlog_and_what_its_objects_wait_for() {
    let job = Job::new();
    let hold = job.s3.add(Rule::new(Fault::Hold));
    let object = job.drop_log("held", 100);
    let worker = job.start(&job.file().pipeline(r#"delivery = "exactly-once""#));
    wait_for_status(&worker, "the download is blamed", |it| {
        waits_for(it, "download") && it["objects_in_flight"] == 1 && it["backlog"].is_u64()
    });
    let stages = [" sqs ", " announce ", " tasks ", " copy ", "| records ", "| transaction"];
    expect_all(&status_command(&worker.url()).stdout, &stages);

    hold.lift();
    wait_for_status(&worker, "it is delivered", |it| it["totals"]["records_delivered"] == 100);
    job.queue.announce([&object]);
    wait_for_status(&worker, "it is recognised", |it| it["totals"]["duplicates"] == 1);
    assert_eq!(metrics(&worker)[r#"sluicebox_objects_total{pipeline="ingest",outcome="duplicate"}"#], 1.0);
}

#[test]
fn status_says_why_it_has_no_answer_and_repeats_no_password() {
    let outcome = status_command(&format!("http://me:hunter2@127.0.0.1:{}", free_port().unwrap()));
    outcome.expect(1, &["no worker at http://127.0.0.1:", "refused"]);
    assert!(!outcome.stderr.contains("hunter2"));
    status_command("ftp://127.0.0.1").expect(2, &["expected a worker's address"]);

    let other = HttpProxy::start(&Services::from_env().aws.s3);
    other.add(Rule::new(Fault::Reply { status: 200, headers: Vec::new(), body: "<html>".into() }));
    status_command(&other.url()).expect(1, &["no status of this release"]);
}
