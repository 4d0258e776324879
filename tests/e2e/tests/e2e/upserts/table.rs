//! S3 → upsert topic → PostgreSQL and a changelog in files, while the worker is killed.
//!
//! `SLUICEBOX_CHAOS_SEEDS=1,2,3` runs other seeds. A seed fixes the changes, and the objects that are fatal.

use std::collections::BTreeMap;

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Database, Worker};

use super::{model, polling, sent, stored, total, upserting};
use crate::support::Job;

const OBJECTS: usize = 9;
const CHANGES: usize = 6000;
/// The row of the last change.
const END: u64 = 1_000_000;

#[test]
fn the_table_and_the_changelog_equal_the_model_after_kills() {
    let seeds = std::env::var("SLUICEBOX_CHAOS_SEEDS").unwrap_or_else(|_| "0".into());
    seeds.split(',').for_each(|seed| run(seed.parse().unwrap()));
}

fn run(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    // The worker dies when it has read a part of each of these.
    let fatal = [random.usize(1..OBJECTS / 2), random.usize(OBJECTS / 2..OBJECTS)];
    let (job, database) = (Job::new(), Database::create());
    let (file, _fleet) = polling(&job);
    let (topic, url, log) = (&job.topic.name, &database.url, job.url("log"));
    let readers = format!(
        "[pipelines.table]\n\
         source = {{ type = 'kafka', topics = {topic:?}, group = '{topic}-table' }}\n\
         sink = {{ type = 'postgres', url = {url:?}, table = 'items', primary_key = 'value.id', create_table = true }}\n\
         [pipelines.log]\n\
         source = {{ type = 'kafka', topics = {topic:?}, group = '{topic}-log', changelog = true }}\n\
         sink = {{ type = 's3', url = {log:?}, flush = {{ count = 2500, interval = '1s' }} }}"
    );
    let file = upserting(file).sink("value_fields = 'except-key'").sink(&readers);
    let mut changes = model::changes(seed, OBJECTS * CHANGES - 1, 2000);
    changes.push(model::Change { id: END, value: Some(0) });
    let rows = || database.number("SELECT count(*) FROM items");

    let mut worker = job.start(&file);
    for (number, part) in changes.chunks(CHANGES).enumerate() {
        let (key, text) = (format!("in/{}/{number}", number / 2), model::text(part));
        if !fatal.contains(&number) {
            job.bucket.put(&key, text);
            continue;
        }
        let stalled = key.clone();
        let stall =
            Rule::new(Fault::SilentAfter(text.len() as u64 / 2)).when(move |it| it.is_get_of(&stalled));
        let stall = job.s3.add(stall);
        job.bucket.put(&key, text);
        worker
            .wait_until("a part of the object is committed", || total(&sent(&job.topic)) > number * CHANGES);
        worker.wait_until("both readers have begun", || rows() > 0 && !stored(&job.bucket).is_empty());
        worker.signal("KILL");
        worker.wait();
        stall.lift();
        worker = Worker::start(&file, &job.aws());
    }

    let last = BTreeMap::from_iter(changes.iter().map(|change| (change.id, change.value)));
    let table = Vec::from_iter(last.iter().filter_map(|(id, value)| Some(format!("{id}|{}", (*value)?))));
    let found = || database.lines("SELECT id, v FROM items ORDER BY id");
    let changelog = model::changelog(&changes);
    worker.wait_until("every change is in the topic", || total(&sent(&job.topic)) >= changes.len());
    assert!(sent(&job.topic) == model::histories(&changes), "seed {seed}: the topic differs from the model");
    worker.wait_until("the changelog is complete", || total(&stored(&job.bucket)) >= total(&changelog));
    worker.wait_until("the table equals the model", || found() == table);
    worker.stop();

    assert_eq!(found(), table);
    assert!(stored(&job.bucket) == changelog, "seed {seed}: the changelog differs from the model");
    job.expect_dead_letters(&[]);
}
