//! How an object is to be read.

use crate::{CsvOptions, Encoding, JsonPath, LogFormat, TextMode};

/// What an object's records look like.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Format {
    /// Avro and Parquet by their first bytes, CSV and JSON by the name's suffix, all else lines.
    #[default]
    Auto,
    /// Each line, byte for byte.
    Lines,
    /// Each line after the first so many.
    LinesAfter(u64),
    /// Each JSON value, or each item of an array at the top or at a path.
    Json(Option<JsonPath>),
    /// Each row of a table, as a JSON object of strings.
    Csv(CsvOptions),
    /// Each row of an Avro container file, as JSON.
    Avro,
    /// Each row of a Parquet file, as JSON.
    Parquet,
    /// The whole object. An archive is not opened.
    Bytes,
    /// The bytes before each delimiter.
    Delimited(Vec<u8>),
    /// The bytes after each length.
    LengthPrefixed(LengthPrefix),
    /// Text that is picked out by a pattern or by markers.
    Text(TextMode),
    /// Each event of a CloudTrail file.
    CloudTrail,
    /// Each event of a CloudWatch Logs subscription, as Firehose delivers it.
    CloudWatchLogs,
    /// Each line of an AWS access or flow log, as JSON.
    Log(LogFormat),
}

/// How the length before each record is written. It does not count itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LengthPrefix {
    /// In 1 to 8 bytes, the most significant first.
    BigEndian(usize),
    /// In 1 to 8 bytes, the least significant first.
    LittleEndian(usize),
    /// As a varint, as Protocol Buffers delimits messages.
    Varint,
}

/// All that decides which records an object gives.
#[derive(Clone, Debug)]
pub struct ReadSettings {
    /// The format of the object, or of each member if it is an archive.
    pub format: Format,
    /// Whether compression is removed.
    pub decompress: bool,
    /// The encoding of text that has no byte order mark. Without one, UTF-8.
    pub encoding: Option<Encoding>,
    /// A larger record is a rejection.
    pub max_record_size: usize,
    /// Whether Avro rows keep their [original](sluicebox_record::RecordBatch::original) bytes.
    pub keep_original: bool,
}

impl From<Format> for ReadSettings {
    fn from(format: Format) -> Self {
        Self { format, decompress: true, encoding: None, max_record_size: usize::MAX, keep_original: false }
    }
}

/// What the keys or the values of a topic hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decode {
    /// Whatever each one is: in the wire format of a Schema Registry that is set, JSON, text or bytes.
    #[default]
    Auto,
    /// Bytes that are not looked into.
    Bytes,
    /// UTF-8 text, even if it looks like JSON.
    String,
    /// JSON.
    Json,
    /// JSON as Kafka Connect's converter wraps it: the `payload` beside a `schema`.
    ConnectJson,
    /// Avro in a Schema Registry's wire format.
    Avro,
    /// Protocol Buffers in that wire format.
    Protobuf,
}
