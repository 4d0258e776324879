//! The documented form of a dead letter, written here apart from the product's own type.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct DeadLetter {
    version: u32,
    pipeline: String,
    #[serde(rename = "time")]
    _time: jiff::Timestamp,
    pub cause: String,
    pub message: String,
    pub object: Option<Origin>,
    pub member: Option<String>,
    pub position: Option<Position>,
    #[serde(default)]
    pub whole_object: bool,
    pub size: Option<u64>,
    data: Option<String>,
    data_base64: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Origin {
    pub bucket: String,
    pub key: String,
    pub version: Option<String>,
    pub etag: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
pub struct Position {
    pub line: u64,
    pub offset: u64,
}

impl DeadLetter {
    /// Parses a Kafka value and checks what every dead letter must hold.
    pub fn parse(value: &[u8]) -> Self {
        let letter: Self = serde_json::from_slice(value)
            .unwrap_or_else(|error| panic!("{error} in {}", String::from_utf8_lossy(value)));
        assert!(matches!((letter.version, letter.pipeline.as_str()), (1, "ingest" | "cp")), "{letter:?}");
        assert!(!letter.message.is_empty(), "{letter:?}");
        letter
    }

    /// The key of its object; empty for a bad message.
    pub fn key(&self) -> &str {
        self.object.as_ref().map_or("", |object| &object.key)
    }

    pub fn line_and_offset(&self) -> Option<(u64, u64)> {
        self.position.map(|position| (position.line, position.offset))
    }

    /// The bytes that it carries, in whichever field.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let decoded = self.data_base64.as_ref().map(|text| BASE64_STANDARD.decode(text).unwrap());
        decoded.or_else(|| self.data.clone().map(String::into_bytes))
    }
}
