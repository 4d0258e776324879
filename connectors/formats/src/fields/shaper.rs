//! Filtering, projecting and labelling whole batches.

use std::sync::Arc;

use sluicebox_record::{Decoded, LabelsBuilder, ObjectId, RecordBatch, Rejection};

use super::condition::Test;
use super::labeller::Labeller;
use super::lookup::{Lookup, Record, Row};
use super::projection::Projection;
use super::upsert::Keyer;
use super::{Condition, Fault, Field, KeyPartition, Upsert};
use crate::InvalidSetting;

/// What is done to each record between reading and producing it.
#[derive(Clone, Debug, Default)]
pub struct ShapeOptions {
    /// Only records that pass are kept.
    pub condition: Option<Condition>,
    /// If there are any, only these fields are kept.
    pub select: Vec<Field>,
    /// These fields are removed.
    pub drop: Vec<Field>,
    /// Where the key comes from.
    pub key: Option<Field>,
    /// Instead of `key`: each record changes a row, and one that deletes it becomes a tombstone.
    pub upsert: Option<Upsert>,
    /// Where the timestamp comes from.
    pub timestamp: Option<Field>,
    /// Headers' names, and where their values come from.
    pub headers: Vec<(String, Field)>,
    /// Whether headers say where each record came from.
    pub provenance: bool,
    /// Where the object's key names the partition, for records that have none of their own.
    pub partition: Option<KeyPartition>,
}

/// [`ShapeOptions`], ready to be applied. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Shaper {
    plan: Arc<Plan>,
    projects: bool,
}

#[derive(Debug)]
struct Plan {
    lookup: Lookup,
    test: Option<Test>,
    projection: Option<Projection>,
    labeller: Option<Labeller>,
    keyer: Option<Keyer>,
}

impl Shaper {
    /// For records that arrive without labels, as an object's do, so the fields `key`, `header.x` and
    /// `timestamp` are refused. Gives nothing if the options change no record.
    pub fn new(options: ShapeOptions) -> Result<Option<Self>, InvalidSetting> {
        Self::for_labelled(options)?.map(|shaper| shaper.checked(Field::refuse_if_of_kafka)).transpose()
    }

    /// Like [`new`](Self::new), for records from Kafka, so the fields of an object are refused.
    pub fn for_consumed(options: ShapeOptions) -> Result<Option<Self>, InvalidSetting> {
        Self::for_labelled(options)?.map(|shaper| shaper.checked(Field::refuse_if_of_object)).transpose()
    }

    fn checked(self, check: fn(&Field) -> Result<(), InvalidSetting>) -> Result<Self, InvalidSetting> {
        self.plan.lookup.fields().iter().try_for_each(check)?;
        Ok(self)
    }

    /// Like [`new`](Self::new), for records that may arrive with labels.
    pub fn for_labelled(mut options: ShapeOptions) -> Result<Option<Self>, InvalidSetting> {
        let mut lookup = Lookup::default();
        // The condition's fields come first, because it has numbered its slots from 0.
        let test = options.condition.take().map(|Condition { fields, test }| {
            for field in fields {
                lookup.add(field);
            }
            test
        });
        let labeller = Labeller::new(&options, &mut lookup)?;
        let keyer = options.upsert.as_ref().map(|upsert| Keyer::new(upsert, &mut lookup)).transpose()?;
        let projection = Projection::new(&options.select, &options.drop)?;
        let changes_any = test.is_some() || labeller.is_some() || projection.is_some();
        let plan = Arc::new(Plan { lookup, test, projection, labeller, keyer });
        Ok(changes_any.then_some(Self { plan, projects: true }))
    }

    /// What becomes of one element of `object`, in the object's order.
    pub fn apply(&self, element: Decoded, object: &ObjectId) -> Vec<Decoded> {
        self.shape_element(element, Some(object))
    }

    /// What becomes of one element of a partition. A tombstone has no fields, and stays as it is.
    pub fn apply_consumed(&self, element: Decoded) -> Vec<Decoded> {
        self.shape_element(element, None)
    }

    /// The primary key of the row that `object` is, if its name alone gives one.
    pub fn key_of(&self, object: &ObjectId) -> Option<Vec<u8>> {
        let (keyer, nothing) = (self.plan.keyer.as_ref()?, RecordBatch::single(Default::default()));
        let (mut row, mut key) = (self.plan.lookup.row(), Vec::new());
        row.read(Record::all(&nothing, Some(object)).next()?);
        keyer.write(&row, &mut key).ok().map(|()| key)
    }

    /// Leaves `select` and `drop` to an [`Output`](crate::Output), whose folders may be named for a
    /// field that they remove. Rejections still lose those fields.
    pub fn without_projecting(self) -> Self {
        Self { projects: false, ..self }
    }

    /// Takes out of a rejection's bytes what `select` and `drop` remove, or else all of them.
    pub fn redact(&self, rejection: Rejection) -> Rejection {
        match &self.plan.projection {
            Some(projection) => projection.redact(rejection),
            None => rejection,
        }
    }

    fn projection(&self) -> Option<&Projection> {
        self.plan.projection.as_ref().filter(|_| self.projects)
    }

    fn rewrites(&self) -> bool {
        self.projection().is_some() || self.plan.keyer.as_ref().is_some_and(Keyer::may_delete)
    }

    fn shape_element(&self, element: Decoded, object: Option<&ObjectId>) -> Vec<Decoded> {
        match element {
            Ok(batch) => self.shape(batch, object),
            // Input that never became a record may hold any field anywhere.
            Err(rejection) if self.plan.projection.is_some() => {
                vec![Err(Rejection { data: None, ..rejection })]
            }
            Err(rejection) => vec![Err(rejection)],
        }
    }

    fn shape(&self, batch: RecordBatch, object: Option<&ObjectId>) -> Vec<Decoded> {
        let mut pass = Pass {
            shaper: self,
            row: self.plan.lookup.row(),
            labels: LabelsBuilder::default(),
            partition: self.plan.labeller.as_ref().zip(object).and_then(|(it, object)| it.partition(object)),
            key: Vec::new(),
            scratch: Vec::new(),
            kept: Vec::with_capacity(batch.len()),
            rejections: Vec::new(),
        };
        let mut records = Record::all(&batch, object);
        let rewritten = if self.rewrites() {
            Some(batch.rewrite(|_, output| records.next().is_some_and(|record| pass.keeps(record, output))))
        } else {
            records.by_ref().for_each(|record| _ = pass.keeps(record, &mut Vec::new()));
            None
        };
        drop(records);
        let Pass { labels, kept, rejections, .. } = pass;
        let shaped =
            rewritten.unwrap_or_else(|| if kept.len() == batch.len() { batch } else { batch.retain(kept) });
        let shaped = if self.plan.labeller.is_some() { shaped.with_labels(labels.finish()) } else { shaped };
        shaped.interleave(rejections)
    }
}

/// One batch being shaped. A rejected record is kept too, to hold the place of its rejection.
struct Pass<'a> {
    shaper: &'a Shaper,
    row: Row<'a>,
    labels: LabelsBuilder,
    /// The one that the object's key names.
    partition: Option<i32>,
    key: Vec<u8>,
    scratch: Vec<u8>,
    kept: Vec<usize>,
    rejections: Vec<(usize, Rejection)>,
}

impl<'a> Pass<'a> {
    #[inline]
    fn keeps(&mut self, record: Record<'a>, output: &mut Vec<u8>) -> bool {
        match self.shape(record, output) {
            Ok(false) => return false,
            Ok(true) => {}
            Err(Fault { cause, message }) => {
                let rejection = self.shaper.redact(record.batch.reject(record.index, cause, message));
                self.rejections.push((self.kept.len(), rejection));
                self.labels.push(None, None);
            }
        }
        self.kept.push(record.index);
        true
    }

    #[inline]
    fn shape(&mut self, record: Record<'a>, output: &mut Vec<u8>) -> Result<bool, Fault> {
        let Plan { test, labeller, keyer, .. } = &*self.shaper.plan;
        self.row.read(record);
        // It is a fault only in a record that passes.
        let deletes = keyer.as_ref().map_or(Ok(false), |keyer| keyer.deletes(&self.row));
        let passes = match test {
            // Without its tombstone, a key whose value had passed would come back to life.
            Some(test) if record.is_tombstone() || matches!(deletes, Ok(true)) => {
                test.may_give(true, &self.row)?
            }
            Some(test) => test.passes(&self.row)?,
            None => true,
        };
        if !passes {
            return Ok(false);
        }
        if let Some(keyer) = keyer {
            keyer.write(&self.row, &mut self.key)?;
        }
        let deletes = deletes?;
        match self.shaper.projection() {
            _ if deletes => {}
            Some(projection) => projection.apply(record, output)?,
            None if self.shaper.rewrites() => output.extend_from_slice(record.bytes),
            None => {}
        }
        if let Some(labeller) = labeller {
            let key = keyer.as_ref().map(|_| &self.key[..]);
            labeller.label(record, &self.row, key, self.partition, &mut self.labels, &mut self.scratch)?;
        }
        if deletes {
            self.labels.mark_tombstone();
        }
        Ok(true)
    }
}
