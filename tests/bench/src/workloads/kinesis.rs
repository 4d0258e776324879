//! A full Kinesis stream into Kafka, from when the contender first asks for records.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::Message;
use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};
use sluicebox_harness::{
    AwsEndpoints, Ledger, Process, Scratch, Services, Stream, Tally, Topic, Worker, free_port, holds_within,
    logs,
};

use super::{Scale, Trial, Workload};
use crate::children::Children;
use crate::contender::Contender;
use crate::meter::Meter;
use crate::rig::PARTITIONS;
use crate::sample::{Metric, Sample};
use crate::segments;
use crate::target::Target;

const RECORDS: u32 = 200_000;
const SHARDS: i32 = 8;
const QUIX_STREAMS: &str = "quixstreams[kinesis]==3.28.1";
/// The longest wait for the first request, and for each record.
const PATIENCE: Duration = Duration::from_secs(45);
const POLL_TIMEOUT: Duration = Duration::from_millis(100);

pub const WORKLOAD: Workload = Workload {
    name: "kinesis",
    unit: "records",
    contenders: &[Contender::Sluicebox, Contender::Quix],
    targets: &[Target::best_peer(Metric::PerCpuSecond, 3.0)],
    prepare,
};

fn prepare(scale: Scale) -> Trial {
    let (stream, records) = (Services::from_env().stream(SHARDS), scale.of(RECORDS));
    eprintln!("putting {records} records");
    stream.put((0..records).map(|number| {
        let mut line = Vec::new();
        logs::write_line(0, number, &mut line);
        (String::from_utf8_lossy(logs::user(&line).expect("a user")).into_owned(), line)
    }));
    Box::new(move |contender| run(contender, &stream, records))
}

fn run(contender: Contender, stream: &Stream, records: u32) -> Result<Sample> {
    let (services, dir) = (Services::from_env(), Scratch::new("bench"));
    let topic = services.kafka.topic(PARTITIONS);
    // Where either keeps its position, to be deleted with the topic.
    let changelog = format!("changelog__{}--source-kinesis_{}", topic.name, stream.name);
    let _state = (Ledger::of(&topic), topic.dead_letter_topic(), services.kafka.adopt(&changelog));

    let proxy = HttpProxy::start(&services.aws.kinesis);
    let gate = proxy.add(Rule::new(Fault::Hold).when(|request| request.is("GetRecords")));
    let aws = AwsEndpoints { kinesis: proxy.url(), ..services.aws.clone() };
    let mut command = match contender {
        Contender::Quix => quix(stream, &topic, &aws, &dir)?,
        _ => sluicebox(stream, &topic, &aws, &dir)?,
    };
    let mut process = Process::spawn(&mut command, &dir.path().join("log"));
    holds_within(PATIENCE, || gate.hits() > 0 || process.exit_status().is_some());
    let children = Children::of(&process)?;
    ensure!(gate.hits() > 0, "it asked for no records:\n{}", process.output());

    let meter = Meter::start_with(&process, children)?;
    gate.lift();
    let tally = await_records(&topic, records);
    ensure!(tally.lost + tally.foreign == 0, "{tally}:\n{}", process.output());
    let sample = meter.stop(&process, records.into())?;
    Ok(sample.with(Metric::Stored, segments::sizes(&topic).values().sum::<u64>() as f64))
}

/// Follows the topic until it has every record, or no more come.
fn await_records(topic: &Topic, records: u32) -> Tally {
    let (mut reader, mut tally, mut last_arrival) = (topic.reader(), Tally::new([records]), Instant::now());
    while tally.lost > 0 && tally.foreign == 0 && last_arrival.elapsed() < PATIENCE {
        let Some(record) = reader.poll(POLL_TIMEOUT) else {
            continue;
        };
        let (line, lost_before) = (record.payload().unwrap_or_default(), tally.lost);
        match record.key() == logs::user(line) {
            true => tally.add(line),
            false => tally.foreign += 1,
        }
        if tally.lost < lost_before {
            last_arrival = Instant::now();
        }
    }
    tally
}

fn sluicebox(stream: &Stream, topic: &Topic, aws: &AwsEndpoints, dir: &Scratch) -> Result<Command> {
    let pipeline = format!(
        "http = '127.0.0.1:{port}'
        kafka.brokers = '{brokers}'
        [pipelines.ingest]
        source = {{ type = 'kinesis', stream = '{stream}', start = 'earliest' }}
        sink = {{ type = 'kafka', topic = '{topic}' }}",
        port = free_port()?,
        brokers = topic.kafka.brokers,
        stream = stream.name,
        topic = topic.name,
    );
    let (file, mut command) = (dir.path().join("pipeline.toml"), Worker::command(aws));
    std::fs::write(&file, pipeline)?;
    command.arg("run").arg(file);
    Ok(command)
}

fn quix(stream: &Stream, topic: &Topic, aws: &AwsEndpoints, dir: &Scratch) -> Result<Command> {
    let mut command = xtask::python::with(&[QUIX_STREAMS])?;
    command.arg(xtask::workspace().join("tests/peers/quix/kinesis.py")).current_dir(dir.path());
    aws.apply_to(&mut command).envs([
        ("STREAM", &stream.name),
        ("TOPIC", &topic.name),
        ("KAFKA_BROKERS", &topic.kafka.brokers),
    ]);
    Ok(command)
}
