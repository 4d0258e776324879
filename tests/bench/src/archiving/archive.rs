//! From the topic into an empty bucket, until a listing shows every file.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use sluicebox_engine::Source;
use sluicebox_harness::{Bucket, Scratch, Services, Worker, block_on, free_port};
use sluicebox_record::Budget;

use super::peer::Peer;
use super::{Backlog, FIELD, VALUES, ValueFinder, start_measured, watch};
use crate::contender::{Contender, benthos_command};
use crate::floor::archive::{self as floor, Codec};
use crate::meter::Meter;
use crate::sample::{Metric, Sample};
use crate::workloads::{Scale, Trial};

/// What the files are.
#[derive(Clone, Copy)]
pub enum Files {
    Lines(Codec),
    Avro,
    Parquet,
}

impl Files {
    /// What the peer calls them.
    fn name(self) -> &'static str {
        match self {
            Self::Lines(Codec::Zstd) => "zstd",
            Self::Lines(Codec::Gzip) => "gzip",
            Self::Avro => "avro",
            Self::Parquet => "parquet",
        }
    }

    fn sink_options(self) -> String {
        let name = self.name();
        match self {
            Self::Lines(codec) => format!("compression = '{name}'\ncompression_level = {}", codec.level()),
            Self::Avro | Self::Parquet => format!("format = '{name}'"),
        }
    }
}

pub fn trial(backlog: Backlog, files: Files, scale: Scale) -> Trial {
    Box::new(move |contender| {
        let (sample, bucket) = match (contender, files) {
            (Contender::Floor, Files::Lines(codec)) => return floor::run(&backlog, codec),
            (Contender::Sluicebox, _) => sluicebox(&backlog, files)?,
            (Contender::Benthos, Files::Lines(codec)) => benthos(&backlog, codec)?,
            _ => Peer::warm_run(files.name(), scale.0, |it| peer(it, &backlog, files))?,
        };
        Ok(sample.with(Metric::Stored, verify(&backlog, &bucket)? as f64))
    })
}

fn sluicebox(backlog: &Backlog, files: Files) -> Result<(Sample, Bucket)> {
    let (services, dir) = (Services::from_env(), Scratch::new("bench"));
    let (bucket, file) = (services.bucket(), dir.path().join("pipeline.toml"));
    let pipeline = format!(
        "http = '127.0.0.1:{port}'
        kafka.brokers = '{brokers}'
        [pipelines.archive]
        delivery = 'exactly-once'
        source = {{ type = 'kafka', topics = ['{topic}'], group = '{bucket}' }}
        [pipelines.archive.sink]
        type = 's3'
        url = 's3://{bucket}/lake'
        partition_by = ['value.{FIELD}', 'time:hour']
        flush.count = {count}
        {options}",
        port = free_port()?,
        brokers = services.kafka.brokers,
        topic = backlog.topic.name,
        bucket = bucket.name,
        count = backlog.records_per_file,
        options = files.sink_options(),
    );
    std::fs::write(&file, pipeline)?;
    let (mut process, meter) = start_measured(Worker::command(&services.aws).arg("run").arg(file), &dir)?;
    watch(&process, || data_keys(&bucket).len() >= Backlog::FILES)?;
    let sample = meter.stop(&process, backlog.records() as f64)?;
    process.signal("TERM");
    let status = process.wait();
    ensure!(status.success(), "SIGTERM ended it with {status}:\n{}", process.output());
    Ok((sample, bucket))
}

fn benthos(backlog: &Backlog, codec: Codec) -> Result<(Sample, Bucket)> {
    let (bucket, dir) = (Services::from_env().bucket(), Scratch::new("bench"));
    let mut command = benthos_command("archive")?;
    command.envs([
        ("TOPIC", backlog.topic.name.as_str()),
        ("BUCKET", &bucket.name),
        ("RECORDS_PER_BATCH", &(backlog.records_per_file as usize * VALUES.len()).to_string()),
        ("CODEC", Files::Lines(codec).name()),
        ("LEVEL", &codec.level().to_string()),
        ("SUFFIX", if matches!(codec, Codec::Zstd) { "zst" } else { "gz" }),
    ]);
    let (process, meter) = start_measured(&mut command, &dir)?;
    watch(&process, || data_keys(&bucket).len() >= Backlog::FILES)?;
    Ok((meter.stop(&process, backlog.records() as f64)?, bucket))
}

fn peer(peer: &mut Peer, backlog: &Backlog, files: Files) -> Result<(Sample, Bucket)> {
    let bucket = Services::from_env().bucket();
    let (topic, count) = (&backlog.topic.name, backlog.records_per_file);
    let meter = Meter::start(&peer.process)?;
    peer.send(&format!("archive {} {topic} {} {count}", files.name(), bucket.name))?;
    watch(&peer.process, || data_keys(&bucket).len() >= Backlog::FILES)?;
    let sample = meter.stop(&peer.process, backlog.records() as f64)?;
    peer.finish("stop")?;
    Ok((sample, bucket))
}

/// The keys that a query engine would read.
fn data_keys(bucket: &Bucket) -> Vec<String> {
    let mut keys = bucket.keys();
    keys.retain(|key| !key.split('/').any(|level| level.starts_with('_')));
    keys
}

/// Fails unless the bucket holds each record once, in its folder. Gives the files' size.
fn verify(backlog: &Backlog, bucket: &Bucket) -> Result<usize> {
    let (mut tally, finder, mut stored) = (backlog.tally(), ValueFinder::new(), 0);
    let folders = VALUES.map(|value| format!("/{FIELD}={value}/{}/", Backlog::HOUR));
    for key in data_keys(bucket) {
        let folder = folders.iter().position(|folder| key.contains(folder));
        let folder = folder.with_context(|| format!("{key} is in no expected folder"))?;
        let bytes = bucket.get(&key);
        stored += bytes.len();
        read(&key, bytes, |row| match finder.index(row) == Some(folder) {
            true => tally.add(row),
            false => tally.foreign += 1,
        })?;
    }
    ensure!(tally.lost + tally.duplicates + tally.foreign == 0, "{tally}");
    Ok(stored)
}

/// Passes each row to `visit` as JSON. Sluicebox's readers serve, as the peer's files check them too.
fn read(key: &str, file: Bytes, mut visit: impl FnMut(&[u8])) -> Result<()> {
    let (format, memory) = (sluicebox_formats::Format::Auto, Budget::new(4 << 30).decoding.account());
    let rows = sluicebox_formats::records(key, &Arc::new(format.into()), None, &memory);
    let batches = block_on(async { Source::single(file).via(rows).to_vec().await });
    for batch in batches.map_err(|error| anyhow!("{key}: {error}"))? {
        batch.map_err(|rejection| anyhow!("{key}: {rejection}"))?.records().for_each(&mut visit);
    }
    Ok(())
}
