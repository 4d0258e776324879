//! Rows that hold a record's envelope.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicebox_record::RecordBatch;

use super::{FileKind, Kinds, OutputFormat, OutputSettings, Sorter};
use crate::envelope::Shape;
use crate::fields::lookup::Record;
use crate::fields::projection::Projection;
use crate::{Decode, Envelope};

#[derive(Debug)]
pub(super) struct Envelopes {
    shape: Shape,
    kind: FileKind,
    as_json: bool,
    keeps_tombstones: bool,
    latest: Mutex<HashMap<Option<Arc<str>>, Typed>>,
}

/// The schema of a topic's latest values, and the kind of the envelopes around it, if it fits into one.
type Typed = (Arc<str>, Option<FileKind>);

#[derive(Clone, Copy)]
enum Form {
    Json,
    Datum,
    /// With the value's own datum inside.
    TypedDatum,
}

impl Envelopes {
    pub(super) fn new(settings: &OutputSettings, kinds: &Kinds) -> Self {
        let shape = Shape {
            envelope: Envelope { key: settings.decode_key, value: settings.decode },
            members: settings.envelope_members,
            typed: settings.typed_envelope,
        };
        let as_json = settings.format == OutputFormat::Json;
        let of_datums = || kinds.of_datums(&shape.avro_schema(None)).expect("the envelope's schema is valid");
        Self {
            shape,
            kind: if as_json { kinds.of_lines() } else { of_datums() },
            as_json,
            keeps_tombstones: settings.keep_tombstones != Some(false),
            latest: Mutex::default(),
        }
    }

    pub(super) fn write(
        &self,
        batch: &RecordBatch,
        projection: Option<&Projection>,
        kinds: &Kinds,
        sorter: &mut Sorter,
    ) {
        let (form, kind) = self.form(batch, projection.is_some(), kinds);
        let projected = projection.map(|projection| {
            let projected = sorter.project(batch, projection);
            // A raw value holds the fields that were removed. A raw key does not.
            match batch.original().and_then(RecordBatch::labels) {
                Some(raw) => projected.clone().with_original(projected.with_labels(raw.clone())),
                None => projected,
            }
        });
        for record in Record::all(projected.as_ref().unwrap_or(batch), None) {
            if !self.keeps_tombstones && record.is_tombstone() {
                sorter.skip_tombstone();
                continue;
            }
            sorter.push(record, &kind, |row| {
                match form {
                    Form::Json => {
                        self.shape.json(record.batch, record.index, None, row);
                        row.push(b'\n');
                    }
                    Form::Datum => self.shape.avro(record.batch, record.index, false, row),
                    Form::TypedDatum => self.shape.avro(record.batch, record.index, true, row),
                }
                Ok(())
            });
        }
    }

    fn form(&self, batch: &RecordBatch, is_projected: bool, kinds: &Kinds) -> (Form, FileKind) {
        let plain = || (if self.as_json { Form::Json } else { Form::Datum }, self.kind.clone());
        if !self.shape.typed {
            return plain();
        }
        let topic = batch.partition().map(|partition| &partition.topic);
        let is_opaque = matches!(self.shape.envelope.value, Decode::Auto | Decode::Bytes | Decode::String);
        match (!is_projected).then(|| self.typed(batch, topic, kinds)).flatten() {
            Some(kind) => (Form::TypedDatum, kind),
            None if is_opaque && batch.schema().is_none() => plain(),
            None => (Form::Json, kinds.of_json(topic)),
        }
    }

    /// Tombstones have no schema, and join the files of the latest values.
    fn typed(&self, batch: &RecordBatch, topic: Option<&Arc<str>>, kinds: &Kinds) -> Option<FileKind> {
        let (topic, mut latest) = (topic.cloned(), self.latest.lock());
        let known = latest.get(&topic);
        let Some(schema) = batch.schema().filter(|_| batch.original().is_some()) else {
            return known.filter(|_| Record::all(batch, None).all(Record::is_tombstone))?.1.clone();
        };
        if let Some((_, kind)) = known.filter(|(known, _)| Arc::ptr_eq(known, schema)) {
            return kind.clone();
        }
        let value = serde_json::from_str(schema).ok();
        let kind = value.and_then(|value| kinds.of_datums(&self.shape.avro_schema(Some(value))).ok());
        latest.insert(topic, (schema.clone(), kind.clone()));
        kind
    }
}
