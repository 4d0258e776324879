//! The options of a sink of files.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicebox_formats::{Clock, KeyTemplate, PartitionTerm, TimeFormat, TimePattern};

use crate::config::values::{AccountId, At, Interval, List, Parsed, Place, RoleArn, Size};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct S3Sink {
    /// `s3://bucket/prefix`, or a local folder.
    pub(crate) url: At<Parsed<Place>>,
    /// What files are written as. Default: `json`, one value a line.
    pub(crate) format: Option<At<FileFormat>>,
    /// The compression of a file, or of the blocks inside Avro and Parquet. Default: `none`, but
    /// `snappy` inside Avro and `zstd` inside Parquet.
    pub(crate) compression: Option<At<Codec>>,
    /// The codec's level. Default: gzip 5, zstd 1, bzip2 9, xz 3, brotli 3.
    pub(crate) compression_level: Option<i32>,
    /// For `csv`: start each file with the columns' names. Default: `true`.
    pub(crate) header: Option<At<bool>>,
    /// For `csv`: write for a spreadsheet, with a byte order mark and with formulas kept as text.
    /// Default: `false`.
    pub(crate) excel: Option<At<bool>>,
    /// For `csv`: which cells are in quotes. Null never is. Default: `needed`.
    pub(crate) quote: Option<At<Quote>>,
    /// For `text`: whether a value with a line break is a dead letter, or has it written as `\n` or `\r`.
    /// Default: `refuse`.
    pub(crate) line_breaks: Option<At<LineBreaks>>,
    /// For `text`: write a value that is a JSON string as its text. Default: `false`.
    pub(crate) unquote: Option<At<bool>>,
    /// Whether a tombstone is written: as an envelope, as `null` in `json`, or as an empty object in
    /// `bytes`. Default: `keep` with `envelope`, else `skip`.
    pub(crate) tombstones: Option<Tombstones>,
    /// Write each record's key, headers and metadata too, so that the topic can be restored. For `json`,
    /// `avro` and `parquet`. Default: `false`.
    #[serde(default)]
    pub(crate) envelope: bool,
    /// Which of `key`, `value`, `headers` and `metadata` an envelope has. Default: all.
    pub(crate) envelope_fields: Option<At<List<EnvelopeField>>>,
    /// For envelopes in `avro` and `parquet`: give a value with a structure a type of its own, rather than
    /// store its JSON. Default: `false`.
    pub(crate) envelope_typed: Option<At<bool>>,
    /// Headers to add to each record, each made from a time. `partition_by` and the envelope see them.
    #[serde(default)]
    pub(crate) headers: Vec<HeaderOptions>,
    /// A template for each file's key under `url`, less the extension, such as
    /// `{topic}/{partition}/{last:012}`. Default: topic, folders, partition, and first and last offset.
    pub(crate) file_name: Option<Parsed<KeyTemplate>>,
    /// How each key ends, such as `.jsonl`. Default: as the format and compression say.
    pub(crate) extension: Option<String>,
    /// The folders to sort records into: fields such as `value.region`, and times such as `time:hour`.
    /// Default: the partition's number.
    pub(crate) partition_by: Option<List<Parsed<PartitionTerm>>>,
    /// Name folders `name=value`, as Hive does, rather than `value`. Default: `true`.
    pub(crate) hive: Option<bool>,
    /// How values are escaped in folders' names. With `minimal`, a `/` makes another folder. Default: `hive`.
    pub(crate) escape: Option<Escape>,
    /// What stands in a folder's name for a field that is null or absent. Default: `__HIVE_DEFAULT_PARTITION__`.
    pub(crate) missing: Option<String>,
    /// The zone of the times in `partition_by`, such as `Europe/Oslo`. Default: UTC.
    pub(crate) time_zone: Option<String>,
    /// Go on where another consumer, such as a Kafka Connect sink, has stopped.
    pub(crate) take_over: Option<TakeOverOptions>,
    /// When a file is closed. The first limit reached counts.
    #[serde(default)]
    pub(crate) flush: FlushOptions,
    /// The ARN of a role to write as.
    pub(crate) role: Option<At<RoleArn>>,
    /// The external id that the trust policy of `role` asks for.
    pub(crate) external_id: Option<At<String>>,
    /// Agree to pay for requests to a Requester Pays bucket. Default: `false`.
    pub(crate) requester_pays: Option<At<bool>>,
    /// The id of the account that has to own the bucket. S3 refuses requests to any other's.
    pub(crate) bucket_owner: Option<At<AccountId>>,
    /// Its own region, endpoint and keys. Default: those of the SDK's chain.
    pub(crate) aws: Option<At<super::AwsOptions>>,
    /// Server-side encryption. Default: the bucket's, or `kms` if `kms_key` is set.
    pub(crate) encryption: Option<At<Encryption>>,
    /// The id, alias or ARN of the KMS key.
    pub(crate) kms_key: Option<At<String>>,
    /// The files' storage class, such as `STANDARD_IA`. Default: `STANDARD`.
    pub(crate) storage_class: Option<At<String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as `{ size = \"128MiB\", interval = \"15m\" }`")]
pub(crate) struct FlushOptions {
    /// Its size as stored. Default: `128MiB`.
    pub(crate) size: Option<Size>,
    /// The time since its first record. Default: `15m`.
    pub(crate) interval: Option<At<Interval>>,
    /// The number of its records. Default: no limit.
    pub(crate) count: Option<NonZeroU64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as `{ name = \"day\", time = \"timestamp\", format = \"yyyy-MM-dd\" }`"
)]
pub(crate) struct HeaderOptions {
    /// The header's name.
    pub(crate) name: String,
    /// Where the time comes from: `wallclock`, `timestamp`, or a field such as `value.at`.
    pub(crate) time: Parsed<Clock>,
    /// Java patterns for a field's text, of which the first that matches counts. Default: RFC 3339, or a
    /// count since 1970.
    pub(crate) parse: Option<List<Parsed<TimePattern>>>,
    /// What a count since 1970 counts. Default: as its size suggests in a field, and `milliseconds` for `epoch`.
    pub(crate) unit: Option<TimeUnit>,
    /// `iso`, `iso-local`, `epoch`, or a Java pattern such as `yyyy-MM-dd-HH`. Default: `iso`.
    pub(crate) format: Option<Parsed<TimeFormat>>,
    /// The zone that the time is written in. Default: the sink's.
    pub(crate) time_zone: Option<String>,
    /// Round the time down to a multiple of this since 1970, such as `15m`.
    pub(crate) window: Option<Interval>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as `{ group = \"connect-lake\" }`")]
pub(crate) struct TakeOverOptions {
    /// Its consumer group, which has to be without members. A partition with no position yet starts at
    /// that group's offset.
    pub(crate) group: At<String>,
    /// The index of a Lenses connector, `s3://bucket/.indexes/NAME`. It counts before the group's offsets.
    pub(crate) index: Option<At<String>>,
    /// Vouch that `time_zone` is the connector's, so that what its folders for times have is not stored again.
    /// If it is not, records may be skipped. Default: `false`.
    #[serde(default)]
    pub(crate) trust_time_zone: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TimeUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Quote {
    Needed,
    All,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum LineBreaks {
    Refuse,
    Escape,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Tombstones {
    Skip,
    Keep,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum EnvelopeField {
    Key,
    Value,
    Headers,
    Metadata,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Escape {
    Hive,
    Minimal,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum FileFormat {
    Json,
    Avro,
    Parquet,
    Csv,
    Text,
    Bytes,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Codec {
    None,
    Gzip,
    Zstd,
    Snappy,
    Lz4,
    Deflate,
    Bzip2,
    Xz,
    Brotli,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Encryption {
    Aes256,
    Kms,
    KmsDsse,
}
