//! Fields' defaults as bytes. A schema spells them by base type, not as records do.

use serde_json::Value;

use crate::avro::binary::{put_bytes, put_long, put_sized};
use crate::avro::plan::{Id, Node, Plan};

/// Defaults may fill themselves from other defaults, so one gets only this many values.
const MOST_VALUES: usize = 10_000;
const DEEPEST: usize = 64;

/// Works out what is written for each absent field: its default, or else null if it may be.
pub(super) fn encode_all(plan: &mut Plan) {
    for id in 0..plan.nodes.len() {
        let Node::Record(record) = &plan.nodes[id] else { continue };
        let encoded = Vec::from_iter(record.fields.iter().map(|field| {
            let mut writer = Writer { plan, output: Vec::new(), values: 0 };
            writer
                .value(field.node, field.default.as_ref().unwrap_or(&Value::Null), 0)
                .map(|()| writer.output)
        }));
        if let Node::Record(record) = &mut plan.nodes[id] {
            record.fields.iter_mut().zip(encoded).for_each(|(field, encoded)| field.absent = encoded);
        }
    }
}

struct Writer<'a> {
    plan: &'a Plan,
    output: Vec<u8>,
    values: usize,
}

impl Writer<'_> {
    fn value(&mut self, node: Id, value: &Value, depth: usize) -> Option<()> {
        self.values += 1;
        if self.values > MOST_VALUES || depth > DEEPEST {
            return None;
        }
        match &self.plan.nodes[node] {
            Node::Union(union) => {
                let start = self.output.len();
                (0..).zip(&union.branches).find_map(|(index, &branch)| {
                    self.output.truncate(start);
                    put_long(&mut self.output, index);
                    self.value(branch, value, depth)
                })
            }
            Node::Record(record) => {
                let object = value.as_object()?;
                record.fields.iter().try_for_each(|field| {
                    self.value(field.node, object.get(&field.name).or(field.default.as_ref())?, depth + 1)
                })
            }
            Node::Array(node) => self.items(*node, value.as_array()?.iter().map(|item| (None, item)), depth),
            Node::Map(node) => {
                self.items(*node, value.as_object()?.iter().map(|(key, it)| (Some(key), it)), depth)
            }
            node => leaf(node, value, &mut self.output),
        }
    }

    fn items<'v>(
        &mut self,
        node: Id,
        items: impl ExactSizeIterator<Item = (Option<&'v String>, &'v Value)>,
        depth: usize,
    ) -> Option<()> {
        if items.len() > 0 {
            put_long(&mut self.output, items.len() as i64);
        }
        for (key, item) in items {
            key.inspect(|key| put_bytes(&mut self.output, key.as_bytes()));
            self.value(node, item, depth + 1)?;
        }
        self.output.push(0);
        Some(())
    }
}

fn leaf(node: &Node, value: &Value, output: &mut Vec<u8>) -> Option<()> {
    let float = || value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let binary = || value.as_str()?.chars().map(|it| u8::try_from(it).ok()).collect::<Option<Vec<_>>>();
    match *node {
        Node::Null => value.as_null()?,
        Node::Boolean => output.push(value.as_bool()?.into()),
        Node::Int | Node::Date => put_long(output, i32::try_from(value.as_i64()?).ok()?.into()),
        Node::Long | Node::Time { .. } | Node::Timestamp { .. } => put_long(output, value.as_i64()?),
        Node::Float => output.extend((float()? as f32).to_le_bytes()),
        Node::Double => output.extend(float()?.to_le_bytes()),
        Node::String => put_bytes(output, value.as_str()?.as_bytes()),
        Node::Enum(ref symbols) => put_long(output, *symbols.indexes.get(value.as_str()?.as_bytes())? as i64),
        Node::Binary { fixed } | Node::Decimal { fixed, .. } => put_sized(output, &binary()?, fixed)?,
        Node::BigDecimal => put_bytes(output, &binary()?),
        Node::Uuid => put_sized(output, &binary()?, Some(16))?,
        Node::Duration => put_sized(output, &binary()?, Some(12))?,
        Node::Array(_) | Node::Map(_) | Node::Record(_) | Node::Union(_) => return None,
    }
    Some(())
}
