//! Every known way in which a queue message announces objects.
//!
//! Each envelope's parser decodes its own keys, once: S3's own events form-encode them, while
//! EventBridge and CloudTrail do not.

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use sluicebox_record::{Cause, ObjectId, Rejection};

use crate::VendorShape;
use crate::vendor::Named;

const LONGEST_KEY: usize = 1024;
/// SNS may wrap a message that another topic has wrapped.
const MOST_ENVELOPES: usize = 3;
/// What CloudTrail publishes, as plain text, when a trail is pointed at a topic.
const CLOUDTRAIL_TEST: &str = "CloudTrail validation message.";

const NOT_UTF8: &str = "an object key is not UTF-8 once decoded";

/// What one message announces.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Notification {
    /// The objects to read.
    pub objects: Vec<Notified>,
    /// Events that name nothing to read: tests, deletions, lifecycle changes and folders.
    pub ignored: u64,
    /// What is wrong with other events of the same message, if anything. It holds the body.
    pub malformed: Option<Rejection>,
}

/// An object as its notification describes it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notified {
    /// Its name and version.
    pub id: ObjectId,
    /// Its size. Only a hint: the store's reply decides.
    pub size: Option<u64>,
    /// Its bucket's region. Only a hint as well.
    pub region: Option<String>,
    /// The key to try if there is no object at `id.key`. Some emitters of EventBridge events do
    /// encode keys; the ETag or version keeps the guess from reading another object.
    pub decoded_key: Option<String>,
    /// When it was written, if it comes from a listing.
    pub modified: Option<jiff::Timestamp>,
}

/// The fields of all shapes together; which are present tells them apart.
#[derive(Deserialize)]
struct Envelope {
    #[serde(rename = "Records")]
    records: Option<Vec<Record>>,
    #[serde(rename = "Message")]
    sns_message: Option<String>,
    #[serde(rename = "Event")]
    event: Option<String>,
    source: Option<String>,
    #[serde(rename = "detail-type")]
    detail_type: Option<String>,
    region: Option<String>,
    detail: Option<Entity>,
    #[serde(rename = "s3Bucket")]
    trail_bucket: Option<String>,
    #[serde(rename = "s3ObjectKey")]
    trail_keys: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    event_name: Option<String>,
    aws_region: Option<String>,
    s3: Option<Entity>,
}

#[derive(Deserialize)]
struct Entity {
    bucket: Option<Bucket>,
    object: Option<Object>,
}

#[derive(Deserialize)]
struct Bucket {
    name: String,
}

#[derive(Default, Deserialize)]
struct Object {
    #[serde(default)]
    key: String,
    size: Option<u64>,
    #[serde(alias = "eTag")]
    etag: Option<String>,
    #[serde(rename = "versionId", alias = "version-id")]
    version: Option<String>,
}

/// Reads an S3 event (direct, or through SNS, raw or not), an EventBridge event or a CloudTrail
/// delivery notice. Anything else is a rejection that holds the body.
///
/// ```
/// let body = r#"{"s3Bucket":"trail","s3ObjectKey":["a.json.gz","b.json.gz"]}"#;
/// assert_eq!(sluicebox_s3::parse_notification(body).unwrap().objects.len(), 2);
/// ```
pub fn parse_notification(body: &str) -> Result<Notification, Rejection> {
    parse_notification_with(body, None)
}

/// Like [`parse_notification`], but first looks for a vendor's `shape`, also inside SNS's envelope.
pub fn parse_notification_with(body: &str, shape: Option<&VendorShape>) -> Result<Notification, Rejection> {
    let mut found = Notification::default();
    let Err(why) = found.read(body, shape, MOST_ENVELOPES) else { return Ok(found) };
    let other = if shape.is_some() { ", nor of the shape that is set" } else { "" };
    let message =
        format!("the message is not an S3, SNS, EventBridge or CloudTrail notification{other}: {why}");
    let rejection =
        Rejection::new(Cause::UnknownMessage, message).with_data(Bytes::copy_from_slice(body.as_bytes()));
    if found.objects.is_empty() {
        Err(rejection)
    } else {
        Ok(Notification { malformed: Some(rejection), ..found })
    }
}

impl Notification {
    /// Adds every event that is well formed, even if it returns what is wrong with another.
    fn read(&mut self, body: &str, shape: Option<&VendorShape>, envelopes: usize) -> Result<(), String> {
        if body == CLOUDTRAIL_TEST {
            self.ignored += 1;
            return Ok(());
        }
        if let Some(shape) = shape
            && let Ok(message) = serde_json::from_str(body)
            && let Some(objects) = shape.read(&message)
        {
            self.ignored += u64::from(objects.is_empty());
            let outcomes = objects.into_iter().map(|named| self.add_named(named?, shape.encoded));
            return Vec::from_iter(outcomes).into_iter().collect();
        }
        // serde's own message may quote the body, which does not belong in a log.
        let envelope = serde_json::from_str(body).map_err(|error| {
            let what =
                if error.is_data() { "a field is missing or of the wrong type" } else { "it is not JSON" };
            format!("{what} (line {}, column {})", error.line(), error.column())
        })?;
        let outcomes: Vec<_> = match envelope {
            Envelope { records: Some(records), .. } => {
                records.into_iter().map(|record| self.add_record(record)).collect()
            }
            Envelope { sns_message: Some(inner), .. } if envelopes > 0 => {
                return self.read(&inner, shape, envelopes - 1);
            }
            Envelope { event: Some(event), .. } if event == "s3:TestEvent" => {
                self.ignored += 1;
                return Ok(());
            }
            Envelope {
                source: Some(source), detail_type: Some(kind), detail: Some(detail), region, ..
            } if source == "aws.s3" && kind.starts_with("Object ") => {
                return self.add_bridged(&kind, detail, region);
            }
            Envelope { trail_bucket: Some(bucket), trail_keys: Some(keys), .. } => keys
                .into_iter()
                .map(|key| self.add(bucket.clone(), Object { key, ..Object::default() }, None, None))
                .collect(),
            _ => return Err("it has none of their fields".into()),
        };
        outcomes.into_iter().collect()
    }

    fn add_record(&mut self, record: Record) -> Result<(), String> {
        let (name, entity) = record.event_name.zip(record.s3).ok_or("a record is not an S3 event")?;
        let name = name.trim_start_matches("s3:");
        // MinIO files changes of tags and retention under `ObjectCreated` as well.
        let only_metadata = ["Tagging", "Retention", "LegalHold"].iter().any(|kind| name.ends_with(kind));
        if !name.starts_with("ObjectCreated:") || only_metadata {
            self.ignored += 1;
            return Ok(());
        }
        let (bucket, object) = entity.into_parts()?;
        let key = form_decode(&object.key).ok_or(NOT_UTF8)?;
        self.add(bucket, Object { key, ..object }, record.aws_region, None)
    }

    fn add_named(
        &mut self,
        Named { bucket, key, version, etag, size }: Named<'_>,
        encoded: bool,
    ) -> Result<(), String> {
        let key = if encoded { form_decode(key).ok_or(NOT_UTF8)? } else { key.to_owned() };
        let [version, etag] = [version, etag].map(|text| text.map(str::to_owned));
        self.add(bucket.to_owned(), Object { key, size, etag, version }, None, None)
    }

    fn add_bridged(&mut self, kind: &str, detail: Entity, region: Option<String>) -> Result<(), String> {
        if kind != "Object Created" {
            self.ignored += 1;
            return Ok(());
        }
        let (bucket, object) = detail.into_parts()?;
        let decoded = form_decode(&object.key).filter(|decoded| *decoded != object.key);
        self.add(bucket, object, region, decoded)
    }

    fn add(
        &mut self,
        bucket: String,
        object: Object,
        region: Option<String>,
        decoded_key: Option<String>,
    ) -> Result<(), String> {
        if object.key.ends_with('/') && object.size.is_none_or(|size| size == 0) {
            self.ignored += 1;
            return Ok(());
        }
        let etag = object.etag.map(|etag| etag.trim_matches('"').to_owned()).filter(|etag| !etag.is_empty());
        let version = object.version.filter(|version| !matches!(version.as_str(), "" | "null"));
        // These go into a host name, a path and headers.
        if !is_name(&bucket) {
            return Err("its bucket name is not valid".into());
        }
        if object.key.is_empty() || object.key.len() > LONGEST_KEY {
            return Err(format!("an object key must have 1 to {LONGEST_KEY} bytes"));
        }
        let is_token =
            |text: &String| text.len() <= LONGEST_KEY && text.bytes().all(|byte| byte.is_ascii_graphic());
        if !etag.iter().chain(&version).all(is_token) {
            return Err("an ETag or version id is not valid".into());
        }
        let decoded_key = decoded_key.filter(|_| etag.is_some() || version.is_some());
        let id = ObjectId { bucket, key: object.key, version, etag };
        self.objects.push(Notified {
            id,
            size: object.size,
            region: region.filter(|region| is_name(region)),
            decoded_key,
            modified: None,
        });
        Ok(())
    }
}

impl Entity {
    fn into_parts(self) -> Result<(String, Object), &'static str> {
        self.bucket.map(|bucket| bucket.name).zip(self.object).ok_or("an event names no bucket or no object")
    }
}

/// Whether `text` could name a bucket or a region.
pub(crate) fn is_name(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= 255
        && text.bytes().all(allowed)
}

pub(crate) fn form_decode(key: &str) -> Option<String> {
    if !key.contains(['+', '%']) {
        return Some(key.to_owned());
    }
    percent_decode_str(&key.replace('+', " ")).decode_utf8().ok().map(Into::into)
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn direct(bucket: &str, key: &str) -> String {
        let key = utf8_percent_encode(key, NON_ALPHANUMERIC).to_string().replace("%20", "+");
        let s3 =
            json!({"bucket": {"name": bucket}, "object": {"key": key, "eTag": "7c", "versionId": "null"}});
        json!({"Records": [{"eventName": "ObjectCreated:Put", "s3": s3}]}).to_string()
    }

    #[test]
    fn what_could_not_be_requested_is_rejected_with_its_body() {
        for body in
            [direct("a/b", "k"), direct("logs", ""), "[]".into(), "{}".into(), r#"{"Records":[{}]}"#.into()]
        {
            let rejection = parse_notification(&body).unwrap_err();
            assert_eq!((rejection.cause, rejection.data), (Cause::UnknownMessage, Some(body.into())));
        }
    }

    #[test]
    fn a_malformed_event_spares_the_others_in_its_message() {
        let found = parse_notification(&direct("logs", "good").replacen('[', "[{},", 1)).unwrap();
        assert_eq!((found.objects.len(), found.malformed.unwrap().cause), (1, Cause::UnknownMessage));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_key_comes_through_every_envelope_unchanged(key in "[a2B0 +%=/:\"é\n]{0,20}[a +%]") {
            let detail = json!({"bucket": {"name": "logs"}, "object": {"key": key, "etag": "7c"}});
            for body in [
                direct("logs", &key),
                json!({"Type": "Notification", "Message": direct("logs", &key)}).to_string(),
                json!({"source": "aws.s3", "detail-type": "Object Created", "detail": detail}).to_string(),
                json!({"s3Bucket": "logs", "s3ObjectKey": [key]}).to_string(),
            ] {
                let id = parse_notification(&body).unwrap().objects.remove(0).id;
                prop_assert_eq!((&id.key, id.version), (&key, None));
            }
        }

        #[test]
        fn a_message_cut_anywhere_is_rejected(at: prop::sample::Index) {
            let body = direct("logs", "a b");
            prop_assert!(parse_notification(&body[..at.index(body.len())]).is_err());
        }
    }
}
