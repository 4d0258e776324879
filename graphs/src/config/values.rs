//! Values with a syntax of their own. Each error shows a right one.

use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};
use serde::Deserialize;
use sluicebox_s3::{InvalidLocation, Location};
use toml::Value;

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Size(pub(super) usize);

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let bytes = match value {
            Value::Integer(bytes) => usize::try_from(bytes).ok(),
            Value::String(text) => {
                text.trim().parse::<ByteSize>().ok().and_then(|size| size.0.try_into().ok())
            }
            _ => None,
        };
        bytes.filter(|&bytes| bytes > 0).map(Self).ok_or("expected a size above zero, such as \"64MiB\"")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Interval(pub(super) Duration);

impl TryFrom<Value> for Interval {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let span = value.as_str().and_then(|text| text.trim().parse::<Span>().ok());
        let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        let duration = duration.and_then(|duration| duration.try_into().ok());
        duration.map(Self).ok_or("expected a duration with its unit, such as \"30s\" or \"15m\"")
    }
}

/// librdkafka takes every value as text.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Property(pub(super) String);

impl TryFrom<Value> for Property {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Ok(Self(value.to_string())),
            _ => Err("expected one value under a quoted name, such as \"linger.ms\" = \"20\""),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Brokers(pub(super) String);

impl TryFrom<Value> for Brokers {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let list = match value {
            Value::Array(_) => value.try_into::<Vec<String>>().ok().map(|brokers| brokers.join(",")),
            _ => value.try_into::<String>().ok(),
        };
        list.filter(|list| !list.trim().is_empty())
            .map(Self)
            .ok_or("expected brokers such as \"a:9092,b:9092\"")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct TopicName(pub(super) String);

impl TryFrom<String> for TopicName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        let valid = legal && name.len() <= 249 && !matches!(name.as_str(), "" | "." | "..");
        valid
            .then_some(Self(name))
            .ok_or("expected a topic name of up to 249 letters, digits, `.`, `_` and `-`")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct QueueUrl(pub(super) String);

impl TryFrom<String> for QueueUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        let valid = rest
            .and_then(|rest| rest.split_once('/'))
            .is_some_and(|(host, path)| !host.is_empty() && !path.is_empty());
        valid
            .then_some(Self(url))
            .ok_or("expected the queue's URL, such as \"https://sqs.REGION.amazonaws.com/ACCOUNT/NAME\"")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct RoleArn(pub(super) String);

impl TryFrom<String> for RoleArn {
    type Error = &'static str;

    fn try_from(arn: String) -> Result<Self, Self::Error> {
        arn.starts_with("arn:")
            .then_some(Self(arn))
            .ok_or("expected a role's ARN, such as \"arn:aws:iam::ACCOUNT:role/NAME\"")
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Prefix(pub(super) Location);

impl TryFrom<String> for Prefix {
    type Error = InvalidLocation;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        url.parse().map(Self)
    }
}
