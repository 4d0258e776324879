//! Which strings of a row stand for bytes. The readers of Avro and Parquet spell both alike.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use crate::check_avro_schema;

/// What a file's schema says is binary. In a file without one, flags in each row say so.
#[derive(Clone, Debug, Default)]
pub(super) struct Binary {
    pub(super) key: bool,
    pub(super) value: bool,
    pub(super) header_list: bool,
    every_header: bool,
    headers: HashSet<Vec<u8>>,
}

impl Binary {
    pub(super) fn of(schema: &str) -> Self {
        let mut binary = Self::default();
        for (name, kind) in fields(&serde_json::from_str(schema).unwrap_or_default()) {
            match name {
                "key" => binary.key = is_binary(kind),
                "value" => binary.value = is_binary(kind),
                "headerList" => {
                    let mut parts = branches(kind).iter().flat_map(|list| fields(&list["items"]));
                    binary.header_list = parts.any(|(_, kind)| is_binary(kind));
                }
                "headers" => {
                    binary.every_header = branches(kind).iter().any(|map| is_binary(&map["values"]));
                    let headers = fields(kind).filter(|(_, kind)| is_binary(kind));
                    binary.headers = headers.map(|(name, _)| name.into()).collect();
                }
                _ => {}
            }
        }
        binary
    }

    #[inline]
    pub(super) fn header(&self, name: &[u8]) -> bool {
        self.every_header || (!self.headers.is_empty() && self.headers.contains(name))
    }
}

/// The schema of the values in envelopes of this `schema`, if they are records and it stands alone.
pub(super) fn value_schema(schema: &str) -> Option<Arc<str>> {
    let schema = serde_json::from_str(schema).ok()?;
    let (_, kind) = fields(&schema).find(|(name, _)| *name == "value")?;
    let mut kinds = branches(kind).iter().filter(|branch| **branch != "null");
    let record = kinds.next().filter(|kind| kind["type"] == "record" && kinds.next().is_none())?.to_string();
    check_avro_schema(&record).ok().map(|()| record.into())
}

fn branches(kind: &Value) -> &[Value] {
    kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice)
}

fn fields(record: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let fields = branches(record).iter().filter_map(|record| record["fields"].as_array()).flatten();
    fields.filter_map(|field| Some((field["name"].as_str()?, &field["type"])))
}

fn is_binary(kind: &Value) -> bool {
    fn name(kind: &Value) -> Option<&str> {
        let is_spelled_out = matches!(kind["logicalType"].as_str(), Some("uuid" | "decimal" | "duration"));
        if is_spelled_out { None } else { kind.as_str().or(kind["type"].as_str()) }
    }
    let has = |wanted| branches(kind).iter().any(|branch| name(branch) == Some(wanted));
    (has("bytes") || has("fixed")) && !has("string")
}
