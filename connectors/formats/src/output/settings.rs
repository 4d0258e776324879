//! How files are to be written.

use super::{KeyTemplate, PartitionTerm, TimeHeader};
use crate::{Decode, Field, InvalidSetting, Members};

const LONGEST_EXTENSION: usize = 32;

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
        /// Whether every cell that is not null is in quotes.
        quote_all: bool,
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
    /// Which of those they hold.
    pub envelope_members: Members,
    /// Whether, in Avro and Parquet envelopes, a value with a structure has a type of its own.
    pub typed_envelope: bool,
    /// Whether a tombstone has a row. By default it has one in an envelope only.
    pub keep_tombstones: Option<bool>,
    /// For text: whether line breaks are written as `\n` and `\r`, rather than refused.
    pub escape_line_breaks: bool,
    /// For text: whether a value that is a JSON string is written as its text.
    pub unquote: bool,
    /// The headers that each record gets, before its folder is found.
    pub headers: Vec<TimeHeader>,
    /// The files' keys, if not the usual ones.
    pub file_name: Option<KeyTemplate>,
    /// How those end, if not as the format and codec say.
    pub extension: Option<String>,
    /// The folders that records are sorted into.
    pub partition_by: Vec<PartitionTerm>,
    /// Whether folders are named `value` rather than `name=value`.
    pub bare_folders: bool,
    /// Whether folders hold values as they are, slashes included, rather than as Hive escapes them.
    pub verbatim_folders: bool,
    /// What stands in a folder for no value, if not Hive's word.
    pub missing: Option<String>,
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

impl OutputSettings {
    /// Refuses settings that do not go together.
    pub(super) fn check(&self) -> Result<(), InvalidSetting> {
        use OutputFormat::{Avro, Bytes, Json, Parquet};
        let is_table = matches!(self.format, Avro | Parquet);
        let Members { key, value, headers, metadata } = self.envelope_members;
        let is_extension = |text: &String| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
            text.is_empty()
                || (text.starts_with('.') && text.len() <= LONGEST_EXTENSION && text.bytes().all(is_plain))
        };
        let problem = if self.envelope && !is_table && self.format != Json {
            "`envelope` needs the format `json`, `avro` or `parquet`"
        } else if !(key || value || headers || metadata) {
            "`envelope_fields` needs at least one field"
        } else if self.typed_envelope && !is_table {
            "`envelope_typed` needs the format `avro` or `parquet`"
        } else if self.keep_tombstones == Some(true) && !self.envelope && !matches!(self.format, Json | Bytes)
        {
            "`tombstones = \"keep\"` needs `envelope`, or the format `json` or `bytes`"
        } else if !self.partition_by.is_empty() && self.file_name.as_ref().is_some_and(|it| !it.has_folders())
        {
            "with `partition_by`, `file_name` needs `{folders}`"
        } else if !self.extension.iter().all(is_extension) {
            "`extension` is empty, or a dot and up to 31 letters, digits, `.`, `_` and `-`"
        } else if self.missing.as_ref().is_some_and(|text| !(1..=64).contains(&text.len())) {
            "`missing` has 1 to 64 bytes"
        } else {
            return Ok(());
        };
        Err(InvalidSetting(problem.into()))
    }
}
