//! A changelog whose partitions move between workers, and whose broker goes away.

use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use sluicebox_harness::{PATIENCE, PipelineFile, PrivateBroker, Worker, wait_until};

use super::model::{self, Change, Histories};
use super::{QUICK_GROUP, sent, stored, total};
use crate::support::Job;
use crate::support::watch::metrics;

/// Writes random changes to the topic, past the workers' proxy.
fn write(job: &Job, seed: u64, count: usize) {
    let producer: ThreadedProducer<DefaultProducerContext> = job.topic.kafka.config().create().unwrap();
    for Change { id, value } in model::changes(seed, count, 60) {
        let (key, row) = (format!(r#"{{"id":{id}}}"#), value.map(|value| format!(r#"{{"v":{value}}}"#)));
        let mut record = BaseRecord::<str, str>::to(&job.topic.name).key(key.as_str());
        record.payload = row.as_deref();
        producer.send(record).map_err(|(error, _)| error).unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

/// The model goes by what the topic holds, since [`write`] may have retried.
fn expected(job: &Job) -> Histories<(String, u64)> {
    model::changelog(&Vec::from_iter(sent(&job.topic).into_values().flatten()))
}

#[track_caller]
fn expect_changelog(job: &Job, worker: &mut Worker) {
    let expected = expected(job);
    worker.wait_until("the changelog is complete", || total(&stored(&job.bucket)) >= total(&expected));
    assert!(total(&expected) > 0 && stored(&job.bucket) == expected, "the changelog differs from the model");
}

fn has_delivered(worker: &Worker) -> bool {
    metrics(worker).iter().any(|(name, count)| name.contains("outcome=\"delivered\"") && *count > 0.0)
}

#[test]
fn the_changelog_equals_the_model_across_rebalances_and_an_outage() {
    let mut broker = PrivateBroker::start();
    let job = Job::on(&broker);
    let file = PipelineFile::default()
        .kafka(&format!("brokers = {:?}\n{QUICK_GROUP}", job.brokers))
        .source(&format!("type = 'kafka'\ntopics = {:?}\nchangelog = true", job.topic.name))
        .sink(&format!("type = 's3'\nurl = {:?}\nflush.interval = '1s'", job.url("log")));
    let mut first = job.start(&file);
    write(&job, 1, 1000);
    expect_changelog(&job, &mut first);

    let mut second = job.start(&file);
    second.wait_for_readyz(200);
    wait_until("the second worker has taken over a partition", || {
        write(&job, 0, 40);
        has_delivered(&second)
    });
    write(&job, 2, 1000);
    broker.kill();
    first.wait_for_problem("kafka");
    broker.restart();
    write(&job, 3, 1000);
    expect_changelog(&job, &mut second);

    write(&job, 4, 1000);
    first.stop();
    write(&job, 5, 1000);
    expect_changelog(&job, &mut second);
    second.stop();
    assert!(stored(&job.bucket) == expected(&job), "changes were repeated");
}
