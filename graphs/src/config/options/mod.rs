//! Every option, as it is written. The reference page, the JSON Schema and the flags of `cp` and `cat`
//! are made from these structs, so their doc comments are the manual's text.

mod aws;
pub(super) mod files;
mod kafka;
mod kinesis;
mod objects;
pub(super) mod postgres;
mod reading;
mod security;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

pub(crate) use aws::{AwsOptions, is_region};
pub(crate) use files::{Codec, Encryption, FileFormat, S3Sink};
pub(crate) use kafka::{
    DecodeName, Encode, KafkaOptions, KafkaSink, KafkaSource, RegistryOptions, SinkMode, ValueFields,
};
pub(crate) use kinesis::KinesisSource;
pub(crate) use objects::{AfterKind, Changes, NotificationOptions, ObjectOrder, ObjectSource, RouteOptions};
pub(crate) use reading::{Compression, FormatName, Reading, Validate};
use schemars::JsonSchema;
pub(crate) use security::{AuthKind, AuthOptions, ScramHash, TlsOptions};
use serde::Deserialize;
use sluicebox_formats::{Condition, Field};

use super::values::{At, Interval, List, Parsed, Size, TopicName};

/// A Sluicebox pipeline file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, bound = "Source: Deserialize<'de>, Sink: Deserialize<'de>")]
#[schemars(rename = "Sluicebox pipeline file", bound = "Source: JsonSchema, Sink: JsonSchema")]
pub(super) struct File<Source = SourceOptions, Sink = SinkOptions> {
    /// Bound on the whole process, shared by its pipelines; at least `64MiB`. A smaller cgroup limit
    /// replaces it. Default: `256MiB`.
    pub(super) memory: Option<At<Size>>,
    /// How long started work may take after SIGTERM. The exit follows within 4 s more. Default: `25s`.
    pub(super) drain_timeout: Option<Interval>,
    /// Where `/healthz` and `/readyz` answer. If the default port is taken, the worker runs without
    /// them. Default: `127.0.0.1:9464`.
    pub(super) http: Option<SocketAddr>,
    /// Show object keys, causes of failures and warnings to all who reach `http`, and not only on the worker's
    /// own machine. Default: `false`.
    #[serde(default)]
    pub(super) http_public: bool,
    /// The folder where open files go when memory is full, for the ledger's local copy, and for a changelog's rows. Default: `TMPDIR`, else `/tmp`, or `/var/tmp` if `/tmp` is a tmpfs.
    pub(super) scratch: Option<PathBuf>,
    /// How much of `scratch` may be filled. Beyond it, files are closed early, and a changelog warns.
    pub(super) scratch_size: Option<Size>,
    /// The cluster of every source and sink that names none of its own.
    #[serde(default)]
    pub(super) kafka: KafkaOptions,
    /// The Schema Registry.
    pub(super) schema_registry: Option<RegistryOptions>,
    /// The pipelines, by name.
    #[serde(default)]
    pub(super) pipelines: BTreeMap<String, PipelineOptions<Source, Sink>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table `[pipelines.NAME]` with `source` and `sink`")]
#[schemars(transform = kinesis::excuse_topic)]
pub(super) struct PipelineOptions<Source, Sink> {
    /// Where records come from.
    pub(super) source: Source,
    /// Where they go.
    pub(super) sink: Sink,
    /// What is promised. Default: `exactly-once` into S3 and PostgreSQL, and `at-least-once` into Kafka.
    pub(super) delivery: Option<At<Delivery>>,
    /// With exactly-once into Kafka, or an `s3` or `kinesis` source: the topics in which workers share their work and note what is done.
    pub(super) ledger: Option<At<LedgerOptions>>,
    /// Into Kafka: the topic for bad input, created with 30 days' retention if it is missing. Or `redrive`: a
    /// message with any bad input is left to the queue's redrive policy, and each redelivery repeats
    /// its good records. Default: the sink's topic and `.dead-letter`.
    pub(super) dead_letter: Option<At<TopicName>>,
    /// Keep only the records that pass this test, such as `value.status >= 500`.
    #[serde(rename = "where")]
    pub(super) condition: Option<At<Parsed<Condition>>>,
    /// Keep only these fields of each record, such as `value.user.id`.
    pub(super) select: Option<At<List<Parsed<Field>>>>,
    /// Remove these fields from each record, and from its dead letter.
    pub(super) drop: Option<At<List<Parsed<Field>>>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as `{ partitions = 64 }`")]
pub(super) struct LedgerOptions {
    /// The consumer group, and what the topics `NAME.work` and `NAME.ledger` and the transactional ids start
    /// with. Under a new name, nothing counts as delivered. Default: the sink's topic, a dot and the pipeline's name.
    pub(super) name: Option<At<TopicName>>,
    /// How many partitions the two topics are created with, and so how many workers can have work. Default: `32`.
    pub(super) partitions: Option<std::num::NonZeroU16>,
    /// How long a delivered object is remembered; at least `15d`. Default: `30d`.
    pub(super) retention: Option<At<Interval>>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Delivery {
    AtLeastOnce,
    ExactlyOnce,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(tag = "type")]
pub(super) enum SourceOptions {
    #[schemars(transform = objects::without(objects::OF_POLLING))]
    Sqs(Box<ObjectSource>),
    #[schemars(transform = objects::without(objects::OF_QUEUES))]
    S3(Box<ObjectSource>),
    #[schemars(transform = kinesis::describe)]
    Kinesis(Box<KinesisSource>),
    Kafka(Box<KafkaSource>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(tag = "type")]
pub(super) enum SinkOptions {
    Kafka(Box<KafkaSink>),
    S3(Box<S3Sink>),
    Postgres(Box<postgres::PostgresSink>),
}

impl<Source, Sink> PipelineOptions<Source, Sink> {
    /// Parts the two ends from the options that any pipeline has.
    pub(super) fn split(self) -> (Source, Sink, PipelineOptions<(), ()>) {
        let Self { source, sink, delivery, ledger, dead_letter, condition, select, drop } = self;
        (
            source,
            sink,
            PipelineOptions { source: (), sink: (), delivery, ledger, dead_letter, condition, select, drop },
        )
    }
}
