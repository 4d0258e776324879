//! Putting the records of files that overlap in the order of their offsets.
//!
//! An open download or decoder takes megabytes, and thousands of files may overlap. So each is copied
//! to a run in one scratch file, and the runs are merged through small buffers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use sluicebox_record::{BatchBuilder, Label, LabelsBuilder, MIB, Position, RecordBatch};

/// The buffers of one merge's runs together.
pub(super) const BUFFERS: usize = 2 * MIB;
const BUFFER_SIZES: (usize, usize) = (64, 64 << 10);
/// Stands for no number, and for the length of null.
const NONE: i64 = -1;

/// A record's offset and timestamp. Two with the same, and the same bytes, are copies of one.
type Identity = (i64, i64);

/// Appends `batch` to a run.
pub(super) fn encode(batch: &RecordBatch, output: &mut Vec<u8>) {
    fn number(output: &mut Vec<u8>, number: Option<i64>) {
        output.extend_from_slice(&number.unwrap_or(NONE).to_le_bytes());
    }
    fn bytes(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
        number(output, bytes.map(|bytes| bytes.len() as i64));
        output.extend_from_slice(bytes.unwrap_or_default());
    }
    for (index, value) in batch.records().enumerate() {
        let label = batch.labels().map(|labels| labels.get(index));
        number(output, batch.partition().map(|_| batch.position(index).offset as i64));
        number(output, label.and_then(Label::timestamp));
        number(output, label.and_then(Label::target_partition).map(i64::from));
        number(output, label.map(|label| label.headers().len() as i64));
        for (name, value) in label.into_iter().flat_map(Label::headers) {
            bytes(output, Some(name));
            bytes(output, value);
        }
        bytes(output, label.and_then(Label::key));
        bytes(output, Some(value).filter(|_| !label.is_some_and(Label::is_tombstone)));
    }
}

struct Stretch(Arc<File>, Range<u64>);

impl Read for Stretch {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, range) = self;
        let wanted = (range.end - range.start).min(buffer.len() as u64) as usize;
        file.read_at(&mut buffer[..wanted], range.start).inspect(|&read| range.start += read as u64)
    }
}

struct Run(BufReader<Stretch>);

impl Run {
    /// Starts the next record, if there is one.
    fn identity(&mut self) -> io::Result<Option<Identity>> {
        if self.0.buffer().is_empty() && self.0.get_ref().1.is_empty() {
            return Ok(None);
        }
        Ok(Some((self.number()?, self.number()?)))
    }

    /// Where in the file it reads next.
    fn position(&self) -> u64 {
        self.0.get_ref().1.start - self.0.buffer().len() as u64
    }

    fn number(&mut self) -> io::Result<i64> {
        let mut bytes = [0; 8];
        self.0.read_exact(&mut bytes).map(|()| i64::from_le_bytes(bytes))
    }

    /// Appends the next bytes, and gives their place unless they are null.
    fn bytes(&mut self, output: &mut Vec<u8>) -> io::Result<Option<Range<usize>>> {
        let (Ok(length), start) = (usize::try_from(self.number()?), output.len()) else { return Ok(None) };
        output.resize(start + length, 0);
        self.0.read_exact(&mut output[start..]).map(|()| Some(start..start + length))
    }

    /// Reads the rest of the record, and tells the size of its label.
    fn record(&mut self, (offset, timestamp): Identity, into: &mut Batch) -> io::Result<usize> {
        let Batch { values, labels, label } = into;
        label.clear();
        let (partition, headers) = (self.number()?, self.number()?);
        for _ in 0..headers {
            let (name, value) = (self.bytes(label)?.unwrap_or_default(), self.bytes(label)?);
            labels.header(&label[name], value.map(|value| &label[value]));
        }
        let key = self.bytes(label)?;
        labels.push(key.map(|key| &label[key]), Some(timestamp).filter(|&time| time != NONE));
        if self.bytes(values.output())?.is_none() {
            labels.mark_tombstone();
        }
        if partition != NONE {
            labels.direct_to(partition as i32);
        }
        values.commit(Position { line: 1, offset: offset.max(0).unsigned_abs() });
        Ok(label.len())
    }
}

#[derive(Default)]
struct Batch {
    values: BatchBuilder,
    labels: LabelsBuilder,
    label: Vec<u8>,
}

pub(super) struct Merge {
    file: Arc<File>,
    runs: Vec<Run>,
    /// The record that each run is at. One without an offset follows its neighbour at once.
    heads: BinaryHeap<Reverse<(Identity, usize)>>,
    last: Option<Identity>,
    /// Where the records lie that were kept with the `last` identity.
    kept: Vec<Range<u64>>,
    pub(super) duplicates: u64,
}

impl Merge {
    pub(super) fn new(file: &Arc<File>, ranges: &[Range<u64>]) -> io::Result<Self> {
        let size = (BUFFERS / ranges.len().max(1)).clamp(BUFFER_SIZES.0, BUFFER_SIZES.1);
        let run =
            |range: &Range<u64>| Run(BufReader::with_capacity(size, Stretch(file.clone(), range.clone())));
        let runs = ranges.iter().map(run).collect();
        let mut merge = Self {
            file: file.clone(),
            runs,
            heads: BinaryHeap::new(),
            last: None,
            kept: Vec::new(),
            duplicates: 0,
        };
        (0..ranges.len()).try_for_each(|run| merge.advance(run)).map(|()| merge)
    }

    pub(super) fn next_batch(&mut self) -> io::Result<Option<RecordBatch>> {
        let (mut batch, mut label_bytes) = (Batch::default(), 0);
        while !batch.values.is_full() && label_bytes < BatchBuilder::BYTES {
            let Some(Reverse((identity, run))) = self.heads.pop() else { break };
            let start = self.runs[run].position();
            if identity.0 == NONE {
                label_bytes += self.runs[run].record(identity, &mut batch)?;
            } else if self.last.replace(identity) != Some(identity) {
                label_bytes += self.runs[run].record(identity, &mut batch)?;
                self.kept.clear();
                self.kept.push(start..self.runs[run].position());
            } else {
                self.runs[run].record(identity, &mut Batch::default())?;
                let place = start..self.runs[run].position();
                if self.is_copy(&place)? {
                    self.duplicates += 1;
                } else {
                    let mut again = Run(BufReader::new(Stretch(self.file.clone(), place.clone())));
                    label_bytes += again.record(identity, &mut batch)?;
                    self.kept.push(place);
                }
            }
            self.advance(run)?;
        }
        Ok(batch.values.take().map(|values| values.with_labels(batch.labels.finish())))
    }

    fn is_copy(&self, place: &Range<u64>) -> io::Result<bool> {
        let read = |place: &Range<u64>| {
            let mut bytes = vec![0; (place.end - place.start) as usize];
            self.file.read_exact_at(&mut bytes, place.start).map(|()| bytes)
        };
        let bytes = read(place)?;
        self.kept.iter().try_fold(false, |found, kept| Ok(found || read(kept)? == bytes))
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        self.heads.extend(self.runs[run].identity()?.map(|identity| Reverse((identity, run))));
        Ok(())
    }
}
