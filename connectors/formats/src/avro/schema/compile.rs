//! From apache-avro's tree to a plan.

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::schema::{DecimalSchema, InnerDecimalSchema, RecordField, UuidSchema};

use super::names::KEY_PROPERTY;
use super::{InvalidSchema, defaults};
use crate::avro::plan::{Enum, Field, Id, Node, Plan, Record, Union};
use crate::json::write;

/// Records of records that take no bytes could double at each level for free.
const MOST_HOLLOW_VALUES: usize = 1 << 16;

pub(super) fn compile(schema: &Schema, referenced: &[Schema]) -> Result<Plan, InvalidSchema> {
    let mut compiler = Compiler { plan: Plan { nodes: Vec::new(), root: 0 }, named: HashMap::new() };
    for schema in referenced {
        compiler.add(schema)?;
    }
    compiler.plan.root = compiler.add(schema)?;
    defaults::encode_all(&mut compiler.plan);
    Ok(compiler.plan)
}

struct Compiler {
    plan: Plan,
    /// A name gets its place when it is first met, which may be before its definition.
    named: HashMap<String, Id>,
}

impl Compiler {
    fn add(&mut self, schema: &Schema) -> Result<Id, InvalidSchema> {
        let name = match schema {
            Schema::Decimal(DecimalSchema { inner: InnerDecimalSchema::Fixed(fixed), .. })
            | Schema::Uuid(UuidSchema::Fixed(fixed))
            | Schema::Duration(fixed) => Some(&fixed.name),
            other => other.name(),
        };
        let next = self.plan.nodes.len();
        let id = name.map_or(next, |name| *self.named.entry(name.fullname(None)).or_insert(next));
        if id == next {
            self.plan.nodes.push(Node::Record(Box::default()));
        }
        self.plan.nodes[id] = match schema {
            Schema::Ref { .. } => return Ok(id),
            Schema::Array(array) => Node::Array(self.add(&array.items)?),
            Schema::Map(map) => Node::Map(self.add(&map.types)?),
            Schema::Union(union) => self.union(union.variants())?,
            Schema::Record(record) => self.record(&record.fields)?,
            other => leaf(other),
        };
        Ok(id)
    }

    fn union(&mut self, variants: &[Schema]) -> Result<Node, InvalidSchema> {
        let branches = variants.iter().map(|it| self.add(it)).collect::<Result<Vec<_>, _>>()?;
        let mut preferred = Vec::from_iter((0..).zip(branches.iter().copied()));
        // The narrower reading of a value comes first, unless it would be a guess or lose digits.
        preferred.sort_by_key(|&(_, node)| match self.plan.nodes[node] {
            Node::Null => 0,
            Node::Int | Node::Long => 1,
            Node::Float | Node::String | Node::Map(_) => 3,
            Node::Binary { .. } => 4,
            _ => 2,
        });
        let mut tried = preferred.iter().map(|&(index, node)| (index, &self.plan.nodes[node]));
        let (of_strings, of_integers) = match tried.find(|(_, node)| !matches!(node, Node::Null)) {
            Some((index, Node::String)) => (Some(index), None),
            Some((index, Node::Long)) => (None, Some(index)),
            _ => (None, None),
        };
        Ok(Node::Union(Box::new(Union { branches, preferred, of_strings, of_integers })))
    }

    fn record(&mut self, fields: &[RecordField]) -> Result<Node, InvalidSchema> {
        let mut record = Record { hollow: Some(1), ..Record::default() };
        for (index, field) in fields.iter().enumerate() {
            let node = self.add(&field.schema)?;
            let key = field.custom_attributes.get(KEY_PROPERTY).and_then(|key| key.as_str());
            let (name, key) = (field.name.clone(), key.unwrap_or(&field.name).to_owned());
            let mut prefix = Vec::from_iter((index > 0).then_some(b','));
            write::string(&mut prefix, key.as_bytes());
            prefix.push(b':');
            record.by_key.insert(key.clone().into(), index);
            record.by_name.extend(field.aliases.iter().chain([&name]).map(|it| (it.clone().into(), index)));
            let hollow = self.plan.hollow(node);
            record.solid.extend(hollow.is_none().then_some(node));
            record.hollow = record.hollow.zip(hollow).map(|(so_far, more)| so_far + more);
            record.fields.push(Field {
                name,
                key,
                prefix,
                node,
                default: field.default.clone(),
                absent: None,
            });
        }
        if record.hollow > Some(MOST_HOLLOW_VALUES) {
            return Err(InvalidSchema::new("a type that takes no bytes stands for too many values"));
        }
        Ok(Node::Record(Box::new(record)))
    }
}

fn leaf(schema: &Schema) -> Node {
    let timestamp = |digits, utc| Node::Timestamp { digits, utc };
    match schema {
        Schema::Boolean => Node::Boolean,
        Schema::Int => Node::Int,
        Schema::Long => Node::Long,
        Schema::Float => Node::Float,
        Schema::Double => Node::Double,
        Schema::String | Schema::Uuid(UuidSchema::String) => Node::String,
        Schema::Bytes | Schema::Uuid(UuidSchema::Bytes) => Node::Binary { fixed: None },
        Schema::Fixed(fixed) => Node::Binary { fixed: Some(fixed.size) },
        Schema::Enum(schema) => Node::Enum(Box::new(Enum {
            quoted: schema.symbols.iter().map(|symbol| format!("\"{symbol}\"").into()).collect(),
            indexes: schema.symbols.iter().map(|symbol| symbol.clone().into()).zip(0..).collect(),
        })),
        Schema::Decimal(schema) => decimal(schema),
        Schema::BigDecimal => Node::BigDecimal,
        Schema::Uuid(UuidSchema::Fixed(_)) => Node::Uuid,
        Schema::Duration(_) => Node::Duration,
        Schema::Date => Node::Date,
        Schema::TimeMillis => Node::Time { digits: 3 },
        Schema::TimeMicros => Node::Time { digits: 6 },
        Schema::TimestampMillis => timestamp(3, true),
        Schema::TimestampMicros => timestamp(6, true),
        Schema::TimestampNanos => timestamp(9, true),
        Schema::LocalTimestampMillis => timestamp(3, false),
        Schema::LocalTimestampMicros => timestamp(6, false),
        Schema::LocalTimestampNanos => timestamp(9, false),
        _ => Node::Null,
    }
}

fn decimal(schema: &DecimalSchema) -> Node {
    let (precision, scale) = (schema.precision.get(), schema.scale);
    let fixed = match &schema.inner {
        InnerDecimalSchema::Fixed(fixed) => Some(fixed.size),
        InnerDecimalSchema::Bytes => None,
    };
    let too_short = |size| (8.0 * size as f64 - 1.0) * std::f64::consts::LOG10_2 < precision as f64;
    if fixed.is_some_and(too_short) {
        Node::Binary { fixed }
    } else {
        Node::Decimal { fixed, precision, scale }
    }
}
