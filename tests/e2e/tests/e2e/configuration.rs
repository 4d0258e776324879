//! The pipeline file: what it may say, and how a wrong one is refused.

use std::net::TcpListener;

use sluicebox_harness::{PipelineFile, Scratch, Services, Worker, unique_name};

use crate::support::Job;

/// Demands exit status 2 before any message is taken, and output that holds every hint.
#[track_caller]
fn expect_refusal(job: &Job, text: &str, hints: &[&str]) -> String {
    let mut worker = Worker::spawn_text(text, &job.aws(), &[]);
    let received = || !job.sqs.requests(|it| it.is("ReceiveMessage")).is_empty();
    sluicebox_harness::wait_until("it decides", || worker.exit_status().is_some() || received());
    assert!(!received(), "it accepted:\n{text}");
    let output = worker.output();
    assert_eq!(worker.wait().code(), Some(2), "for:\n{text}");
    for hint in hints {
        assert!(output.contains(hint), "{hint:?} is missing from the refusal of:\n{text}");
    }
    output
}

type Section = fn(PipelineFile, &str) -> PipelineFile;

#[test]
fn a_wrong_line_is_refused_with_its_number_and_the_fix() {
    let job = Job::new();
    let wrong_lines: [(Section, &str, &str); 14] = [
        (PipelineFile::top, r#"memroy = "128MiB""#, "memory"),
        (PipelineFile::top, r#"memory = "lots""#, "MiB"),
        (PipelineFile::top, r#"memory = "1MiB""#, "64"),
        (PipelineFile::top, r#"drain_timeout = "soon""#, "duration"),
        (PipelineFile::top, r#"http = "nowhere""#, "address"),
        (PipelineFile::top, r#"memory = "128MiB"#, "string"),
        (PipelineFile::top, r#"memory = "${SLUICEBOX_TEST_UNSET}""#, "SLUICEBOX_TEST_UNSET"),
        (PipelineFile::kafka, r#"propertes = {}"#, "properties"),
        (PipelineFile::pipeline, r#"delivery = "at-most-once""#, "at-least-once"),
        (PipelineFile::source, r#"fromat = "lines""#, "format"),
        (PipelineFile::source, r#"format = "line""#, "lines"),
        (PipelineFile::source, r#"after = "deleted""#, "delete"),
        (PipelineFile::source, "after = \"move\"\nmove_to = \"archive/done\"", "s3://"),
        (PipelineFile::sink, r#"create_topic = "yes""#, "bool"),
    ];
    for (section, wrong, fix) in wrong_lines {
        let text = section(job.file(), wrong).text();
        let output = expect_refusal(&job, &text, &[fix]);

        let line = 1 + text.lines().position(|line| Some(line) == wrong.lines().last()).unwrap();
        let forms = [format!("line {line}"), format!("pipeline.toml:{line}")];
        assert!(forms.iter().any(|form| output.contains(form)), "{wrong} is on line {line}:\n{output}");
    }
}

#[test]
fn settings_that_are_missing_or_contradict_each_other_are_refused() {
    let job = Job::new();
    let without = |key: &str| job.file().text().replace(&format!("\n{key} ="), "\n#");
    for (text, hint) in [
        (String::new(), "pipeline"),
        (without("brokers"), "brokers"),
        (without("queue"), "queue"),
        (without("topic"), "topic"),
        (job.file().text().replace("\"sqs\"", "\"sns\""), "sqs"),
        (job.file().source(r#"after = "move""#).text(), "move_to"),
        (job.file().source(r#"move_to = "s3://archive/done/""#).text(), "after"),
        (job.file().pipeline(&format!("dead_letter = {:?}", job.topic.name)).text(), "dead_letter"),
        (
            job.file().pipeline("delivery = \"exactly-once\"\ndead_letter = \"redrive\"").text(),
            "exactly-once",
        ),
    ] {
        expect_refusal(&job, &text, &[hint]);
    }
}

#[test]
fn kafka_properties_that_break_a_promise_or_do_not_exist_are_refused() {
    let job = Job::new();
    for (name, value) in [
        ("acks", "1"),
        ("request.required.acks", "0"),
        ("enable.idempotence", "false"),
        ("delivery.report.only.error", "true"),
        ("lingr.ms", "5"),
        ("linger.ms", "soon"),
    ] {
        let file = job.file().kafka(&format!("properties = {{ {name:?} = {value:?} }}"));
        expect_refusal(&job, &file.text(), &[name]);
    }
}

#[test]
fn a_missing_file_or_argument_is_wrong_usage() {
    for args in [&["run", "no-such-file.toml"][..], &["run"], &["rnu"]] {
        let output = Worker::command(&Services::from_env().aws).args(args).output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
    }
}

#[test]
fn a_missing_topic_is_refused_unless_it_is_to_be_created() {
    let kafka = &Services::from_env().kafka;
    let job = Job::into_topic(kafka.adopt(&unique_name("absent")), &kafka.brokers);
    job.drop_log("log", 10);

    expect_refusal(&job, &job.file().text(), &[&job.topic.name, "create_topic"]);
    assert!(!job.topic.exists() && !job.dead_letter_topic.exists());

    job.run_with(&job.file().sink("create_topic = true"));
    job.expect_clean_delivery();
}

#[test]
fn two_pipelines_run_from_a_file_with_inline_tables_and_variables() {
    let (job, other) = (Job::new(), Job::new());
    job.drop_logs(2, 10);
    other.drop_logs(3, 10);
    let text = r#"
        http = "127.0.0.1:${PORT:-0}"
        memory = "${MEMORY:-128MiB}" # ${NOT_SET} in a comment is no variable

        [kafka]
        brokers = "${KAFKA_BROKERS}"
        properties = { "linger.ms" = "20" }

        [pipelines.ingest]
        source = { type = "sqs", queue = "${QUEUE}", format = "lines" }
        sink = { type = "kafka", topic = "${TOPIC:-unused}" }
        delivery = "at-least-once"

        [pipelines.other]
        source = { type = "sqs", queue = "${OTHER_QUEUE}" }
        sink = { type = "kafka", topic = "${OTHER_TOPIC}" }
    "#;
    let environment = [
        ("QUEUE", job.queue.url.as_str()),
        ("TOPIC", &job.topic.name),
        ("OTHER_QUEUE", &other.queue.url),
        ("OTHER_TOPIC", &other.topic.name),
    ];
    let mut worker = Worker::spawn_text(text, &job.aws(), &environment);

    other.wait_until_empty(&mut worker);
    job.finish(worker);

    job.expect_clean_delivery();
    other.expect_clean_delivery();
}

#[test]
fn a_taken_default_port_is_only_a_warning() {
    let job = Job::new();
    job.drop_log("log", 10);
    // If this fails, something else holds the port, which serves as well.
    let _taken = TcpListener::bind("127.0.0.1:9464");
    let (folder, mut command) = (Scratch::new("worker"), Worker::command(&job.aws()));
    let file = folder.path().join("pipeline.toml");
    std::fs::write(&file, job.file().text()).unwrap();
    let mut worker = Worker::spawn_in(folder, command.arg("run").arg(file).env_remove("SLUICEBOX_HTTP"));

    job.wait_until_empty(&mut worker);

    assert!(worker.logs().iter().any(|line| line["level"] == "WARN" && line.to_string().contains("9464")));
}

#[test]
fn a_healthy_worker_is_ready_and_logs_only_json() {
    let job = Job::new();
    job.drop_log("log", 10);
    let mut worker = job.start(&job.file());

    worker.wait_for_readyz(200);
    assert_eq!(worker.get("/healthz").unwrap().0, 200);
    assert_eq!(worker.get("/other").unwrap().0, 404);
    job.wait_until_empty(&mut worker);
    worker.stop();

    let logs = worker.logs();
    assert_eq!(logs.len(), worker.output().lines().count());
    assert!(
        worker.complaints().is_empty() && logs.iter().all(|line| line["message"].is_string()),
        "{logs:#?}"
    );
}

#[test]
fn a_compacted_topic_is_refused_because_lines_have_no_key() {
    let job = Job::new();
    job.topic.configure("cleanup.policy", "compact");

    expect_refusal(&job, &job.file().text(), &["cleanup.policy"]);
}

#[test]
fn a_variable_in_the_wrong_place_is_not_shown() {
    let job = Job::new();
    let text = job.file().kafka(r#"properties = "${HIDDEN}""#).text();
    let mut worker = Worker::spawn_text(&text, &job.aws(), &[("HIDDEN", "hunter2")]);

    assert_eq!(worker.wait().code(), Some(2));
    assert!(worker.output().contains("not a string") && !worker.output().contains("hunter2"));
}
