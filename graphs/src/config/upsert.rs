//! From the options of an upsert sink to its keys, its buffer and the order of its objects.

use std::time::Duration;

use sluicebox_formats::{Field, Format, Upsert};
use sluicebox_record::MIB;

use super::error::Problem;
use super::kafka::KafkaTarget;
use super::options::{KafkaSink, ObjectOrder, SinkMode, ValueFields};
use super::plan::{RoutePlan, Tables};
use super::values::At;
use crate::copy::Buffer;

/// Debezium's and DMS's, our changelog's, and Flink's two retractions.
const DELETE_VALUES: [&str; 4] = ["d", "delete", "-D", "-U"];
const BUFFER: Buffer = Buffer { rows: 10_000, size: 4 * MIB, interval: Duration::from_secs(1) };

impl KafkaSink {
    fn upsert_mode(&self) -> Option<&At<SinkMode>> {
        self.mode.as_ref().filter(|mode| ***mode == SinkMode::Upsert)
    }

    pub(super) fn upsert(&self) -> Option<Upsert> {
        let defaults = || DELETE_VALUES.map(String::from).into();
        self.upsert_mode().map(|_| Upsert {
            primary_key: self.primary_key.as_ref().map(|fields| fields.values()).unwrap_or_default(),
            operation: self.operation.as_ref().map(|field| field.0.clone()),
            delete_values: self.delete_values.as_ref().map_or_else(defaults, |values| values.0.clone()),
        })
    }

    /// What `value_fields` removes from each value.
    pub(super) fn fields_only_in_key(&self) -> impl Iterator<Item = Field> {
        let fields =
            self.primary_key.iter().filter(|_| self.value_fields.as_deref() == Some(&ValueFields::ExceptKey));
        fields
            .flat_map(|it| it.values())
            .filter(|field| field.value_path().is_some_and(|path| !path.is_empty()))
    }

    pub(super) fn buffer(&self) -> Option<Buffer> {
        self.buffer.as_ref().map(|options| Buffer {
            rows: options.rows.map_or(BUFFER.rows, usize::from),
            size: options.size.as_ref().map_or(BUFFER.size, |size| size.0),
            interval: options.interval.as_ref().map_or(BUFFER.interval, |interval| interval.0),
        })
    }

    fn refuse_upsert_options(&self) -> Result<(), Problem> {
        let places = [
            self.primary_key.as_ref().map(At::span),
            self.operation.as_ref().map(At::span),
            self.delete_values.as_ref().map(At::span),
            self.value_fields.as_ref().map(At::span),
            self.buffer.as_ref().map(At::span),
        ];
        let idle = |place| Err(Problem::in_span(place, "this option needs `mode = \"upsert\"`"));
        places.into_iter().flatten().next().map_or(Ok(()), idle)
    }
}

impl Tables {
    /// Refuses what an upsert sink cannot do, and its options in any other.
    pub(super) fn check_upsert(
        &self,
        routes: &[RoutePlan],
        kafka: Option<&KafkaTarget>,
    ) -> Result<(), Problem> {
        let sink = &self.sink;
        let Some((mode, upsert)) = sink.upsert_mode().zip(sink.upsert()) else {
            return sink.refuse_upsert_options();
        };
        if let Some(key) = self.source.routes.iter().flat_map(|it| &it.record_key).chain(&sink.key).next() {
            return Err(Problem::at(key, "in an upsert sink, `primary_key` gives the key; remove this"));
        }
        if let Some(values) = sink.delete_values.as_ref().filter(|_| sink.operation.is_none()) {
            return Err(Problem::at(
                values,
                "name the field that holds these, as in `operation = \"value.op\"`",
            ));
        }
        let refuse = |why: &str| Err(Problem::at(mode, why));
        if routes.iter().any(|route| route.envelope.is_some() || route.shape.partition.is_some()) {
            return refuse(
                "`primary_key` chooses each key and partition, so records cannot bring their own, \
                 as they do with `envelope` or `partition_from`",
            );
        }
        if upsert.has_one_row_per_object() && routes.iter().any(|it| !matches!(it.read.format, Format::Bytes))
        {
            return refuse(
                "with this `primary_key`, the records of an object would replace each other; \
                 set `format = \"bytes\"` to make each object one row, or add a field of the record",
            );
        }
        match kafka.and_then(|kafka| kafka.cluster.threat_to_keys()) {
            Some(name) => {
                refuse(&format!("the property `{name}` could part or reorder a key's changes; remove it"))
            }
            None => Ok(()),
        }
    }

    /// The source's `order`. Changes to a row stay in order unless the user says that they need not.
    pub(super) fn order(&self) -> ObjectOrder {
        let is_needed = self.sink.upsert().is_some_and(|upsert| upsert.spans_objects());
        let default = if is_needed { ObjectOrder::Prefix } else { ObjectOrder::Any };
        self.source.order.as_deref().copied().unwrap_or(default)
    }

    /// Of all queues, only a FIFO one that is read at least once keeps objects in order.
    pub(super) fn check_queue_order(&self, keeps_order: bool) -> Result<(), Problem> {
        match (self.sink.upsert_mode(), &self.source.order) {
            (_, Some(order)) if **order != ObjectOrder::Any => {
                Err(Problem::at(order, "a queue's objects cannot be sorted; use a source of `type = \"s3\"`"))
            }
            (Some(mode), None) if !keeps_order => Err(Problem::at(
                mode,
                "this queue's objects are read in any order, so an older change could replace a newer one; to \
                 keep their order, poll the bucket with `source = { type = \"s3\", url = \"s3://BUCKET/PREFIX\" }`, \
                 or use a FIFO queue with at-least-once delivery; if each row is written only once, add \
                 `order = \"any\"` to the source",
            )),
            _ => Ok(()),
        }
    }

    /// A deleted object cannot be read, so its name alone has to give the key of its tombstone.
    pub(super) fn check_deletions(&self) -> Result<(), Problem> {
        match self.sink.primary_key.as_ref().zip(self.sink.upsert()) {
            Some((fields, upsert)) if !upsert.has_one_row_per_object() => Err(Problem::at(
                fields,
                "with `changes = \"all\"`, a deleted object cannot tell which rows it held; set `primary_key = \
                 \"object\"` and `format = \"bytes\"`, or remove `changes` and delete rows with `operation`",
            )),
            _ => Ok(()),
        }
    }
}
