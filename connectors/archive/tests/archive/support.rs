//! A log, the workers that archive it, and what is found afterwards.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sluicebox_archive::{Archive, ArchiveError, Destination, Flush, Identity, Report, Settings};
use sluicebox_engine::{Source, StreamError};
use sluicebox_formats::{Output, OutputSettings};
use sluicebox_record::{
    Consumed, Health, LabelsBuilder, MIB, Pool, Position, RecordBatch, Span, TopicPartition,
};

use crate::store::{Bucket, Link};

pub const HOUR: Duration = Duration::from_secs(3600);

pub fn partition(number: i32) -> TopicPartition {
    TopicPartition { topic: "t".into(), partition: number }
}

pub fn identity() -> Identity {
    Identity { cluster_id: Some("c".into()), topic_id: Some("first".into()) }
}

/// JSON lines in folders by the field `p`.
pub fn by_path() -> OutputSettings {
    OutputSettings { partition_by: vec!["value.p".parse().unwrap()], ..OutputSettings::default() }
}

pub fn settings(output: OutputSettings, count: Option<u64>) -> Settings {
    Settings {
        pipeline: "test".into(),
        output: Output::new(output).unwrap(),
        flush: Flush { size: 128 * MIB, count, interval: HOUR },
        exactly_once: true,
        memory: 64 * MIB,
        uploads: Pool::new(16 * MIB),
        scratch_folder: std::env::temp_dir(),
        scratch_size: 1 << 30,
    }
}

/// A partition's offsets and values. Each value states its offset as `n`, unless it is no JSON.
#[derive(Clone)]
pub struct Records(pub Arc<Vec<(u64, String)>>);

impl Records {
    pub fn with_paths<P: ToString>(
        offsets: impl Iterator<Item = u64>,
        mut path: impl FnMut(u64) -> P,
    ) -> Self {
        Self::new(offsets, |n| format!(r#"{{"n":{n},"p":"{}"}}"#, path(n).to_string()))
    }

    pub fn new(offsets: impl Iterator<Item = u64>, mut value: impl FnMut(u64) -> String) -> Self {
        Self(Arc::new(offsets.map(|n| (n, value(n))).collect()))
    }

    pub fn offsets(&self) -> Vec<u64> {
        self.0.iter().map(|(offset, _)| *offset).collect()
    }

    /// Stretches of `size` records, 10 ms apart.
    pub fn source(&self, offsets: Range<u64>, size: usize) -> Source<Consumed> {
        let wanted = Vec::from_iter(self.0.iter().filter(|(offset, _)| offsets.contains(offset)).cloned());
        Source::from_iter(Vec::from_iter(wanted.chunks(size).map(stretch))).map_async(1, async |stretch| {
            tokio::time::sleep(Duration::from_millis(10)).await;
            stretch
        })
    }
}

fn stretch(records: &[(u64, String)]) -> Consumed {
    let (first, mut buffer, mut labels) = (records[0].0, Vec::new(), LabelsBuilder::default());
    let spans = Vec::from_iter(records.iter().map(|(offset, value)| {
        let start = buffer.len() as u32;
        buffer.extend(value.bytes());
        labels.push(Some(b"key"), Some(0));
        Span { start, end: buffer.len() as u32, line: 0, offset: (offset - first) as u32 }
    }));
    let batch = RecordBatch::new(buffer.into(), spans, Position { line: 1, offset: first }, 0);
    let batch = batch.with_labels(labels.finish()).with_partition(partition(0));
    Consumed { records: vec![Ok(batch)], next_offset: records[records.len() - 1].0 + 1 }
}

pub fn destination(link: &Arc<Link>) -> Destination {
    Destination::new(link.clone(), &Health::new("test"), false)
}

pub fn sound(bucket: &Bucket) -> Arc<Link> {
    Link::new(bucket, |_, _| None)
}

pub async fn open(link: &Arc<Link>, settings: Settings) -> Archive {
    Archive::open(destination(link), settings).await.unwrap()
}

/// Claims a partition, and archives what `source` gives from the claim's offset on.
pub async fn run(
    archive: &Archive,
    number: i32,
    source: impl FnOnce(u64) -> Source<Consumed>,
) -> Result<Vec<Report>, ArchiveError> {
    let claim = archive.claim(&partition(number), &identity(), async || Ok::<_, ArchiveError>(0)).await?;
    let outcome = source(claim.next_offset()).via(claim.flow()).to_vec().await;
    outcome.map_err(|error: StreamError| error.downcast_ref().cloned().unwrap_or_else(|| panic!("{error}")))
}

/// Archives all that is left of `records`.
pub async fn finish(
    link: &Arc<Link>,
    settings: Settings,
    records: &Records,
) -> Result<Vec<Report>, ArchiveError> {
    run(&open(link, settings).await, 0, |from| records.source(from..u64::MAX, 7)).await
}

/// The keys of the files of JSON lines, dead letters too, each with its records' offsets.
pub fn files(bucket: &Bucket) -> Vec<(String, Vec<u64>)> {
    let offset = |line: &str| {
        let value: Value = serde_json::from_str(line).unwrap();
        value["n"].as_u64().or(value["offset"].as_u64()).unwrap()
    };
    let contents = bucket.lock();
    let files = contents.objects.iter().filter(|(key, _)| !key.starts_with("_sluicebox/"));
    files
        .map(|(key, body)| (key.clone(), str::from_utf8(body).unwrap().lines().map(offset).collect()))
        .collect()
}

/// Every offset in them, as often as it occurs, in order.
pub fn stored(bucket: &Bucket) -> Vec<u64> {
    let mut offsets = Vec::from_iter(files(bucket).into_iter().flat_map(|(_, offsets)| offsets));
    offsets.sort_unstable();
    offsets
}
