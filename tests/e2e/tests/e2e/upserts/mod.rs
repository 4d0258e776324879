//! Upsert topics: writing them, and reading them as a changelog.

mod changelog;
mod model;
mod order;
mod sink;
mod table;
mod workers;

use std::collections::BTreeMap;

use model::{Change, Histories};
use serde_json::Value;
use sluicebox_harness::{Bucket, PipelineFile, Services, Topic};

use crate::support::Job;

const FLAGS: [&str; 8] =
    ["--mode", "upsert", "--primary-key", "value.id", "--operation", "value.op", "--drop", "value.op"];
const QUICK_GROUP: &str = r#"properties = { "session.timeout.ms" = 6000, "heartbeat.interval.ms" = 300 }"#;

/// What [`FLAGS`] say, added to `file`.
fn upserting(file: PipelineFile) -> PipelineFile {
    file.sink("mode = 'upsert'\nprimary_key = 'value.id'\noperation = 'value.op'")
        .pipeline("drop = 'value.op'")
}

/// A pipeline from `in/` of the job's bucket, and its topics.
fn polling(job: &Job) -> (PipelineFile, [Topic; 2]) {
    let file = PipelineFile::default()
        .kafka(&format!("brokers = {:?}\n{QUICK_GROUP}", job.brokers))
        .pipeline("ledger = { partitions = 2 }")
        .source(&format!("type = 's3'\nurl = {:?}\npoll_interval = '200ms'", job.url("in/")))
        .sink(&format!("type = 'kafka'\ntopic = {:?}", job.topic.name));
    (file, fleet(job))
}

/// The topics of the ledger `TOPIC.ingest`, which are deleted on drop.
fn fleet(job: &Job) -> [Topic; 2] {
    ["work", "ledger"]
        .map(|end| Services::from_env().kafka.adopt(&format!("{}.ingest.{end}", job.topic.name)))
}

/// The topic's records as changes, in order for each key.
fn sent(topic: &Topic) -> Histories<Change> {
    let change = |key: Option<String>, value: Option<String>| {
        let id = json(key.unwrap().as_bytes())["id"].as_u64().unwrap();
        (id, Change { id, value: value.map(|row| json(row.as_bytes())["v"].as_u64().unwrap()) })
    };
    model::by_id(topic.records().into_iter().map(|record| change(record.key, record.value)))
}

/// The changelog's rows under `log/`, in the order of their files.
fn stored(bucket: &Bucket) -> Histories<(String, u64)> {
    let keys = bucket.keys().into_iter().filter(|key| key.starts_with("log/") && !key.starts_with("log/_"));
    let text = Vec::from_iter(keys.flat_map(|key| bucket.get(&key)));
    logged(String::from_utf8(text).unwrap().lines())
}

fn logged<'a>(lines: impl IntoIterator<Item = &'a str>) -> Histories<(String, u64)> {
    model::by_id(lines.into_iter().map(|line| {
        let row = json(line.as_bytes());
        (row["id"].as_u64().unwrap(), (row["_op"].as_str().unwrap().to_owned(), row["v"].as_u64().unwrap()))
    }))
}

fn json(text: &[u8]) -> Value {
    serde_json::from_slice(text).unwrap()
}

fn total<T>(histories: &BTreeMap<u64, Vec<T>>) -> usize {
    histories.values().map(Vec::len).sum()
}
