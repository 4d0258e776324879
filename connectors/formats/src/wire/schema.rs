//! A registry's schema, of any of its three kinds.

use std::sync::Arc;

use super::standalone::standalone;
use crate::json::cursor::Cursor;
use crate::protobuf::ProtobufSchema;
use crate::{AvroSchema, BadDatum, Decode, InvalidSetting, json};

/// A schema by which keys or values in the wire format become JSON.
#[derive(Debug)]
pub struct WireSchema(Kind);

#[derive(Debug)]
enum Kind {
    Avro(AvroSchema),
    Protobuf(ProtobufSchema),
    Json,
}

impl WireSchema {
    pub(super) const JSON: Self = Self(Kind::Json);

    /// `kind` is as the registry names it, and `referenced` holds the texts of the schemas
    /// that this one uses.
    pub fn parse(kind: &str, text: &str, referenced: &[String]) -> Result<Self, InvalidSetting> {
        let kind = match kind {
            "AVRO" => {
                let whole = (!referenced.is_empty()).then(|| standalone(text, referenced)).flatten();
                AvroSchema::parse(whole.as_deref().unwrap_or(text), &[])
                    .map(Kind::Avro)
                    .map_err(|it| it.to_string())
            }
            "PROTOBUF" => ProtobufSchema::parse(text, referenced).map(Kind::Protobuf),
            "JSON" => Ok(Kind::Json),
            _ => Err("it is not for Avro, Protobuf or JSON".into()),
        };
        kind.map(Self).map_err(InvalidSetting)
    }

    pub(super) fn suits(&self, decode: Decode) -> bool {
        matches!(
            (decode, &self.0),
            (Decode::Auto, _) | (Decode::Avro, Kind::Avro(_)) | (Decode::Protobuf, Kind::Protobuf(_))
        )
    }

    pub(super) fn avro_text(&self) -> Option<&Arc<str>> {
        if let Kind::Avro(schema) = &self.0 { Some(schema.text()) } else { None }
    }

    /// Appends the JSON of what follows the schema's id. A failure may leave part of it there.
    #[inline]
    pub(super) fn decode(
        &self,
        mut input: &[u8],
        output: &mut Vec<u8>,
        limit: usize,
    ) -> Result<(), BadDatum> {
        match &self.0 {
            Kind::Avro(schema) => {
                schema.decode(&mut input, output, limit)?;
                if input.is_empty() {
                    Ok(())
                } else {
                    Err(BadDatum::Malformed("bytes are left after its end"))
                }
            }
            Kind::Protobuf(schema) => schema.decode(input, output, limit),
            Kind::Json => check_json(input).map(|()| output.extend_from_slice(input)),
        }
    }
}

/// The value inside the wrapper of Kafka Connect's JSON converter.
pub(super) fn payload(bytes: &[u8]) -> Option<&[u8]> {
    let (mut cursor, mut has_schema, mut payload) = (Cursor::new(bytes), false, None);
    cursor.enter_object().ok()?;
    while let Some(name) = cursor.next_key().ok()? {
        match (name.raw(), cursor.skip().ok()?) {
            (b"schema", _) => has_schema = true,
            (b"payload", value) => payload = Some(value),
            _ => return None,
        }
    }
    payload
        .filter(|payload| has_schema && cursor.end().is_ok() && simdutf8::basic::from_utf8(payload).is_ok())
}

pub(super) fn check_json(bytes: &[u8]) -> Result<(), BadDatum> {
    let is_json = json::member_value(bytes).is_some() && simdutf8::basic::from_utf8(bytes).is_ok();
    if is_json { Ok(()) } else { Err(BadDatum::Malformed("it is not one JSON value in UTF-8")) }
}
