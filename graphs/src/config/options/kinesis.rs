//! The options of a Kinesis source.

use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::reading::{Reading, with_reading};
use crate::config::values::{At, Interval, List, Parsed, RoleArn, Size};

with_reading! {
    #[derive(Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct KinesisSource {
        /// The stream's name. The sink's `topic` defaults to `source-kinesis_` and this.
        pub(crate) stream: At<String>,
        /// Where a new ledger starts: `earliest`, `latest` or a time. Default: `earliest`.
        pub(crate) start: Option<At<String>>,
        /// How often the position of a shard without new records is stored; at least `1s`. Records are
        /// committed with their position, about once a second. Default: `5s`.
        pub(crate) commit_interval: Option<At<Interval>>,
        /// The ARN of a role to read the stream as.
        pub(crate) role: Option<RoleArn>,
        /// The external id that the trust policy of `role` asks for.
        pub(crate) external_id: Option<At<String>>,
        /// The stream's region. Default: the SDK's.
        pub(crate) region: Option<At<String>>,
    }
}

/// The options for reading that are about whole objects.
const OF_OBJECTS: &[&str] = &["envelope", "partition_from", "validate", "max_bad_records"];
const DEFAULTS: [(&str, &str); 2] = [
    (
        "format",
        "What each Kinesis record holds, which is then read as an object is. Default: `bytes`, one record.",
    ),
    (
        "compression",
        "`auto` removes any compression from each Kinesis record. Default: `auto` with a format other than `bytes`, else `none`.",
    ),
];

/// Makes a pipeline's schema ask for a Kafka sink's `topic` only if its source is no stream.
pub(super) fn excuse_topic(pipeline: &mut Schema) {
    let of_type = |name: &str| json!({"properties": {"type": {"const": name}}});
    let sinks = pipeline.pointer_mut("/properties/sink/oneOf").and_then(Value::as_array_mut);
    for sink in sinks.into_iter().flatten().filter(|sink| sink["properties"]["type"]["const"] == "kafka") {
        if let Some(Value::Array(required)) = sink.get_mut("required") {
            required.retain(|name| name != "topic");
        }
    }
    let ends = json!({"source": {"not": of_type("kinesis")}, "sink": of_type("kafka")});
    pipeline.insert("if".into(), json!({"properties": ends}));
    pipeline.insert("then".into(), json!({"properties": {"sink": {"required": ["topic"]}}}));
}

/// Makes the schema say where a stream is read differently from objects.
pub(super) fn describe(schema: &mut Schema) {
    super::objects::without(OF_OBJECTS)(schema);
    for (name, help) in DEFAULTS {
        if let Some(description) = schema.pointer_mut(&format!("/properties/{name}/description")) {
            *description = Value::from(help);
        }
    }
}
