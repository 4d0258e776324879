//! Making a record's key, timestamp and headers.

use sluicebox_record::{Label, LabelsBuilder, ObjectId};

use super::lookup::{Lookup, Record, Row};
use super::value::Value;
use super::{Fault, KeyPartition, ShapeOptions, timestamp};
use crate::InvalidSetting;
use crate::json::write;

/// The slots that a label is made from. What is not set stays as the record came.
#[derive(Debug)]
pub(super) struct Labeller {
    key: Option<usize>,
    timestamp: Option<usize>,
    headers: Vec<(String, usize)>,
    provenance: bool,
    partition: Option<KeyPartition>,
}

impl Labeller {
    /// Gives nothing if the options set no part of a label.
    pub(super) fn new(options: &ShapeOptions, lookup: &mut Lookup) -> Result<Option<Self>, InvalidSetting> {
        let ShapeOptions { key, timestamp, headers, provenance, partition, .. } = options;
        if let Some(field) = timestamp
            && field.is_of_object()
        {
            return Err(InvalidSetting(format!(
                "`{field}` is no time; give `timestamp` a field such as `value.time`"
            )));
        }
        if headers.iter().any(|(name, _)| name.is_empty()) {
            return Err(InvalidSetting("each of `headers` needs a name".into()));
        }
        let labels_any =
            key.is_some() || timestamp.is_some() || !headers.is_empty() || *provenance || partition.is_some();
        Ok((labels_any || options.upsert.is_some()).then(|| Self {
            key: key.clone().map(|field| lookup.add(field)),
            timestamp: timestamp.clone().map(|field| lookup.add(field)),
            headers: headers.iter().map(|(name, field)| (name.clone(), lookup.add(field.clone()))).collect(),
            provenance: *provenance,
            partition: partition.clone(),
        }))
    }

    /// The partition that the key of `object` names.
    pub(super) fn partition(&self, object: &ObjectId) -> Option<i32> {
        self.partition.as_ref()?.find(&object.key)
    }

    /// Pushes the record's label, with any `primary_key` as its key. After a fault the label is still to be pushed.
    pub(super) fn label(
        &self,
        record: Record<'_>,
        row: &Row<'_>,
        primary_key: Option<&[u8]>,
        partition: Option<i32>,
        labels: &mut LabelsBuilder,
        scratch: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let own = record.label();
        // A record that gets a new key goes where that key belongs.
        let partition = own.filter(|_| self.key.is_none()).and_then(Label::target_partition).or(partition);
        if self.partition.is_some() && partition.is_none() {
            return Err(Fault::bad_field(
                "the object's key names no partition; correct `partition_from`, or `exclude` such objects"
                    .into(),
            ));
        }
        let key = match self.key {
            Some(slot) => demand("key", row, slot, row.get(slot)?)?,
            None => primary_key.or(own.and_then(Label::key)),
        };
        let timestamp = match self.timestamp {
            Some(slot) => time(row, slot)?,
            None => own.and_then(Label::timestamp),
        };
        own.into_iter().flat_map(Label::headers).for_each(|(name, value)| labels.header(name, value));
        for (name, slot) in &self.headers {
            if let Some(value) = row.get(*slot)? {
                labels.header(name.as_bytes(), value.bytes());
            }
        }
        if self.provenance {
            provenance(record, labels, scratch);
        }
        labels.push(key, timestamp);
        if let Some(partition) = partition {
            labels.direct_to(partition);
        }
        if record.is_tombstone() {
            labels.mark_tombstone();
        }
        Ok(())
    }
}

/// The bytes of `value`, which must be there unless the field is optional.
#[inline]
fn demand<'a>(
    setting: &str,
    row: &Row<'_>,
    slot: usize,
    value: Option<Value<'a>>,
) -> Result<Option<&'a [u8]>, Fault> {
    let field = row.field(slot);
    if value.is_none() && !field.optional {
        return Err(Fault::bad_field(format!(
            "the record has no `{field}` for its {setting}; correct the name, \
             or set `{setting}` to `{field}?` to send such records without one"
        )));
    }
    Ok(value.and_then(Value::bytes))
}

fn time(row: &Row<'_>, slot: usize) -> Result<Option<i64>, Fault> {
    // An empty cell is a table's way to leave a field out.
    let value = row.get(slot)?.filter(|value| !value.text.is_empty());
    demand("timestamp", row, slot, value)?.map(timestamp::parse).transpose().map_err(|problem| {
        let field = row.field(slot);
        Fault::bad_field(format!("`{field}` {problem}; correct it, or take `timestamp` from another field"))
    })
}

fn provenance(record: Record<'_>, labels: &mut LabelsBuilder, position: &mut Vec<u8>) {
    let Record { object, batch, index, .. } = record;
    position.clear();
    write::integer(position, batch.position(index).line);
    position.push(b':');
    write::integer(position, batch.position(index).offset);
    let version = object.and_then(|object| object.version.as_ref().or(object.etag.as_ref()));
    let headers = [
        ("sluicebox.bucket", record.bucket().map(str::as_bytes)),
        ("sluicebox.key", object.map(|object| object.key.as_bytes())),
        ("sluicebox.version", version.map(String::as_bytes)),
        ("sluicebox.position", Some(&position[..])),
        ("sluicebox.member", batch.member().map(str::as_bytes)),
    ];
    for (name, value) in headers.into_iter().filter(|(_, value)| value.is_some()) {
        labels.header(name.as_bytes(), value);
    }
}
