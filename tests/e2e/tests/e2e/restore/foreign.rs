//! Envelopes that the Lenses connector or a later release wrote, and other ways of reading them.

use serde_json::json;

use super::site::{Record, absent, contents, cp, now, text, url};
use crate::support::Job;

fn rows(partition: i32, offsets: &[u64], timestamp: i64) -> String {
    let row = |offset: &u64| {
        let metadata =
            json!({"topic": "sales", "partition": partition, "offset": offset, "timestamp": timestamp});
        format!("{}\n", json!({"key": null, "value": offset, "headers": {}, "metadata": metadata}))
    };
    offsets.iter().map(row).collect()
}

fn records(partition: i32, offsets: std::ops::Range<u64>, timestamp: i64) -> Vec<Record> {
    offsets.map(|offset| text(partition, &offset.to_string(), timestamp)).collect()
}

#[test]
fn a_backup_by_lenses_comes_back_in_order() {
    let (job, target, time) = (Job::new(), absent(), now());
    job.bucket.put_all([
        ("sales/0/9.json".to_owned(), rows(0, &[7, 8, 9], time)),
        (format!("sales/0/000000000011_{time}_{time}.json"), rows(0, &[9, 10, 11], time) + "no envelope\n"),
        ("city=Oslo/sales(1_000000000003).json".into(), rows(1, &[1, 3], time)),
        ("city=Rome/sales(1_000000000004).json".into(), rows(1, &[0, 2, 4], time)),
        (".indexes/sink/.locks/sales/0.lock".into(), "{}".into()),
        (".temp-upload/sales/0/99.json".into(), rows(0, &[99], time)),
    ]);
    let restore = |flags| cp(&job.url(""), &url(&target.0.name), flags);

    restore(&[]).expect(2, &["create_topic"]);
    restore(&["--create-topic"]).expect(3, &["10 records delivered", "line 4", "1 dead letter"]);

    assert_eq!(contents(&target.0), [records(0, 7..12, time), records(1, 0..5, time)].concat());
    assert_eq!(target.1.count(), 1);
}

#[test]
fn envelopes_are_opened_for_a_queue_for_cat_and_in_a_file_of_any_name() {
    let (job, time) = (Job::new(), now());
    job.drop_object("dump", rows(1, &[5, 6], time) + &rows(0, &[3], time));
    job.drop_object("_dead-letters/sales/0/1.ndjson", "{\"cause\":\"malformed\"}\n");
    job.drop_object("_sluicebox/markers/sales/0.marker", "{}\n");

    assert_eq!(job.cat(&job.url(""), &["--set", "source.envelope=true"]).expect(0, &[]), ["5", "6", "3"]);
    assert_eq!(job.cat(&job.url(""), &[]).expect(0, &[]).len(), 3);
    assert_eq!(job.cat(&job.url("_dead-letters/"), &[]).expect(0, &[]).len(), 1);

    job.run_with(&job.file().source("envelope = true"));
    job.cp(&job.url("dump"), &["--envelope"]).expect(0, &[]);

    let [first, second] = [records(0, 3..4, time), records(1, 5..7, time)];
    assert_eq!(contents(&job.topic), [&first[..], &first, &second, &second].concat());
}

#[test]
fn a_backup_by_a_later_release_is_refused_before_any_record() {
    let job = Job::new();
    job.bucket.put("sales/0/9.json", rows(0, &[9], now()));
    job.bucket.put("_sluicebox/topics/sales/topic.manifest", r#"{"version":2}"#);

    job.cp(&job.url(""), &["--envelope"]).expect(2, &["topic.manifest", "later release"]);

    assert_eq!(job.topic.count(), 0);
}
