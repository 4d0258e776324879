//! How files are to be written.

use super::PartitionTerm;
use crate::{Decode, Field};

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
    /// If there are any, only these fields are written. Folders may be named for others.
    pub select: Vec<Field>,
    /// These fields are not written.
    pub drop: Vec<Field>,
}
