//! The options of a source of objects.

use globset::Glob;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::Value;
use sluicebox_formats::{Condition, Field};
use sluicebox_s3::{Location, MessagePath, Prefix};

use super::reading::{Reading, with_reading};
use crate::config::values::{AccountId, At, Interval, List, Parsed, QueueUrl, RoleArn, Size, TopicName};

with_reading! {
    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct ObjectSource {
        /// The queue's URL.
        #[schemars(required)]
        pub(crate) queue: Option<At<QueueUrl>>,
        /// Where messages of a vendor's own shape name their objects.
        pub(crate) notification: Option<At<NotificationOptions>>,
        /// `s3://bucket/prefix/`: the objects whose keys start with the prefix.
        #[schemars(required)]
        pub(crate) url: Option<At<Parsed<Prefix>>>,
        /// The pause between two listings; at least `100ms`. It grows with listings of more than 4,000
        /// keys. Default: `1s`.
        pub(crate) poll_interval: Option<At<Interval>>,
        /// Pass over objects from before this time, such as `2027-01-02T14:00Z`.
        pub(crate) since: Option<At<String>>,
        /// Pass over this key, and all that sort before it.
        pub(crate) start_after: Option<At<String>>,
        /// `all` also delivers deletions, every version, and headers that describe the object. Default:
        /// `creates`, which is each new or overwritten object.
        pub(crate) changes: Option<At<Changes>>,
        /// `prefix` delivers all objects one after another, in key order, and `folder` those of each folder. A queue
        /// has only `any`, which an upsert sink needs to be told. Default: `prefix` for upserts, else `any`.
        pub(crate) order: Option<At<ObjectOrder>>,
        /// The ARN of a role to assume, for the queue and the buckets.
        pub(crate) role: Option<RoleArn>,
        /// The external id that the trust policy of `role` asks for.
        pub(crate) external_id: Option<At<String>>,
        /// Agree to pay for requests to Requester Pays buckets. Default: `false`.
        pub(crate) requester_pays: Option<At<bool>>,
        /// The id of the account that has to own the buckets. S3 refuses requests to any other's.
        pub(crate) bucket_owner: Option<At<AccountId>>,
        /// The only buckets that messages may name, as names or patterns. Any other object is a dead
        /// letter, and no request is made for it. Default: any.
        pub(crate) buckets: Option<At<List<Parsed<Glob>>>>,
        /// Its own region, endpoint and keys. Default: those of the SDK's chain.
        pub(crate) aws: Option<At<super::AwsOptions>>,
        /// Read only objects whose key matches one of these patterns, such as `logs/*.gz`.
        pub(crate) include: Option<At<List<Parsed<Glob>>>>,
        /// Pass over objects whose key matches one of these patterns.
        pub(crate) exclude: Option<At<List<Parsed<Glob>>>>,
        /// With `envelope`: only the records of these topics.
        pub(crate) topics: Option<At<List<TopicName>>>,
        /// With `envelope`: only the records of this time or earlier, such as `2027-01-02T14:00Z`.
        pub(crate) until: Option<At<String>>,
        /// Other settings for some objects. The first route that matches takes an object, and one that no
        /// route takes is a dead letter. A route also has each of the source's options for reading.
        #[serde(default)]
        pub(crate) routes: Vec<RouteOptions>,
        /// What happens to an object once all of it is delivered. Default: `keep`.
        pub(crate) after: Option<At<AfterKind>>,
        /// With `after = "move"`: `s3://bucket/prefix/`, to which the key is appended. Objects under that
        /// prefix are not read.
        pub(crate) move_to: Option<At<Parsed<Location>>>,
        /// With `move_to`: the folder at the start of a key that it replaces, such as `incoming/`.
        pub(crate) move_strip: Option<At<String>>,
        /// How long one object may be refused, while others are served, before it is a dead letter.
        /// Default: `15m`. `cp` and `cat` do not wait.
        pub(crate) access_denied_after: Option<Interval>,
        /// No option: whether records come with keys and timestamps without an envelope, as a stream's do.
        #[serde(skip)]
        pub(crate) labelled: bool,
    }
}

with_reading! {
    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields, expecting = "a table such as `{ key = \"logs/*\", topic = \"logs\" }`")]
    struct RouteOptions {
        /// A pattern for the bucket's name. Default: any.
        pub(crate) bucket: Option<Parsed<Glob>>,
        /// A pattern for the whole key, such as `orders/*.csv`. Default: any.
        pub(crate) key: Option<Parsed<Glob>>,
        /// What the key starts with. Default: anything.
        pub(crate) prefix: Option<String>,
        /// The topic for these objects. Default: the sink's.
        pub(crate) topic: Option<At<TopicName>>,
        /// The ARN of a role to read these objects as. Default: the source's.
        pub(crate) role: Option<RoleArn>,
        /// The external id for this route's `role`.
        pub(crate) external_id: Option<At<String>>,
        /// Replaces the source's `requester_pays`.
        pub(crate) requester_pays: Option<At<bool>>,
        /// Replaces the source's `bucket_owner`.
        pub(crate) bucket_owner: Option<At<AccountId>>,
        /// Replaces the sink's `key`.
        pub(crate) record_key: Option<At<Parsed<Field>>>,
        /// Replaces the sink's `timestamp`.
        pub(crate) timestamp: Option<At<Parsed<Field>>>,
        /// Replaces the pipeline's `where`.
        #[serde(rename = "where")]
        pub(crate) condition: Option<At<Parsed<Condition>>>,
        /// Replaces the pipeline's `select`.
        pub(crate) select: Option<At<List<Parsed<Field>>>>,
        /// Adds to the pipeline's `drop`.
        pub(crate) drop: Option<At<List<Parsed<Field>>>>,
    }
}

/// The options that only an `sqs` source has, and those that only an `s3` source has.
pub(super) const OF_QUEUES: &[&str] = &["queue", "notification", "buckets"];
pub(super) const OF_POLLING: &[&str] = &["url", "poll_interval", "since", "start_after", "changes"];

/// Takes the other type's options out of a source's schema.
pub(super) fn without(names: &'static [&str]) -> impl FnMut(&mut Schema) {
    move |schema| {
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|name, _| !names.contains(&name.as_str()));
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|required| names.iter().all(|name| required != name));
        }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Changes {
    Creates,
    All,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ObjectOrder {
    Any,
    Folder,
    Prefix,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AfterKind {
    Keep,
    Delete,
    Move,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as `{ bucket = \"bucket\", key = \"files.path\" }`")]
pub(crate) struct NotificationOptions {
    /// The field that holds a key or an `s3://` URL, such as `files.path`. A list on the way stands for
    /// each of its items.
    pub(crate) key: Parsed<MessagePath>,
    /// The field that holds the bucket's name.
    pub(crate) bucket: Option<Parsed<MessagePath>>,
    /// The bucket's name itself, for messages that have none.
    pub(crate) default_bucket: Option<String>,
    /// The field that holds the version id.
    pub(crate) version: Option<Parsed<MessagePath>>,
    /// The field that holds the ETag.
    pub(crate) etag: Option<Parsed<MessagePath>>,
    /// The field that holds the size.
    pub(crate) size: Option<Parsed<MessagePath>>,
    /// Whether keys are URL-encoded, as in S3's own events. Default: `false`.
    #[serde(default)]
    pub(crate) url_encoded: bool,
}
