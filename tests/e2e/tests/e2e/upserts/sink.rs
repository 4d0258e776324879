//! Keys, tombstones, the buffer, and settings that are refused.

use std::io::Write;
use std::process::Stdio;

use sluicebox_harness::{Process, SchemaRegistry, Scratch, Services, Worker, unique_name, wait_until};

use super::{FLAGS, fleet, model, polling, sent, total, upserting};
use crate::support::{Job, Outcome};

fn records(job: &Job) -> Vec<String> {
    let mut records = job.topic.records();
    records.sort_by(|a, b| a.key.cmp(&b.key));
    records
        .into_iter()
        .map(|it| format!("{} {}", it.key.unwrap(), it.value.as_deref().unwrap_or("-")))
        .collect()
}

#[test]
fn one_row_has_one_key_however_it_is_spelled_and_an_unfit_key_is_a_dead_letter() {
    let kafka = &Services::from_env().kafka;
    let job = Job::into_topic(kafka.adopt(&unique_name("topic")), &kafka.brokers);
    let lines = [
        r#"{"id":70,"in":{"zone":"é/"},"n":1}"#,
        r#"{"in":{"zone":"\u00e9\/"},"n":2,"\u0069d":  7.0e1}"#,
        r#"{"id":700E-1,"in":{"zone":"é/"},"op":"Gone"}"#,
        r#"{"id":-0.0250,"in":{"zone":"\""},"op":"d"}"#,
        r#"{"id":-0,"in":{"zone":""}}"#,
        r#"{"id":"70","in":{"zone":true}}"#,
        r#"{"in":{"zone":"a"}}"#,
        r#"{"id":null,"in":{"zone":"a"},"op":"gone"}"#,
        r#"{"id":[1],"in":{"zone":"a"}}"#,
        r#"{"id":1e999,"in":{"zone":"a"}}"#,
        r#"{"id":"","in":{"zone":""}}"#,
    ];
    job.bucket.put("rows", lines.join("\n"));

    let flags = "--mode upsert --primary-key value.id,value.in.zone --operation value.op? --delete-values gone \
                 --value-fields except-key --create-topic";
    job.cp(&job.url("rows"), &Vec::from_iter(flags.split(' '))).expect(3, &["6 records delivered"]);

    let expected = [
        r#"{"id":"70","in_zone":true} {"in":{}}"#,
        r#"{"id":-0.025,"in_zone":"\""} {"in":{},"op":"d"}"#,
        r#"{"id":0,"in_zone":""} {"in":{}}"#,
        r#"{"id":70,"in_zone":"é/"} {"in":{},"n":1}"#,
        r#"{"id":70,"in_zone":"é/"} {"in":{},"n":2}"#,
        r#"{"id":70,"in_zone":"é/"} -"#,
    ];
    assert_eq!(records(&job), expected);
    let mut letters = job.expect_dead_letters(&[("rows", "bad-field"); 5]);
    letters.sort_by_key(|letter| letter.line_and_offset());
    for (letter, problem) in letters.iter().zip(["missing", "null", "an array", "100 places", "empty"]) {
        assert!(letter.message.contains("`value.id`") && letter.message.contains(problem), "{letter:?}");
    }
    assert_eq!(job.topic.setting("cleanup.policy").as_deref(), Some("compact"));
}

#[test]
fn where_judges_a_delete_by_the_fields_that_it_has() {
    let job = Job::new();
    job.bucket.put("rows.csv", "op,id,kind\nu,1,a\nu,2,b\nd,3,\nd,4,b\nd,5,a\n");

    job.cp(&job.url("rows.csv"), &[&FLAGS[..], &["--where", "value.kind == 'a'"]].concat()).expect(0, &[]);

    assert_eq!(records(&job), [r#"{"id":"1"} {"id":"1","kind":"a"}"#, r#"{"id":"3"} -"#, r#"{"id":"5"} -"#]);
}

#[test]
fn a_buffer_sends_each_keys_last_change_and_counts_the_others() {
    for (seed, delivery) in [(1, "at-least-once"), (2, "exactly-once")] {
        let (job, changes) = (Job::new(), model::changes(seed, 12_000, 40));
        let _fleet = fleet(&job);
        job.drop_object("changes", model::text(&changes));
        let mut file = upserting(job.file()).source("order = 'any'");
        file = file
            .sink("buffer = { rows = 5000, interval = '1h' }")
            .pipeline(&format!("delivery = '{delivery}'"));
        if delivery == "exactly-once" {
            file = file.pipeline("ledger = { partitions = 1 }");
        }
        let expected = model::histories(&model::buffered(&changes, 5000));

        let mut worker = job.start(&file);
        worker.wait_until("the last changes are there", || total(&sent(&job.topic)) >= total(&expected));
        let counters = job.finish(worker);

        assert_eq!(sent(&job.topic), expected, "{delivery}");
        assert_eq!((counters.records_read, counters.records_delivered), (12_000, total(&expected) as u64));
    }
}

#[test]
fn a_buffer_is_emptied_at_its_size_and_replaces_nothing_with_a_dead_letter() {
    let job = Job::new();
    let row = |id, padding| format!(r#"{{"op":"u","id":{id},"v":0,"padding":"{}"}}"#, "x".repeat(padding));
    let rows = [row(1, 0), row(1, 2000), row(2, 1500), row(2, 1500), row(2, 1500), row(2, 1500), row(2, 0)];
    job.bucket.put("rows", rows.join("\n"));

    let limits = ["--set", "sink.buffer.size=3000", "--set", "sink.buffer.interval=1h"];
    job.topic.configure("max.message.bytes", "1900");
    let outcome = job.cp(&job.url("rows"), &[&FLAGS[..], &limits].concat());

    outcome.expect(3, &["4 records delivered", "2 records filtered out", "1 dead letter"]);
    assert_eq!(Vec::from_iter(sent(&job.topic).values().map(Vec::len)), [1, 3]);
}

#[test]
fn a_buffer_is_emptied_after_its_interval_while_the_input_goes_on() {
    let (job, folder) = (Job::new(), Scratch::new("upserts"));
    let (reader, mut input) = std::io::pipe().unwrap();
    let mut command = Worker::command(&job.aws());
    command.args(["cp", "-", &job.topic_url(), "--format", "lines", "--set", "sink.buffer.interval=200ms"]);
    let mut copy =
        Process::spawn_reading(command.args(FLAGS), Stdio::from(reader), &folder.path().join("log"));
    let changes = model::changes(3, 100, 5);

    input.write_all(model::text(&changes).as_bytes()).unwrap();

    let last =
        |all: model::Histories<model::Change>| Vec::from_iter(all.into_values().map(|mut it| it.pop()));
    wait_until("each key's last change is there", || {
        assert_eq!(copy.exit_status(), None, "{}", copy.output());
        last(sent(&job.topic)) == last(model::histories(&changes))
    });
    drop(input);
    assert!(copy.wait().success(), "{}", copy.output());
}

#[test]
fn avro_values_keep_their_json_keys_and_are_read_back_as_a_changelog() {
    let (job, registry, changes) = (Job::new(), SchemaRegistry::start(), model::changes(4, 600, 30));
    job.bucket.put("changes", model::text(&changes));
    let url = format!("schema_registry.url={}", registry.url());
    let avro = [
        "--encode",
        "avro",
        "--set",
        &url,
        "--set",
        "sink.buffer.rows=50",
        "--set",
        "sink.buffer.interval=1h",
    ];

    job.cp(&job.url("changes"), &[&FLAGS[..], &avro].concat()).expect(0, &[]);

    assert!(job.topic.values().iter().all(|value| value.first().is_none_or(|first| *first == 0)));
    let printed = job.cat(&job.topic_url(), &["--changelog", "--set", &url]);
    assert_eq!(super::logged(printed.expect(0, &[])), model::changelog(&model::buffered(&changes, 50)));
}

#[test]
fn a_deleted_object_is_a_tombstone_for_the_row_that_it_was() {
    let job = Job::new();
    let (file, _fleet) = polling(&job);
    job.bucket.put("in/a", "one\ntwo");
    let file =
        file.source("changes = 'all'\nformat = 'bytes'").sink("mode = 'upsert'\nprimary_key = 'object'");
    let mut worker = job.start(&file);

    worker.wait_until("the object is there", || job.topic.values().len() == 1);
    job.bucket.delete("in/a");
    worker.wait_until("its deletion is there", || job.topic.values().len() == 2);

    assert_eq!(records(&job), ["{\"object\":\"in/a\"} one\ntwo", "{\"object\":\"in/a\"} -"]);
}

#[test]
fn settings_that_could_lose_or_misorder_changes_are_refused() {
    let (job, folder) = (Job::new(), Scratch::new("upserts"));
    let (polled, _fleet) = polling(&job);
    let by = |key: &str| polled.clone().sink(&format!("mode = 'upsert'\nprimary_key = {key}"));
    let fifo = sluicebox_harness::PipelineFile::new(&job.brokers, &format!("{}.fifo", job.queue.url), "rows");
    for (file, hint) in [
        (upserting(job.file()), "`order = \"any\"`"),
        (upserting(fifo).pipeline("delivery = 'exactly-once'"), "`order = \"any\"`"),
        (upserting(job.file()).source("order = 'prefix'"), "cannot be sorted"),
        (upserting(polled.clone()).source("changes = 'all'"), "cannot tell which rows"),
        (upserting(polled.clone()).sink("key = 'value.id'"), "`primary_key` gives the key"),
        (upserting(polled.clone()).sink("properties = { partitioner = 'random' }"), "`partitioner`"),
        (polled.clone().sink("mode = 'upsert'"), "`primary_key` needs a field"),
        (polled.clone().sink("primary_key = 'value.id'"), "needs `mode = \"upsert\"`"),
        (by("'object'"), "would replace each other"),
        (by("['value.a.b', 'value.a_b']"), "would both be `a_b`"),
        (by("'value.id'").sink("delete_values = 'x'"), "name the field"),
    ] {
        let path = folder.path().join("pipeline.toml");
        std::fs::write(&path, file.text()).unwrap();
        Outcome::of(Worker::command(&job.aws()).arg("check").arg(path)).expect(2, &[hint]);
    }
}
