//! From records to files: which file each belongs in, and that file's bytes.
//!
//! [`Output::rows`] sorts a batch into groups of rows, and finds every record that cannot be written.
//! Whoever keeps the files collects each one's rows, and hands them to its [`FileEncoder`] block by block.

use std::str::FromStr;

use jiff::Timestamp;
use sluicebox_record::{RecordBatch, Rejection};

use crate::{Decode, InvalidSetting};

/// What files are written as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum OutputFormat {
    /// One JSON value a line.
    #[default]
    Json,
    /// An Avro container file.
    Avro,
    /// Parquet.
    Parquet,
    /// A table.
    Csv {
        /// Whether the first line names the columns.
        header: bool,
        /// Whether it is meant for a spreadsheet, which must not take a cell for a formula.
        excel: bool,
    },
    /// Each value as a line.
    Text,
    /// Each value as an object of its own.
    Bytes,
}

/// The compression of a file, or of the blocks inside it. Not every format has each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the codecs' own names")]
pub enum OutputCodec {
    None,
    Gzip,
    Deflate,
    Zstd,
    Snappy,
    Lz4,
    Bzip2,
    Xz,
    Brotli,
}

/// One level of folders, such as `value.region` or `time:hour`.
#[derive(Clone, Debug)]
pub struct PartitionTerm;

impl FromStr for PartitionTerm {
    type Err = InvalidSetting;

    fn from_str(_: &str) -> Result<Self, Self::Err> {
        todo!()
    }
}

/// All that decides which files records become.
#[derive(Clone, Debug, Default)]
pub struct OutputSettings {
    /// The files' format.
    pub format: OutputFormat,
    /// By default none, but zstd inside Parquet and snappy inside Avro.
    pub codec: Option<OutputCodec>,
    /// The codec's level, if not its default.
    pub level: Option<i32>,
    /// Whether rows hold key, headers and metadata too.
    pub envelope: bool,
    /// The folders that records are sorted into.
    pub partition_by: Vec<PartitionTerm>,
    /// Whether folders are named `value` rather than `name=value`.
    pub bare_folders: bool,
    /// The zone of times in folders' names, if not UTC.
    pub time_zone: Option<String>,
    /// What the values hold. Those of a Schema Registry have become JSON.
    pub decode: Decode,
    /// What the keys hold.
    pub decode_key: Decode,
}

/// Settings that have been checked. Clones share what has been learnt about schemas.
#[derive(Clone, Debug)]
pub struct Output;

/// A batch, sorted by file.
#[derive(Debug, Default)]
pub struct Rows {
    /// One for each folder and kind.
    pub groups: Vec<Group>,
    /// The records that cannot be written.
    pub rejections: Vec<Rejection>,
    /// The tombstones that a format without an envelope has no place for.
    pub tombstones: u64,
}

/// Rows for one file, in the batch's order.
#[derive(Debug)]
pub struct Group {
    /// Empty, or escaped names that each end in `/`.
    pub folder: String,
    /// Rows of different kinds cannot share a file.
    pub kind: FileKind,
    /// In a form that only a [`FileEncoder`] reads. Rows of one kind may be cut apart at their
    /// `ends`, and joined end to end.
    pub rows: Vec<u8>,
    /// One for each row.
    pub ends: Vec<RowEnd>,
}

/// What lets a file be cut after any row, at an exact count or size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowEnd {
    /// The record's offset in its partition.
    pub offset: u64,
    /// Where the row ends in its group's `rows`.
    pub end: usize,
}

/// A format, and what else its rows have in common, such as a schema.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileKind;

/// Writes one file. Between calls it holds little, so that thousands may be open.
#[derive(Debug)]
pub struct FileEncoder;

impl Output {
    /// Checks that the settings go together.
    pub fn new(_: OutputSettings) -> Result<Self, InvalidSetting> {
        Ok(Self)
    }

    /// Whether records are sorted into folders.
    pub fn is_partitioned(&self) -> bool {
        false
    }

    /// Sorts `batch`, which arrived at `now`.
    pub fn rows(&self, batch: &RecordBatch, _now: Timestamp) -> Rows {
        let mut group = Group { folder: String::new(), kind: FileKind, rows: Vec::new(), ends: Vec::new() };
        for (index, record) in batch.records().enumerate() {
            group.rows.extend_from_slice(record);
            group.rows.push(b'\n');
            group.ends.push(RowEnd { offset: batch.position(index).offset, end: group.rows.len() });
        }
        Rows { groups: vec![group], ..Rows::default() }
    }
}

impl FileKind {
    /// The end of the file's name, such as `.json.zst`.
    pub fn extension(&self) -> &str {
        ".json"
    }

    /// The file's media type.
    pub fn content_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    /// How many bytes of rows make a block that compresses and reads well. Smaller ones work too.
    pub fn block_size(&self) -> usize {
        1 << 20
    }

    /// The memory that encoding a block of this many bytes takes, beyond those.
    pub fn working_memory(&self, block: usize) -> usize {
        block
    }

    /// Whether each row is a file. Whoever keeps the files cuts the groups.
    pub fn is_single(&self) -> bool {
        false
    }

    /// Starts a file.
    pub fn encoder(&self) -> FileEncoder {
        FileEncoder
    }
}

impl FileEncoder {
    /// Appends the file's next bytes, for `count` rows, to `output`. Returns false, having appended
    /// nothing, if the rows need a wider schema than the file has; a new file takes any.
    #[must_use]
    pub fn block(&mut self, rows: &[u8], _count: u64, output: &mut Vec<u8>) -> bool {
        output.extend_from_slice(rows);
        true
    }

    /// About how many bytes [`finish`](Self::finish) would append now, such as a footer. They count
    /// towards the file's size.
    pub fn closing_size(&self) -> usize {
        0
    }

    /// Appends the file's last bytes.
    pub fn finish(self, _output: &mut Vec<u8>) {}
}
