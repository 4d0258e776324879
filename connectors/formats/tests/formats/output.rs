//! Writing files, and reading them back with our own readers.

mod folders;
mod inferred;
mod lines;
mod registered;
mod strings;

use jiff::Timestamp;
use serde_json::Value;
use sluicebox_formats::{Format, Group, Output, OutputFormat, OutputSettings, Rows};
use sluicebox_record::{BatchBuilder, Cause, LabelsBuilder, Position, RecordBatch, TopicPartition};

use crate::support::read_with;

/// 2027-01-02T14:30:00Z, when every record was made.
const MADE: i64 = 1_798_900_200_000;
/// A day later, when it arrives.
const NOW: Timestamp = Timestamp::constant(MADE / 1000 + 86_400, 0);
/// Stands for a value that is null.
const TOMBSTONE: &str = "(tombstone)";

/// Records from offset 40 of `orders-3`, each with the same key and header.
fn consumed(values: &[impl AsRef<[u8]>]) -> RecordBatch {
    let (mut batch, mut labels) = (BatchBuilder::default(), LabelsBuilder::default());
    for (value, offset) in values.iter().map(AsRef::as_ref).zip(40..) {
        labels.header(b"x-source", Some(b"web"));
        labels.push(Some(br#"{"shop":7}"#), Some(MADE));
        if value == TOMBSTONE.as_bytes() {
            labels.mark_tombstone();
        } else {
            batch.output().extend(value);
        }
        batch.commit(Position { line: 1, offset });
    }
    let partition = TopicPartition { topic: "orders".into(), partition: 3 };
    batch.take().unwrap().with_labels(labels.finish()).with_partition(partition)
}

fn settings(format: OutputFormat) -> OutputSettings {
    OutputSettings { format, ..OutputSettings::default() }
}

fn rows(settings: OutputSettings, values: &[impl AsRef<[u8]>]) -> Rows {
    Output::new(settings).unwrap().rows(&consumed(values), NOW)
}

fn causes(rows: &Rows) -> Vec<Cause> {
    rows.rejections.iter().map(|rejection| rejection.cause).collect()
}

/// The files that a group makes in blocks of this many rows.
fn files(group: &Group, block: usize) -> Vec<Vec<u8>> {
    let (mut files, mut file, mut encoder, mut start) = (Vec::new(), Vec::new(), group.kind.encoder(), 0);
    for ends in group.ends.chunks(block) {
        let (end, count, before) = (ends.last().unwrap().end, ends.len() as u64, file.len());
        if !encoder.block(&group.rows[start..end], count, &mut file) {
            assert_eq!(file.len(), before, "a refused block appends nothing");
            std::mem::replace(&mut encoder, group.kind.encoder()).finish(&mut file);
            files.push(std::mem::take(&mut file));
            assert!(encoder.block(&group.rows[start..end], count, &mut file));
        }
        start = end;
    }
    encoder.finish(&mut file);
    files.push(file);
    files
}

/// The one file that `values` make.
#[track_caller]
fn file(settings: OutputSettings, values: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let rows = rows(settings, values);
    assert_eq!((rows.groups.len(), &rows.rejections[..]), (1, &[][..]));
    files(&rows.groups[0], usize::MAX).remove(0)
}

/// The records of a file, whose format and codec are told by its bytes.
#[track_caller]
fn texts(file: &[u8]) -> Vec<String> {
    let read = read_with("file", &Format::Auto.into(), file, usize::MAX);
    assert_eq!(read.rejections, []);
    read.texts().into_iter().map(String::from).collect()
}

#[track_caller]
fn values(file: &[u8]) -> Vec<Value> {
    texts(file).iter().map(|text| serde_json::from_str(text).unwrap()).collect()
}
