//! A partition that cannot go on without skipping stops alone.

use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Process, Scratch, Services, Worker, block_on, wait_until};

use super::{Archive, all, is_completion};
use crate::support::Outcome;

#[test]
fn a_vanished_upload_stops_its_partition_until_it_is_repaired() {
    let (archive, logs) = (Archive::new(2), Scratch::new("vanished"));
    archive.produce(0, 0..10);
    let held = archive.s3.add(Rule::new(Fault::Hold).when(is_completion).times(1));
    let doomed = Process::spawn(
        &mut archive.cp_command(&archive.aws(), &archive.url(), &[]),
        &logs.path().join("log"),
    );
    wait_until("the file is committed", || held.hits() > 0);
    drop(doomed);
    let pending = &archive.marker(0).unwrap()["pending"][0];
    let abort = Services::from_env().s3.abort_multipart_upload().bucket(&archive.bucket.name);
    let abort = abort.key(format!("lake/{}", pending["key"].as_str().unwrap()));
    block_on(abort.upload_id(pending["upload_id"].as_str().unwrap()).send()).unwrap();

    archive.produce(0, 10..20);
    archive.produce(1, 0..10);
    let mut worker = archive.worker("", "flush.count = 10");
    worker.wait_for_log("partition stopped");
    let problems = worker.wait_for_problem("offsets 0 to 9");
    assert!(problems.contains("offsets repair"), "{problems}");
    worker.wait_until("the other partition is stored", || archive.has_reached(1, 10));
    assert_eq!(archive.stored(), all(1..2, 0..10));

    let file = logs.path().join("pipeline.toml");
    std::fs::write(&file, archive.file("", "")).unwrap();
    Outcome::of(Worker::command(&archive.aws()).args(["offsets", "repair", "--replay"]).arg(file))
        .expect(0, &[]);
    worker.wait_until("the records are stored after all", || archive.has_reached(0, 20));
    worker.wait_for_readyz(200);
    assert_eq!(archive.stored(), [all(0..1, 0..20), all(1..2, 0..10)].concat());
}

#[test]
fn records_that_expired_unstored_are_never_skipped() {
    let archive = Archive::new(2);
    archive.produce(0, 0..5);
    archive.cp(&[]).expect(0, &[]);
    archive.produce(0, 5..20);
    archive.produce(1, 0..5);
    let mut config = ClientConfig::new();
    let admin: AdminClient<DefaultClientContext> =
        config.set("bootstrap.servers", &Services::from_env().kafka.brokers).create().unwrap();
    let mut before = TopicPartitionList::new();
    before.add_partition_offset(&archive.topic.name, 0, Offset::Offset(12)).unwrap();
    block_on(admin.delete_records(&before, &AdminOptions::new())).unwrap();

    archive.cp(&[]).expect(1, &["offsets 5 to 11 were deleted", "offsets repair"]);
    assert_eq!(archive.stored(), all(0..2, 0..5));
}
