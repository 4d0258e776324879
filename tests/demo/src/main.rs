//! The main job with nothing to install: the real `sluicebox run`, between an embedded S3 and SQS
//! and librdkafka's mock broker.

mod embedded;
mod progress;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::Parser;
use rdkafka::Message;
use rdkafka::mocking::MockCluster;
use sluicebox_harness::{AwsEndpoints, Bucket, Object, PipelineFile, Services, Tally, Topic, Worker, logs};

use crate::progress::Progress;

const TOPIC: &str = "logs";
/// The mock keeps only 5 MiB of each partition, so many of them let the reader fall behind safely.
const PARTITIONS: i32 = 64;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

/// Drops gzip logs in a bucket, runs Sluicebox, and checks every record that reaches Kafka.
#[derive(Parser)]
struct Load {
    /// How many objects to drop
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u32).range(1..1_000_000))]
    objects: u32,
    /// How many lines each holds
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..1_000_000_000))]
    lines: u32,
}

fn main() -> ExitCode {
    let load = Load::parse();
    let (s3, sqs) = (embedded::s3::start(), embedded::sqs::start());
    let broker = MockCluster::new(1).expect("start the mock broker");
    let aws = AwsEndpoints { s3: s3.url(), sqs: sqs.url(), sts: s3.url(), kinesis: s3.url() };
    let services = Services::new(aws, &broker.bootstrap_servers());
    let (bucket, queue) = (services.bucket(), services.queue(30));
    let topic = services.kafka.adopt(TOPIC).kept();
    for (name, partitions) in [(&topic.name, PARTITIONS), (&topic.dead_letter_topic().name, 1)] {
        broker.create_topic(name, partitions, 1).expect("create a topic");
    }

    // The mock cannot be asked how large a record the topic accepts.
    let file =
        PipelineFile::new(&services.kafka.brokers, &queue.url, TOPIC).source(r#"max_record_size = "900KiB""#);
    println!("The pipeline file:\n{}", file.text().replace('\n', "\n    "));
    let (objects, unpacked) = drop_logs(&bucket, &load);
    let mut worker = Worker::start(&file, &services.aws);

    let started = Instant::now();
    queue.announce(&objects);
    let tally = follow(&topic, &load, &mut worker);
    let elapsed = started.elapsed().as_secs_f64();
    if tally.lost + tally.duplicates + tally.foreign > 0 {
        eprintln!("FAILED: {tally}. The worker's log:\n{}", worker.output());
        return ExitCode::FAILURE;
    }
    worker.wait_until("every notification is deleted", || queue.is_empty());
    let usage = worker.cpu_time().zip(worker.peak_rss());
    let counters = worker.stop();

    let records = counters.records_delivered as f64;
    let packed = ByteSize(objects.iter().map(|object| object.size).sum());
    println!("\nobjects    {} ({packed} of gzip, {} unpacked)", counters.objects, ByteSize(unpacked));
    println!("records    {records} delivered, {} dead letters", counters.dead_letters);
    println!("read back  {tally}");
    let bytes_per_second = ByteSize((unpacked as f64 / elapsed) as u64);
    println!("rate       {:.0} records/s, {bytes_per_second}/s, in {elapsed:.2} s", records / elapsed);
    if let Some((cpu, rss)) = usage {
        println!("worker     {:.2} s of CPU, peak RSS {}", cpu.as_secs_f64(), ByteSize(rss));
    }
    ExitCode::SUCCESS
}

/// Stores generated logs, and gives the objects and their size unpacked.
fn drop_logs(bucket: &Bucket, load: &Load) -> (Vec<Object>, u64) {
    let mut progress = Progress::new("objects dropped in S3", load.objects.into());
    let mut unpacked = 0;
    let mut objects = Vec::new();
    for number in 0..load.objects {
        let plain = logs::lines(number, load.lines);
        unpacked += plain.len() as u64;
        objects.push(bucket.put(&format!("logs/{number:06}.log.gz"), logs::gzip(&plain)));
        progress.show(objects.len() as u64);
    }
    (objects, unpacked)
}

/// Reads the topic as it fills, until every line has arrived or no more will.
fn follow(topic: &Topic, load: &Load, worker: &mut Worker) -> Tally {
    let mut tally = Tally::new((0..load.objects).map(|_| load.lines));
    let total = tally.lost;
    let mut progress = Progress::new("records read back from Kafka", total);
    let mut reader = topic.reader();
    let mut last_record = Instant::now();
    while tally.lost > 0 {
        if let Some(record) = reader.poll(Duration::from_millis(100)) {
            tally.add(record.payload().unwrap_or_default());
            progress.show(total - tally.lost);
            last_record = Instant::now();
        } else if worker.exit_status().is_some() || last_record.elapsed() > LONGEST_SILENCE {
            break;
        }
    }
    tally
}
