//! The stored form of a rejection. Every later release must read it: see `golden/`.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Cause, ObjectId, Position, Rejection};

const FORMAT_VERSION: u32 = 1;

/// A rejection together with where and when it happened.
#[derive(Clone, Debug)]
pub struct DeadLetter {
    /// The pipeline's name.
    pub pipeline: String,
    /// When the input was rejected.
    pub time: Timestamp,
    /// The object, unless the queue message itself was rejected.
    pub object: Option<ObjectId>,
    /// What was rejected.
    pub rejection: Rejection,
}

#[derive(Serialize)]
struct Stored<'a> {
    version: u32,
    pipeline: &'a str,
    time: Timestamp,
    cause: Cause,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<&'a ObjectId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    member: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<Position>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    whole_object: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(flatten)]
    data: Option<Data<'a>>,
}

#[derive(Serialize)]
enum Data<'a> {
    #[serde(rename = "data")]
    Text(&'a str),
    #[serde(rename = "data_base64")]
    Binary(String),
}

impl DeadLetter {
    /// A dead letter made now.
    pub fn new(pipeline: &str, object: Option<ObjectId>, rejection: Rejection) -> Self {
        Self { pipeline: pipeline.to_owned(), time: Timestamp::now(), object, rejection }
    }

    /// The letter as JSON, with the rejected bytes if the whole then stays within `limit`.
    pub fn to_json(&self, limit: usize) -> Bytes {
        let data = self.rejection.data.as_deref().filter(|data| data.len() < limit);
        let data = data.map(|data| {
            str::from_utf8(data).map_or_else(|_| Data::Binary(BASE64_STANDARD.encode(data)), Data::Text)
        });
        let whole = self.encode(data);
        if whole.len() <= limit { whole } else { self.encode(None) }
    }

    fn encode(&self, data: Option<Data<'_>>) -> Bytes {
        let Rejection { cause, ref message, position, whole_object, size, .. } = self.rejection;
        let (pipeline, time, object) = (self.pipeline.as_str(), self.time, self.object.as_ref());
        let (version, member) = (FORMAT_VERSION, self.rejection.member.as_deref());
        let stored = Stored {
            version,
            pipeline,
            time,
            cause,
            message,
            object,
            member,
            position,
            whole_object,
            size,
            data,
        };
        serde_json::to_vec(&stored).expect("strings and numbers always serialize").into()
    }
}

/// One line for a person: where, what and which cause.
impl fmt::Display for DeadLetter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rejection { cause, message, member, position, .. } = &self.rejection;
        match &self.object {
            Some(object) => write!(formatter, "{object}")?,
            None => formatter.write_str("a message")?,
        }
        if let Some(member) = member {
            write!(formatter, ", member {}", member.escape_debug())?;
        }
        if let Some(Position { line, offset }) = position {
            write!(formatter, ", line {line} (byte {offset})")?;
        }
        write!(formatter, ": {message} [{cause}]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_matches_its_golden_file() {
        let object = ObjectId {
            bucket: "logs".into(),
            key: "a b.gz".into(),
            version: None,
            etag: Some("7c1e".into()),
        };
        let letter = |object, rejection| DeadLetter {
            time: Timestamp::UNIX_EPOCH,
            ..DeadLetter::new("ingest", object, rejection)
        };
        let refused = Rejection::new(Cause::RecordRefused, "refused").at(Position { line: 3, offset: 20 });
        let letters = [
            letter(None, Rejection::new(Cause::UnknownMessage, "not JSON").with_data("hi \"you\"".into())),
            letter(Some(object.clone()), refused.clone().with_data(vec![0xff, 0].into())),
            letter(Some(object), refused.with_data(vec![b'x'; 290].into())),
        ];
        let golden = include_str!("../golden/dead-letter-v1.jsonl");
        assert_eq!(letters.map(|letter| letter.to_json(300)).to_vec(), golden.lines().collect::<Vec<_>>());
    }
}
