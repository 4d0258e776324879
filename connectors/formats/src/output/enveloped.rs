//! Rows that hold a record's envelope.

use sluicebox_record::RecordBatch;

use super::{FileKind, Kinds, OutputFormat, OutputSettings, Sorter};
use crate::Envelope;
use crate::fields::lookup::Record;
use crate::fields::projection::Projection;

#[derive(Debug)]
pub(super) struct Envelopes {
    envelope: Envelope,
    kind: FileKind,
    as_json: bool,
}

impl Envelopes {
    pub(super) fn new(settings: &OutputSettings, kinds: &Kinds) -> Self {
        let envelope = Envelope { key: settings.decode_key, value: settings.decode };
        let as_json = settings.format == OutputFormat::Json;
        let of_datums = || kinds.of_datums(&envelope.avro_schema()).expect("the envelope's schema is valid");
        Self { envelope, kind: if as_json { kinds.of_lines() } else { of_datums() }, as_json }
    }

    pub(super) fn write(&self, batch: &RecordBatch, projection: Option<&Projection>, sorter: &mut Sorter) {
        let projected = projection.map(|projection| {
            let projected = sorter.project(batch, projection);
            // A raw value holds the fields that were removed. A raw key does not.
            match batch.original().and_then(RecordBatch::labels) {
                Some(raw) => projected.clone().with_original(projected.with_labels(raw.clone())),
                None => projected,
            }
        });
        for record in Record::all(projected.as_ref().unwrap_or(batch), None) {
            sorter.push(record, &self.kind, |row| {
                if self.as_json {
                    self.envelope.json(record.batch, record.index, None, row);
                    row.push(b'\n');
                } else {
                    self.envelope.avro(record.batch, record.index, row);
                }
                Ok(())
            });
        }
    }
}
