//! The options of a sink of files.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicebox_formats::PartitionTerm;

use crate::config::values::{At, Interval, List, Parsed, Place, RoleArn, Size};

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
    /// Write each record's key, headers and metadata too, so that the topic can be restored. For `json`,
    /// `avro` and `parquet`. Default: `false`.
    #[serde(default)]
    pub(crate) envelope: bool,
    /// The folders to sort records into: fields such as `value.region`, and times such as `time:hour`.
    /// Default: the partition's number.
    pub(crate) partition_by: Option<List<Parsed<PartitionTerm>>>,
    /// Name folders `name=value`, as Hive does, rather than `value`. Default: `true`.
    pub(crate) hive: Option<bool>,
    /// The zone of the times in `partition_by`, such as `Europe/Oslo`. Default: UTC.
    pub(crate) time_zone: Option<String>,
    /// When a file is closed. The first limit reached counts.
    #[serde(default)]
    pub(crate) flush: FlushOptions,
    /// The ARN of a role to write as.
    pub(crate) role: Option<At<RoleArn>>,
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
