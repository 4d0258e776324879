//! Values with a syntax of their own. Each error shows a right one.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Span, SpanRelativeTo};
use serde::Deserialize;
use sluicebox_formats::LengthPrefix;
use sluicebox_s3::Location;
use toml::Value;

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Size(pub(crate) usize);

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

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Interval(pub(crate) Duration);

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
#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Property(pub(crate) String);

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

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct Brokers(pub(crate) String);

impl TryFrom<Value> for Brokers {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let list = match value {
            Value::Array(_) => value.try_into::<Vec<String>>().ok().map(|brokers| brokers.join(",")),
            _ => value.try_into::<String>().ok(),
        };
        // Addresses are logged, so none may hold a password.
        list.filter(|list| !list.trim().is_empty() && !list.contains('@'))
            .map(Self)
            .ok_or("expected brokers such as \"a:9092,b:9092\"")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TopicName(pub(crate) String);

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

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct QueueUrl(pub(crate) String);

impl TryFrom<String> for QueueUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let rest = url.strip_prefix("https://").or(url.strip_prefix("http://"));
        let valid = rest
            .and_then(|rest| rest.split_once('/'))
            .is_some_and(|(host, path)| !host.is_empty() && !host.contains('@') && !path.is_empty());
        valid
            .then_some(Self(url))
            .ok_or("expected the queue's URL, such as \"https://sqs.REGION.amazonaws.com/ACCOUNT/NAME\"")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct RoleArn(pub(crate) String);

impl TryFrom<String> for RoleArn {
    type Error = &'static str;

    fn try_from(arn: String) -> Result<Self, Self::Error> {
        arn.starts_with("arn:")
            .then_some(Self(arn))
            .ok_or("expected a role's ARN, such as \"arn:aws:iam::ACCOUNT:role/NAME\"")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub(crate) struct AccountId(pub(crate) String);

impl TryFrom<Value> for AccountId {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let id = value.as_str().filter(|id| id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit()));
        id.map(|id| Self(id.into()))
            .ok_or("expected an account's 12 digits in quotes, such as \"123456789012\"")
    }
}

/// Bytes, with escapes for those that a shell or TOML makes hard to type.
#[derive(Clone)]
pub(crate) struct Delimiter(pub(crate) Vec<u8>);

impl FromStr for Delimiter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = r#"expected a delimiter such as ";", '\t' or '\x1e'"#;
        let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
        while !rest.is_empty() {
            let (byte, length) = match *rest {
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b'r', ..] => (b'\r', 2),
                [b'\\', b'0', ..] => (0, 2),
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', b'x', high, low, ..] => {
                    let digit = |digit: u8| char::from(digit).to_digit(16).ok_or(EXPECTED);
                    ((digit(high)? * 16 + digit(low)?) as u8, 4)
                }
                [b'\\', _, ..] => return Err(EXPECTED),
                _ => (rest[0], 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
        (!bytes.is_empty()).then_some(Self(bytes)).ok_or(EXPECTED)
    }
}

#[derive(Clone)]
pub(crate) struct Prefix(pub(crate) LengthPrefix);

impl FromStr for Prefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (width, order): (_, fn(_) -> _) = match text.strip_suffix("le") {
            Some(width) => (width, LengthPrefix::LittleEndian),
            None => (text.strip_suffix("be").unwrap_or(text), LengthPrefix::BigEndian),
        };
        Ok(Self(match width {
            _ if text == "varint" => LengthPrefix::Varint,
            "u8" => order(1),
            "u16" => order(2),
            "u32" => order(4),
            "u64" => order(8),
            _ => return Err("expected \"varint\", or a width and byte order such as \"u32be\" or \"u16le\""),
        }))
    }
}

/// Where files are written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    Bucket(Location),
    Folder(PathBuf),
}

impl FromStr for Place {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected \"s3://bucket/prefix\" or a local folder";
        match url.split_once("://") {
            Some(("s3", _)) => url.parse().map(Self::Bucket).map_err(|_| EXPECTED),
            Some(("file", path)) => Ok(Self::Folder(path.into())),
            // `s3:/bucket` is a slip, not a folder.
            None if !matches!(url, "" | "-") && !url.starts_with("s3:") => Ok(Self::Folder(url.into())),
            _ => Err(EXPECTED),
        }
    }
}
