//! The buckets, queue and topic of a run, and the objects that arrive there.

use fastrand::Rng;
use sluicebox_harness::proxy::HttpProxy;
use sluicebox_harness::{
    AwsEndpoints, Bucket, PipelineFile, PrivateBroker, Queue, Services, Topic, Worker, free_port, logs,
};

use crate::clock::Clock;

const PARTITIONS: i32 = 4;
/// Shorter than the longer outages, so that leases have to be renewed.
const VISIBILITY_SECONDS: u32 = 15;

pub struct Site {
    drops: Bucket,
    pub queue: Queue,
    pub topic: Topic,
    pub lake: Bucket,
    pub s3: HttpProxy,
    pub sqs: HttpProxy,
    file: String,
}

impl Site {
    pub fn new(broker: &PrivateBroker, exactly_once: bool) -> Self {
        let services = Services::from_env();
        let (queue, topic) = (services.queue(VISIBILITY_SECONDS), broker.topic(PARTITIONS));
        let lake = services.bucket();
        // Each partition that is owned holds a file, so many would move the count of descriptors with every rebalance.
        let once = "delivery = 'exactly-once'\nledger = { partitions = 4 }";
        let ingest = PipelineFile::new(&broker.proxy.address().to_string(), &queue.url, &topic.name)
            .pipeline(if exactly_once { once } else { "" });
        let file = format!(
            "{}
            [pipelines.archive.source]
            type = 'kafka'
            topics = ['{}']
            [pipelines.archive.sink]
            type = 's3'
            url = 's3://{}'
            compression = 'gzip'
            partition_by = ['value.service']
            flush = {{ interval = '20s' }}",
            ingest.text(),
            topic.name,
            lake.name,
        );
        let (s3, sqs) = (HttpProxy::start(&services.aws.s3), HttpProxy::start(&services.aws.sqs));
        Self { drops: services.bucket(), queue, topic, lake, s3, sqs, file }
    }

    /// Starts a worker that runs both pipelines, and reaches every service through its proxy.
    pub fn worker(&self) -> Worker {
        let aws = AwsEndpoints { s3: self.s3.url(), sqs: self.sqs.url(), ..Services::from_env().aws.clone() };
        let http = format!("127.0.0.1:{}", free_port().expect("find a port"));
        Worker::spawn_text(&format!("http = '{http}'\n{}", self.file), &aws, &[]).listening_at(http)
    }

    /// Stores and announces `rate` objects a second, and gives the number of lines in each. Most are
    /// small, because leaks tend to be by the object; a few span many batches.
    pub fn drop_objects(&self, rate: u32, mut random: Rng, clock: &Clock) -> Vec<u32> {
        let mut lines_per_object = Vec::new();
        for _ in clock.seconds() {
            let objects = self.drops.put_all((0..rate).map(|_| {
                let number = lines_per_object.len() as u32;
                let lines = if random.u32(..100) == 0 { random.u32(1000..5000) } else { random.u32(1..100) };
                lines_per_object.push(lines);
                let plain = logs::lines(number, lines);
                (format!("{number}.log"), if random.bool() { logs::gzip(&plain) } else { plain })
            }));
            self.queue.announce(&objects);
        }
        lines_per_object
    }
}
