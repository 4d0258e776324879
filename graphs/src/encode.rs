//! Records as Avro in the Confluent wire format.

use sluicebox_engine::Flow;
use sluicebox_formats::Field;
use sluicebox_record::Decoded;
use sluicebox_schema_registry::Registry;

/// The encoding of one topic's records. Clones share it.
#[derive(Clone)]
pub(crate) struct AvroEncoding;

impl AvroEncoding {
    pub(crate) fn new(
        _: Registry,
        _subject: String,
        _schema: Option<String>,
        _select: &[Field],
        _drop: &[Field],
    ) -> Self {
        Self
    }

    pub(crate) fn flow(&self) -> Flow<Decoded, Decoded> {
        todo!()
    }
}
