//! `cat`, `cp` and `check` on a stream, roles, and settings that are refused.

use sluicebox_harness::proxy::Rule;
use sluicebox_harness::{PipelineFile, Scratch};
use xtask::services::ACCESS_KEY;

use super::{Site, error, expect_in_order, key_of, shard};
use crate::support::Outcome;
use crate::support::watch::expect_all;

impl Site {
    /// Runs the command `words` on a file with this text.
    fn call_on(&self, words: &[&str], text: &str) -> Outcome {
        let folder = Scratch::new("kinesis");
        let path = folder.path().join("pipeline.toml");
        std::fs::write(&path, text).unwrap();
        self.call(&[words, &[path.to_str().unwrap()]].concat())
    }
}

#[test]
fn cat_and_cp_read_parents_before_children_and_end() {
    let site = Site::new(2);
    site.put_numbers(0..1500);
    site.stream.split(&shard(1));
    site.put_numbers(1500..1600);
    site.stream.merge(&shard(0), &shard(2));
    site.put_numbers(1600..1700);

    let printed = site.call(&["cat", "FROM"]);
    let numbers = printed.expect(0, &[]).into_iter().map(|line| line.parse().unwrap());
    expect_in_order(numbers.map(|number| (key_of(number), number)), 0..1700);
    let to = format!("kafka://{}/{}", site.topic.kafka.brokers, site.topic.name);
    site.call(&["cp", "FROM", &to]).expect(0, &["1,700 records delivered"]);
    site.expect_numbers(0..1700);

    site.call(&["cp", "FROM", &to, "--delivery", "exactly-once"]).expect(2, &["keeps no position"]);
    site.call(&["cat", "FROM", "--start", "2999-01-01"]).expect(2, &["from the future"]);
    site.call(&["cat", "FROM-not"]).expect(2, &["there is no stream"]);
    site.proxy.add(Rule::new(error("AccessDeniedException")).when(|it| it.is("GetRecords")));
    site.call(&["cat", "FROM"]).expect(1, &[&site.stream.name, "AccessDeniedException"]);
}

#[test]
fn check_names_what_is_missing_and_prints_the_policy() {
    let site = Site::new(1);
    let (text, name) = (site.file().text(), &site.stream.name);
    let passed = site.call_on(&["check"], &text);
    passed.expect(0, &[]);
    expect_all(&passed.stdout, &["kinesis:GetRecords", &format!(":stream/{name}"), &site.topic.name]);

    let missing = site.call_on(&["check"], &text.replace(name, "absent"));
    missing.expect(1, &[]);
    expect_all(&missing.stdout, &["create the stream"]);
    site.proxy.add(Rule::new(error("AccessDeniedException")).when(|it| it.is("GetRecords")));
    let denied = site.call_on(&["check"], &text);
    denied.expect(1, &[]);
    expect_all(&denied.stdout, &["allow kinesis:GetRecords"]);
}

#[test]
fn every_call_is_signed_as_the_role_and_for_the_region() {
    let site = Site::new(1);
    site.put_numbers(0..10);
    let file = site.file().source("role = 'arn:aws:iam::123456789012:role/reader'\nregion = 'eu-west-1'");
    let mut worker = site.start(&file);
    site.wait_for_records(&mut worker, 10);
    worker.stop();

    for call in site.proxy.requests(|_| true) {
        assert!(!["", ACCESS_KEY].contains(&&*call.access_key), "{}", call.operation);
        assert!(call.headers.contains_key("x-amz-security-token"), "{}", call.operation);
        assert!(call.headers["authorization"].to_str().unwrap().contains("/eu-west-1/kinesis/aws4_request"));
    }
}

#[test]
fn settings_that_do_not_fit_a_stream_are_refused() {
    let site = Site::new(1);
    let text = |file: PipelineFile| file.text();
    for (text, hint) in [
        (text(site.file().source("start = 'group:old'")), "expected \"earliest\""),
        (text(site.file().source("commit_interval = '10ms'")), "at least \"1s\""),
        (text(site.file().source("validate = 'object'")), "`validate` is for objects"),
        (text(site.file().sink("key = 'object'")), "only a record read from an object"),
        (text(site.file().sink("mode = 'upsert'\nprimary_key = 'key'\nbuffer = {}")), "`buffer` gathers"),
        (text(site.file().pipeline("dead_letter = 'redrive'")), "sqs"),
        (text(site.file()).replace(&site.stream.name, "a/b"), "a stream's name"),
        (text(site.file()).replace(&site.stream.name, "absent"), "there is no stream `absent`"),
    ] {
        site.call_on(&["run"], &text).expect(2, &[hint]);
    }
    site.call_on(&["dead-letters", "replay"], &site.file().text())
        .expect(2, &["reads a stream", "sluicebox cp kinesis://"]);
}

#[test]
fn cp_sends_the_one_record_that_a_letter_names() {
    let site = Site::new(1);
    let sequences = site.put_numbers(0..3);
    let to = format!("kafka://{}/{}", site.topic.kafka.brokers, site.topic.name);
    let condition = format!("header.sluicebox.sequence-number == '{}'", sequences[1]);

    site.call(&["cp", "FROM", &to, "--provenance", "--where", &condition]).expect(0, &[]);

    site.expect_numbers(1..2);
}

#[test]
fn commit_interval_stores_an_idle_shards_position_and_holds_no_record_back() {
    let (slow, quick) = (Site::new(1), Site::new(1));
    let mut workers = [(&slow, "1h"), (&quick, "1s")].map(|(site, interval)| {
        site.put_numbers(0..3);
        site.start(&site.file().source(&format!("commit_interval = '{interval}'")))
    });
    slow.wait_for_records(&mut workers[0], 3);
    quick.wait_for_records(&mut workers[1], 3);
    let positions = |site: &Site| {
        let entries = site.ledger.entries.values();
        entries.iter().filter(|it| String::from_utf8_lossy(it).contains("\"records\":3")).count()
    };

    workers[1].wait_until("the position is stored again", || positions(&quick) >= 3);

    assert!(positions(&slow) <= 1);
}
