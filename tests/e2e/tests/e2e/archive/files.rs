//! What is written, and how.

use std::process::Command;

use serde_json::Value;
use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Scratch, Services, block_on};

use super::{Archive, all, ids, is_probe};
use crate::support::{MIB, Outcome, noise};

#[test]
fn five_records_and_silence_become_a_file_that_downloads_as_its_name_says() {
    let archive = Archive::new(1);
    let sink = "compression = \"gzip\"\nstorage_class = \"REDUCED_REDUNDANCY\"\nflush.interval = \"1s\"";
    archive.produce(0, 0..5);
    let mut worker = archive.worker("", sink);
    worker.wait_until("the records are stored", || archive.has_reached(0, 5));
    let counters = worker.stop();
    assert_eq!((counters.records_read, counters.records_delivered, counters.objects), (5, 5, 1));

    let key = format!("lake/{}/0/{:020}-{:020}.json.gz", archive.topic.name, 0, 4);
    let keys = archive.bucket.keys();
    assert!(keys.len() == 2 && keys[0].ends_with(".marker") && keys[1] == key, "{keys:?}");
    assert!(archive.bucket.get(&key).starts_with(b"\x1f\x8b"));
    let stored = keys.iter().map(|key| {
        let head =
            block_on(Services::from_env().s3.head_object().bucket(&archive.bucket.name).key(key).send());
        head.map(|head| (head.content_encoding, head.storage_class.map(|class| class.to_string()))).unwrap()
    });
    assert_eq!(Vec::from_iter(stored), [(None, None), (None, Some("REDUCED_REDUNDANCY".into()))]);
}

#[test]
fn a_drain_commits_the_open_files() {
    let archive = Archive::new(1);
    archive.produce_with(0, 0..11, |n| (n == 0).to_string());
    let mut worker = archive.worker("", "partition_by = [\"value.text\"]\nflush.count = 10");
    worker.wait_until("the full file is visible", || archive.stored() == all(0..1, 1..11));
    worker.stop();
    assert_eq!(archive.stored(), all(0..1, 0..11));
}

#[test]
fn a_second_copy_continues_from_the_markers() {
    let (archive, folder) = (Archive::new(2), Scratch::new("lake"));
    for offsets in [0..30, 30..30, 30..45] {
        (0..2).for_each(|partition| archive.produce(partition, offsets.clone()));
        archive.cp(&["sink.flush.count=20"]).expect(0, &[]);
        assert_eq!(archive.stored(), all(0..2, 0..offsets.end));

        let mut local =
            archive.cp_command(&archive.aws(), folder.path().to_str().unwrap(), &["sink.flush.count=20"]);
        Outcome::of(&mut local).expect(0, &[]);
        for key in archive.data_keys() {
            assert_eq!(
                std::fs::read(folder.path().join(&key["lake/".len()..])).unwrap(),
                archive.bucket.get(&key)
            );
        }
    }
    assert_eq!(archive.data_keys().len(), 6);
}

#[test]
fn a_dead_letter_names_its_record_and_holds_its_bytes() {
    let archive = Archive::new(1);
    archive.produce(0, 0..1);
    archive.send(0, ["{ no".to_owned()]);
    archive.produce_with(0, 2..3, |_| "x".repeat(2000));
    archive.produce_with(0, 3..4, |_| "../a=b\\n/".into());
    archive.cp(&["source.decode=json", "sink.partition_by=value.text"]).expect(3, &[]);
    assert_eq!(archive.stored(), [(0, 0), (0, 3)]);
    let folder = format!("lake/{}/text=", archive.topic.name);
    assert!(archive.data_keys().iter().all(|key| key.starts_with(&folder) && key.split('/').count() == 4));

    let key = format!("lake/_dead-letters/{}/0/{:020}-{:020}.ndjson", archive.topic.name, 1, 2);
    let letters = archive.bucket.get(&key);
    let letter: Value = serde_json::Deserializer::from_slice(&letters).into_iter().next().unwrap().unwrap();
    let fields = ["topic", "partition", "offset", "key", "data"].map(|name| letter[name].to_string());
    assert_eq!(fields, [&format!("{:?}", archive.topic.name), "0", "1", "\"k\"", "\"{ no\""]);
}

#[test]
fn a_store_without_conditions_or_a_missing_bucket_is_refused() {
    let archive = Archive::new(1);
    archive.produce(0, 0..3);
    let mut missing = archive.cp_command(&archive.aws(), "s3://no-such-bucket/lake", &[]);
    Outcome::of(&mut missing).expect(2, &["s3://no-such-bucket/lake", "does not exist"]);

    archive.s3.add(Rule::new(Fault::s3_error(501, "NotImplemented")).when(|it| it.if_match.is_some()));
    archive.cp(&[]).expect(2, &["conditional writes", "at-least-once"]);
    archive.cp(&["delivery=at-least-once"]).expect(0, &[]);
    assert_eq!((archive.stored(), archive.bucket.keys().len()), (all(0..1, 0..3), 1));
}

#[test]
fn encryption_is_asked_for_with_every_object() {
    let archive = Archive::new(1);
    // The test server has no key service, so only the request can be seen.
    archive.s3.add(Rule::new(Fault::s3_error(403, "AccessDenied")).when(is_probe));
    archive.cp(&["sink.kms_key=alias/lake"]).expect(2, &["AccessDenied"]);
    let request = &archive.s3.requests(|it| it.is("PUT"))[0];
    assert_eq!(request.headers["x-amz-server-side-encryption"], "aws:kms");
    assert_eq!(request.headers["x-amz-server-side-encryption-aws-kms-key-id"], "alias/lake");
}

#[test]
fn many_paths_and_a_slow_store_stay_within_memory_and_descriptors() {
    const PATHS: u64 = 75;
    let (archive, text) = (Archive::new(4), noise(4000));
    for partition in 0..4 {
        let value = |n| format!(r#"{{"p":{partition},"n":{n},"path":{},"text":"{text}"}}"#, n % PATHS);
        archive.send(partition, (0..6000).map(value));
    }
    archive.s3.add(Rule::new(Fault::Delay(super::millis(100))).when(super::is_part));
    let sink = format!("partition_by = [\"value.path\"]\nflush.count = {}", 6000 / PATHS);
    let mut worker = archive.worker("memory = \"64MiB\"", &sink);
    let limited = Command::new("prlimit").args(["--nofile=128", "--pid", &worker.id().to_string()]).status();
    assert!(limited.unwrap().success());
    worker.wait_until("all is stored", || (0..4).all(|partition| archive.has_reached(partition, 6000)));
    worker.expect_peak_within(64 * MIB);
    assert_eq!(worker.stop().objects, 4 * PATHS);
    let first = ids(&archive.bucket.get(&archive.data_keys()[0]));
    assert_eq!(first, Vec::from_iter((0..6000).step_by(PATHS as usize).map(|offset| (0, offset))));
}
