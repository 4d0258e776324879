//! Message bodies in the shapes that AWS services send.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use xtask::services::REGION;

use crate::Object;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A key as S3 writes it under `Records`.
pub fn form_encode(key: &str) -> String {
    utf8_percent_encode(key, ESCAPED).to_string().replace("%20", "+")
}

/// One element of `Records`, for an event such as `ObjectCreated:Put`.
pub fn record(event_name: &str, object: &Object) -> Value {
    let mut details = json!({
        "key": form_encode(&object.key),
        "size": object.size,
        "eTag": object.etag,
        "sequencer": "0065F1A2B3C4D5E6F7",
    });
    if let Some(version) = &object.version {
        details["versionId"] = json!(version);
    }
    json!({
        "eventVersion": "2.1",
        "eventSource": "aws:s3",
        "awsRegion": REGION,
        "eventTime": "2026-01-01T00:00:00.000Z",
        "eventName": event_name,
        "s3": {
            "s3SchemaVersion": "1.0",
            "bucket": {"name": object.bucket, "arn": format!("arn:aws:s3:::{}", object.bucket)},
            "object": details,
        },
    })
}

/// A message of these [`record`]s.
pub fn records(records: impl IntoIterator<Item = Value>) -> String {
    json!({"Records": Vec::from_iter(records)}).to_string()
}

/// What S3 sends straight to a queue, and what SNS sends with raw delivery.
pub fn direct<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    records(objects.into_iter().map(|object| record("ObjectCreated:Put", object)))
}

/// `message` inside the envelope of SNS.
pub fn sns(message: &str) -> String {
    json!({
        "Type": "Notification",
        "MessageId": "5b1f0c52-7d3e-4a86-9c41-2e8f6a0d7b93",
        "TopicArn": format!("arn:aws:sns:{REGION}:000000000000:drops"),
        "Subject": "Amazon S3 Notification",
        "Message": message,
        "Timestamp": "2026-01-01T00:00:00.000Z",
    })
    .to_string()
}

/// An EventBridge event, such as `Object Created`. Its key is not encoded.
pub fn eventbridge(detail_type: &str, object: &Object) -> String {
    let mut details = json!({"key": object.key, "size": object.size, "etag": object.etag});
    if let Some(version) = &object.version {
        details["version-id"] = json!(version);
    }
    json!({
        "version": "0",
        "source": "aws.s3",
        "detail-type": detail_type,
        "region": REGION,
        "detail": {"version": "0", "bucket": {"name": object.bucket}, "object": details},
    })
    .to_string()
}

/// CloudTrail's own notice, which gives keys in one bucket and nothing else.
pub fn cloudtrail(objects: &[Object]) -> String {
    let keys: Vec<&str> = objects.iter().map(|object| object.key.as_str()).collect();
    json!({"s3Bucket": objects[0].bucket, "s3ObjectKey": keys}).to_string()
}

/// What S3 sends when notifications are first configured.
pub fn test_event(bucket: &str) -> String {
    json!({"Service": "Amazon S3", "Event": "s3:TestEvent", "Bucket": bucket}).to_string()
}
