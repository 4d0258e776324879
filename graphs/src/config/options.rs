//! Every option of the pipeline file, as it is written. `docs/configuration.md` describes them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;

use super::values::{Brokers, Interval, Prefix, Property, QueueUrl, RoleArn, Size, TopicName};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    pub(super) memory: Option<Spanned<Size>>,
    pub(super) drain_timeout: Option<Interval>,
    pub(super) http: Option<SocketAddr>,
    /// No graph spills to disk.
    #[serde(rename = "scratch")]
    _scratch: Option<PathBuf>,
    #[serde(default)]
    pub(super) kafka: KafkaOptions,
    #[serde(default)]
    pub(super) pipelines: BTreeMap<String, PipelineOptions>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `brokers`")]
pub(super) struct KafkaOptions {
    pub(super) brokers: Option<Brokers>,
    #[serde(default)]
    pub(super) properties: BTreeMap<String, Spanned<Property>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table `[pipelines.NAME]` with `source` and `sink`")]
pub(super) struct PipelineOptions {
    pub(super) source: SourceOptions,
    pub(super) sink: SinkOptions,
    pub(super) delivery: Option<Spanned<Delivery>>,
    pub(super) dead_letter: Option<Spanned<TopicName>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Delivery {
    AtLeastOnce,
    ExactlyOnce,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum SourceOptions {
    Sqs(SqsSource),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SqsSource {
    pub(super) queue: QueueUrl,
    pub(super) role: Option<RoleArn>,
    #[serde(default)]
    pub(super) format: Format,
    pub(super) max_record_size: Option<Size>,
    pub(super) after: Option<Spanned<AfterKind>>,
    pub(super) move_to: Option<Spanned<Prefix>>,
    pub(super) access_denied_after: Option<Interval>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Format {
    #[default]
    Auto,
    Lines,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum AfterKind {
    Keep,
    Delete,
    Move,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum SinkOptions {
    Kafka(KafkaSink),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KafkaSink {
    pub(super) topic: Spanned<TopicName>,
    #[serde(default)]
    pub(super) create_topic: bool,
    pub(super) brokers: Option<Brokers>,
    #[serde(default)]
    pub(super) properties: BTreeMap<String, Spanned<Property>>,
}
