//! A topic, an upload or a pipeline's delivery changes under an archive.

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Scratch, Services, Worker, wait_until};

use super::{Archive, all, is_completion, spawn};
use crate::support::Outcome;

#[test]
fn an_upload_that_keeps_conflicting_counts_as_vanished() {
    let archive = Archive::new(1);
    archive.produce(0, 0..5);
    archive.s3.add(Rule::new(Fault::s3_error(409, "ConditionalRequestConflict")).when(is_completion));
    archive.cp(&[]).expect(1, &["offsets 0 to 4", "offsets repair"]);
}

#[test]
fn a_switch_to_exactly_once_skips_nothing() {
    let archive = Archive::new(1);
    archive.produce(0, 0..5);
    let file = archive.file("", "flush.count = 5");
    let at_least_once = format!("{file}\n[pipelines.archive]\ndelivery = \"at-least-once\"");
    let mut worker = spawn(&at_least_once, &archive.aws());
    worker.wait_until("the first file is stored", || archive.data_keys().len() == 1);
    worker.stop();

    archive.produce(0, 5..10);
    let mut worker = spawn(&file.replace("\ngroup =", "\nstart = \"latest\"\ngroup ="), &archive.aws());
    worker.wait_until("the rest is stored", || archive.has_reached(0, 10));
    assert_eq!(archive.stored(), all(0..1, 0..10));
}

#[test]
fn a_recreated_topic_goes_on_after_a_repair() {
    let (archive, scratch, kafka) = (Archive::new(1), Scratch::new("recreated"), &Services::from_env().kafka);
    archive.produce(0, 0..10);
    let mut worker = archive.worker("", "flush.count = 5");
    worker.wait_until("all is stored", || archive.has_reached(0, 10));

    drop(kafka.adopt(&archive.topic.name));
    wait_until("the topic is gone", || !archive.topic.exists());
    let _again = kafka.create(&archive.topic.name, 1);
    worker.wait_for_log("partition stopped");
    let file = scratch.path().join("pipeline.toml");
    std::fs::write(&file, archive.file("", "")).unwrap();
    Outcome::of(Worker::command(&archive.aws()).args(["offsets", "repair", "--replay"]).arg(&file))
        .expect(0, &[]);

    // A producer's sequence numbers belong to the old topic.
    let archive = Archive { producer: super::producer(), ..archive };
    archive.produce(0, 10..15);
    worker.wait_until("the new records are stored", || archive.has_reached(0, 5));
    assert_eq!(archive.stored(), all(0..1, 0..15));
}
