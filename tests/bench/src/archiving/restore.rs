//! From a backup of the topic into an empty one.

use std::process::Command;

use anyhow::{Result, ensure};
use rdkafka::Message;
use sluicebox_harness::{Bucket, Process, Scratch, Services, Topic, Worker, logs};

use super::backlog::keep_for_ever;
use super::peer::Peer;
use super::{Backlog, has_ended, start_measured, watch};
use crate::contender::{Contender, benthos_command};
use crate::meter::Meter;
use crate::rig::PARTITIONS;
use crate::sample::{Metric, Sample};
use crate::segments;
use crate::workloads::{Scale, Trial};

const PREFIX: &str = "backup";

/// Has Sluicebox make the backup that all contenders read.
pub fn trial(backlog: Backlog, scale: Scale) -> Result<Trial> {
    let (backup, dir) = (Services::from_env().bucket(), Scratch::new("bench"));
    let mut command = copy(&kafka_url(&backlog.topic), &s3_url(&backup));
    succeed(Process::spawn(command.args(["--compression", "zstd"]), &dir.path().join("log")))?;
    Ok(Box::new(move |contender| {
        let (sample, topic) = match contender {
            Contender::Sluicebox => sluicebox(&backlog, &backup)?,
            Contender::Benthos => benthos(&backlog, &backup)?,
            _ => Peer::warm_run("restore", scale.0, |it| peer(it, &backlog, &backup))?,
        };
        verify(&backlog, &topic)?;
        Ok(sample.with(Metric::Stored, segments::sizes(&topic).values().sum::<u64>() as f64))
    }))
}

fn sluicebox(backlog: &Backlog, backup: &Bucket) -> Result<(Sample, Topic)> {
    let topic = empty_topic();
    Ok((run_to_end(&mut copy(&s3_url(backup), &kafka_url(&topic)), backlog)?, topic))
}

fn benthos(backlog: &Backlog, backup: &Bucket) -> Result<(Sample, Topic)> {
    let (topic, mut command) = (empty_topic(), benthos_command("restore")?);
    let prefix = format!("{PREFIX}/{}/", backlog.topic.name);
    command.envs([("BUCKET", &backup.name), ("PREFIX", &prefix), ("TOPIC", &topic.name)]);
    Ok((run_to_end(&mut command, backlog)?, topic))
}

fn run_to_end(command: &mut Command, backlog: &Backlog) -> Result<Sample> {
    let dir = Scratch::new("bench");
    let (process, mut meter) = start_measured(command, &dir)?;
    watch(&process, || {
        meter.note_memory(&process);
        has_ended(&process)
    })?;
    let sample = meter.stop(&process, backlog.records() as f64);
    succeed(process)?;
    sample
}

fn peer(peer: &mut Peer, backlog: &Backlog, backup: &Bucket) -> Result<(Sample, Topic)> {
    let topic = empty_topic();
    let meter = Meter::start(&peer.process)?;
    peer.finish(&format!("restore {} {PREFIX}/{}/ {}", backup.name, backlog.topic.name, topic.name))?;
    Ok((meter.stop(&peer.process, backlog.records() as f64)?, topic))
}

/// Fails unless every record is back in its partition and in order, with its key and timestamp.
fn verify(backlog: &Backlog, topic: &Topic) -> Result<()> {
    let (mut tally, mut last_numbers) = (backlog.tally(), [None; PARTITIONS as usize]);
    topic.read(|record| {
        let line = record.payload().unwrap_or_default();
        let is_in_place = logs::identify(line).is_some_and(|(object, number)| {
            last_numbers[record.partition() as usize].replace(number) < Some(number)
                && record.partition() as u32 == object
                && record.key() == logs::user(line)
                && record.timestamp().to_millis() == Some(Backlog::timestamp(number))
        });
        match is_in_place {
            true => tally.add(line),
            false => tally.foreign += 1,
        }
    });
    ensure!(tally.lost + tally.foreign == 0, "{tally}");
    Ok(())
}

fn empty_topic() -> Topic {
    let topic = Services::from_env().kafka.topic(PARTITIONS);
    keep_for_ever(&topic);
    topic
}

fn copy(from: &str, to: &str) -> Command {
    let mut command = Worker::command(&Services::from_env().aws);
    command.args(["cp", from, to, "--envelope", "--quiet"]);
    command
}

fn succeed(mut process: Process) -> Result<()> {
    let status = process.wait();
    ensure!(status.success(), "it ended with {status}:\n{}", process.output());
    Ok(())
}

fn kafka_url(topic: &Topic) -> String {
    format!("kafka://{}/{}", Services::from_env().kafka.brokers, topic.name)
}

fn s3_url(bucket: &Bucket) -> String {
    format!("s3://{}/{PREFIX}", bucket.name)
}
