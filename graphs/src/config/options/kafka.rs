//! The options of Kafka and its Schema Registry.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicebox_formats::Field;
use sluicebox_kafka::Start;

use super::security::{AuthOptions, TlsOptions};
use crate::config::values::{At, Brokers, Interval, List, Parsed, Property, Size, TopicName};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `brokers`")]
pub(crate) struct KafkaOptions {
    /// `host:port`, separated by commas or as a list.
    pub(crate) brokers: Option<Brokers>,
    /// How to sign in: `none`, `plain`, `scram`, `mtls` or `aws-iam`, alone or as the `type` of a table.
    /// Default: `none`.
    pub(crate) auth: Option<AuthOptions>,
    /// `true`, `false` or a table. Default: `true` with any `auth` but `none`.
    pub(crate) tls: Option<TlsOptions>,
    /// Passed to librdkafka. A value that would break a promise is refused.
    #[serde(default)]
    pub(crate) properties: BTreeMap<String, At<Property>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `url`")]
pub(crate) struct RegistryOptions {
    /// Its address, such as `https://registry:8081`.
    pub(crate) url: At<String>,
    /// The user, or API key, for basic authentication.
    pub(crate) username: Option<String>,
    /// The password, or API secret.
    pub(crate) password: Option<String>,
    /// A bearer token, instead of the two above.
    pub(crate) token: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KafkaSink {
    /// The topic, for every route that names none. It must exist, and may be compacted only with `key` or `primary_key`.
    /// Required, except with a `kinesis` source.
    pub(crate) topic: At<TopicName>,
    /// Create a missing topic with the broker's defaults; for upserts, a compacted one. Default: `false`.
    #[serde(default)]
    pub(crate) create_topic: bool,
    /// For a restore: settings of the topic that it creates, over those in the backup.
    #[serde(default)]
    pub(crate) topic_settings: BTreeMap<String, At<Property>>,
    /// The field that gives each record's key, such as `value.user.id` or `object`. A record without
    /// it is a dead letter, unless the name ends in `?`. Default: no key.
    pub(crate) key: Option<At<Parsed<Field>>>,
    /// `upsert` takes each record as a change to the row with its `primary_key`. Default: `append`.
    pub(crate) mode: Option<At<SinkMode>>,
    /// For upserts: the fields that name a row, such as `value.id`. The key is a JSON object of them.
    pub(crate) primary_key: Option<At<List<Parsed<Field>>>>,
    /// For upserts: the field that marks a record as a delete, such as `value.op`. A record without it is a
    /// dead letter, unless the name ends in `?`. Default: no record deletes.
    pub(crate) operation: Option<At<Parsed<Field>>>,
    /// The values of `operation`, in any case, that make a tombstone. Default: `d`, `delete`, `-D` and `-U`.
    pub(crate) delete_values: Option<At<List<String>>>,
    /// For upserts: whether the value repeats the key's fields. Default: `all`.
    pub(crate) value_fields: Option<At<ValueFields>>,
    /// For upserts: gather an object's records, and send only the last change to each key. The first limit
    /// reached counts. Default: every change is sent.
    pub(crate) buffer: Option<At<BufferOptions>>,
    /// The field that gives each record's time: RFC 3339, or a count since 1970. Default: the time of
    /// producing.
    pub(crate) timestamp: Option<At<Parsed<Field>>>,
    /// Headers to add: each one's name, and the field that gives its value.
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, Parsed<Field>>,
    /// Add headers that give each record's bucket, key, version and position. Default: `false`.
    #[serde(default)]
    pub(crate) provenance: bool,
    /// How values are written. `avro` is Confluent's wire format, and needs `[schema_registry]`.
    /// Default: `none`, as they were read.
    pub(crate) encode: Option<At<Encode>>,
    /// With `encode`: the registry's subject. Default: the topic and `-value`.
    pub(crate) subject: Option<At<String>>,
    /// With `encode`: the Avro schema, as JSON. Default: the file's own, else the subject's latest, else
    /// one that is inferred.
    pub(crate) schema: Option<At<String>>,
    /// A file that holds `schema`.
    pub(crate) schema_file: Option<At<PathBuf>>,
    /// This sink's own cluster. It replaces all of `[kafka]`.
    pub(crate) brokers: Option<Brokers>,
    /// Replaces the `auth` of `[kafka]`.
    pub(crate) auth: Option<AuthOptions>,
    /// Replaces the `tls` of `[kafka]`.
    pub(crate) tls: Option<TlsOptions>,
    /// Added to the properties of `[kafka]`.
    #[serde(default)]
    pub(crate) properties: BTreeMap<String, At<Property>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SinkMode {
    Append,
    Upsert,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ValueFields {
    All,
    ExceptKey,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as `{ rows = 10000, interval = \"1s\" }`")]
pub(crate) struct BufferOptions {
    /// The number of records gathered. Default: `10000`.
    pub(crate) rows: Option<NonZeroUsize>,
    /// Their size, with 128 bytes for each. No more than about a 60th of `memory` is used. Default: `4MiB`.
    pub(crate) size: Option<Size>,
    /// The time since the first of them. Default: `1s`.
    pub(crate) interval: Option<Interval>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KafkaSource {
    /// The topics.
    pub(crate) topics: Option<At<List<TopicName>>>,
    /// Instead of `topics`: a regular expression for whole names. Topics that appear later are found.
    pub(crate) topic_pattern: Option<At<String>>,
    /// The consumer group in which workers share the partitions. Default: `sluicebox-` and the pipeline's name.
    pub(crate) group: Option<String>,
    /// Where to start in a partition that has no position yet: `earliest`, `latest`, a time, or
    /// `group:NAME`. Default: `earliest`.
    pub(crate) start: Option<Parsed<Start>>,
    /// What the values hold. `avro` and `protobuf` need `[schema_registry]`. Default: `auto`.
    pub(crate) decode: Option<At<DecodeName>>,
    /// What the keys hold. Default: `auto`.
    pub(crate) decode_key: Option<At<DecodeName>>,
    /// Read an upsert topic as every change to its rows: each with `_op`, which is `insert`, `update-before`,
    /// `update-after` or `delete`. Default: `false`.
    pub(crate) changelog: Option<At<bool>>,
    /// This source's own cluster. It replaces all of `[kafka]`.
    pub(crate) brokers: Option<Brokers>,
    /// Replaces the `auth` of `[kafka]`.
    pub(crate) auth: Option<AuthOptions>,
    /// Replaces the `tls` of `[kafka]`.
    pub(crate) tls: Option<TlsOptions>,
    /// Added to the properties of `[kafka]`.
    #[serde(default)]
    pub(crate) properties: BTreeMap<String, At<Property>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum DecodeName {
    Auto,
    Bytes,
    String,
    Json,
    ConnectJson,
    Avro,
    Protobuf,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Encode {
    None,
    Avro,
}

/// Both spell these options out, because serde cannot flatten a table that refuses unknown keys.
macro_rules! with_connection {
    ($($options:ty),*) => {$(
        impl $options {
            /// What it lays over `[kafka]`.
            pub(crate) fn connection(&self) -> KafkaOptions {
                KafkaOptions {
                    brokers: self.brokers.clone(),
                    auth: self.auth.clone(),
                    tls: self.tls.clone(),
                    properties: self.properties.clone(),
                }
            }
        }
    )*};
}

with_connection!(KafkaSink, KafkaSource);
