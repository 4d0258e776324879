//! The stored form of a rejection. Every later release must read it: see `golden/`.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Cause, ObjectId, Position, Rejection, TopicPartition};

const FORMAT_VERSION: u32 = 1;
/// Room for most letters, which would otherwise be moved several times as they grow.
const USUAL_SIZE: usize = 1 << 10;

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
    rows: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rest_of: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resumable: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    replays: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(flatten)]
    data: Option<Data<'a>>,
}

/// What is read back of [`Stored`].
#[derive(Deserialize)]
struct Read {
    version: u32,
    pipeline: String,
    time: Timestamp,
    cause: Cause,
    message: String,
    object: Option<ObjectId>,
    member: Option<String>,
    position: Option<Position>,
    #[serde(default)]
    whole_object: bool,
    rows: Option<u32>,
    rest_of: Option<String>,
    #[serde(default)]
    resumable: bool,
    #[serde(default)]
    replays: u32,
    size: Option<u64>,
}

#[derive(Serialize)]
enum Data<'a> {
    #[serde(rename = "data")]
    Text(&'a str),
    #[serde(rename = "data_base64")]
    Binary(String),
}

/// The stored form for a record of a topic.
#[derive(Serialize)]
struct StoredRecord<'a> {
    version: u32,
    pipeline: &'a str,
    time: Timestamp,
    cause: Cause,
    message: &'a str,
    topic: &'a str,
    partition: i32,
    offset: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(flatten)]
    data: Option<Data<'a>>,
}

impl<'a> From<&'a [u8]> for Data<'a> {
    fn from(data: &'a [u8]) -> Self {
        str::from_utf8(data).map_or_else(|_| Data::Binary(BASE64_STANDARD.encode(data)), Data::Text)
    }
}

impl DeadLetter {
    /// A dead letter made now.
    pub fn new(pipeline: &str, object: Option<ObjectId>, rejection: Rejection) -> Self {
        Self { pipeline: pipeline.to_owned(), time: Timestamp::now(), object, rejection }
    }

    /// The letter as JSON, with the rejected bytes if the whole then stays within `limit`.
    pub fn to_json(&self, limit: usize) -> Bytes {
        let data = self.rejection.data.as_deref().filter(|data| data.len() < limit);
        let whole = self.encode(data.map(Data::from));
        if whole.len() <= limit { whole } else { self.encode(None) }
    }

    /// Reads what [`to_json`](Self::to_json) wrote, less the rejected bytes.
    pub fn from_json(json: &[u8]) -> Option<Self> {
        let read = serde_json::from_slice::<Read>(json).ok().filter(|it| it.version == FORMAT_VERSION)?;
        let Read { pipeline, time, object, position, whole_object, rows, resumable, replays, size, .. } =
            read;
        let ends_archive = read.rest_of.and_then(|path| path.len().try_into().ok());
        let bare = Rejection { ends_archive, ..Rejection::new(read.cause, read.message) };
        let member = read.member.map(Into::into);
        let rejection = Rejection { member, position, whole_object, rows, resumable, replays, size, ..bare };
        Some(Self { pipeline, time, object, rejection })
    }

    /// Appends the letter for the record at `offset` of `source` as a line of JSON, with its key and value.
    pub fn write_line(&self, source: &TopicPartition, offset: u64, output: &mut Vec<u8>) {
        let Rejection { cause, message, size, data, key, .. } = &self.rejection;
        let (key, key_base64) = match key.as_deref().map(Data::from) {
            Some(Data::Text(text)) => (Some(text), None),
            Some(Data::Binary(encoded)) => (None, Some(encoded)),
            None => (None, None),
        };
        let stored = StoredRecord {
            version: FORMAT_VERSION,
            pipeline: &self.pipeline,
            time: self.time,
            cause: *cause,
            message,
            topic: &source.topic,
            partition: source.partition,
            offset,
            key,
            key_base64,
            size: *size,
            data: data.as_deref().map(Data::from),
        };
        serde_json::to_writer(&mut *output, &stored).expect("strings and numbers always serialize");
        output.push(b'\n');
    }

    fn encode(&self, data: Option<Data<'_>>) -> Bytes {
        let Rejection { cause, ref message, position, whole_object, size, .. } = self.rejection;
        let (pipeline, time, object) = (self.pipeline.as_str(), self.time, self.object.as_ref());
        let (version, member) = (FORMAT_VERSION, self.rejection.member.as_deref());
        let mut json = Vec::with_capacity(USUAL_SIZE);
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
            rows: self.rejection.rows,
            rest_of: self.rejection.ended_archive(),
            resumable: self.rejection.resumable,
            replays: Some(self.rejection.replays).filter(|&replays| replays > 0),
            size,
            data,
        };
        serde_json::to_writer(&mut json, &stored).expect("strings and numbers always serialize");
        json.into()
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
        write!(formatter, ": {message}")?;
        if self.rejection.ends_archive.is_some() && !self.rejection.whole_object {
            formatter.write_str("; no later member of the archive is read")?;
        }
        write!(formatter, " [{cause}]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_of_a_consumed_record_matches_its_golden_file() {
        let (source, mut lines) = (TopicPartition { topic: "logs".into(), partition: 3 }, Vec::new());
        let records: [(Option<&[u8]>, &[u8]); 3] =
            [(Some(b"k"), b"{"), (Some(b"\xff"), b"\xfe"), (None, b"")];
        for (offset, (key, value)) in (7..).zip(records) {
            let rejection = Rejection::new(Cause::Malformed, "not JSON").with_data(value.into());
            let letter = DeadLetter::new("archive", None, Rejection { key: key.map(Box::from), ..rejection });
            DeadLetter { time: Timestamp::UNIX_EPOCH, ..letter }.write_line(&source, offset, &mut lines);
        }
        assert_eq!(str::from_utf8(&lines), Ok(include_str!("../golden/dead-letter-record-v1.jsonl")));
    }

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
            letter(Some(object.clone()), refused.clone().with_data(vec![b'x'; 290].into())),
            letter(
                Some(object.clone()),
                Rejection { whole_object: true, ..refused.clone().inside(&"a.csv".into()) },
            ),
            letter(
                Some(object.clone()),
                Rejection { resumable: true, replays: 2, ..refused.clone().for_rows(9) },
            ),
            letter(
                Some(object),
                Rejection { ends_archive: Some(0), ..refused.inside(&"a".into()) }.inside(&"b.tgz".into()),
            ),
        ];
        let golden = include_str!("../golden/dead-letter-v1.jsonl");
        for (line, letter) in golden.lines().zip(&letters) {
            let read = DeadLetter::from_json(line.as_bytes()).unwrap();
            assert_eq!(read.object, letter.object);
            assert_eq!(read.rejection, Rejection { data: None, ..letter.rejection.clone() });
        }
        assert_eq!(letters.map(|letter| letter.to_json(300)).to_vec(), golden.lines().collect::<Vec<_>>());
    }
}
