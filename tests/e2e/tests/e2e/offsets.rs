//! `sluicebox offsets`.

use sluicebox_harness::{Scratch, Services, Worker};

use crate::support::{Job, Outcome};

#[test]
fn a_marker_is_shown_set_and_followed() {
    let (kafka, scratch) = (&Services::from_env().kafka, Scratch::new("offsets"));
    let job = Job::into_topic(kafka.topic(1), &kafka.brokers);
    job.bucket.put("in", "1\n2\n3\n");
    job.cp(&job.url("in"), &[]).expect(0, &[]);
    let (file, lake) = (scratch.path().join("pipeline.toml"), job.url("lake/"));
    let source = format!("{{ type = 'kafka', topics = '{}', brokers = '{}' }}", job.topic.name, job.brokers);
    std::fs::write(
        &file,
        format!("[pipelines.a]\nsource = {source}\nsink = {{ type = 's3', url = '{lake}' }}"),
    )
    .unwrap();
    let offsets = |action: &str, flags: &[&str]| {
        Outcome::of(Worker::command(&job.aws()).args(["offsets", action]).arg(&file).args(flags))
    };
    let shown =
        || Vec::from_iter(offsets("show", &[]).expect(0, &[])[1].split_whitespace().skip(1)).join(" ");

    assert_eq!(shown(), "0 0 - 3 - not begun");
    assert!(offsets("set", &["--to", "1"]).expect(0, &[])[0].ends_with("moved to 1"));
    assert_eq!(shown(), "0 0 1 3 2 ok");
    Outcome::of(Worker::command(&job.aws()).args(["cp", &job.topic_url(), &lake])).expect(0, &["2 records"]);

    assert_eq!(job.cat(&lake, &[]).expect(0, &[]), ["2", "3"]);
    assert_eq!(shown(), "0 0 3 3 0 ok");
    assert_eq!(offsets("repair", &["--replay"]).expect(0, &[]), ["no partition is stopped"]);
    offsets("set", &["--to", "9"]).expect(1, &["9"]);
    offsets("repair", &[]).expect(2, &["--replay"]);
    offsets("show", &["--partition", "7"]).expect(2, &["no such"]);
}
