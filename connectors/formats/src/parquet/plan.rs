//! A schema, compiled into the steps that write a row and the Avro schema of what they write.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition, Type as Physical};
use parquet::schema::types::{Type, TypePtr};

use super::kind::Kind;
use super::unsupported;
use super::values::Storage;
use crate::json::write;
use crate::reader::Stop;

/// How many optional or repeated fields, and how many repeated ones, lead to a place in a row.
#[derive(Clone, Copy, Default)]
pub(super) struct Levels {
    pub(super) definition: u16,
    pub(super) repetition: u16,
}

impl Levels {
    fn repeated(self) -> Self {
        Self { definition: self.definition + 1, repetition: self.repetition + 1 }
    }
}

#[derive(Clone)]
pub(super) struct Leaf {
    pub(super) kind: Kind,
    pub(super) storage: Storage,
    pub(super) levels: Levels,
}

pub(super) struct Node {
    pub(super) columns: Range<usize>,
    /// Below this definition level it is null.
    pub(super) present: u16,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Value,
    /// Each field after its text, such as `,"name":`.
    Object(Vec<(Vec<u8>, Node)>),
    /// With the levels of its items.
    List(Levels, Box<Node>),
    /// Its first column holds the keys.
    Map(Levels, Box<Node>),
}

pub(super) struct Plan {
    pub(super) root: Node,
    pub(super) columns: Vec<Leaf>,
    /// The name of the row's field that each column belongs to.
    pub(super) fields: Vec<Arc<str>>,
    pub(super) avro: Arc<str>,
}

impl Plan {
    pub(super) fn new(schema: &Type) -> Result<Self, Stop> {
        let mut compiler = Compiler::default();
        let (root, avro) = compiler.object(schema.get_fields(), Levels::default())?;
        let mut fields = Vec::new();
        if let Shape::Object(nodes) = &root.shape {
            for (field, (_, node)) in schema.get_fields().iter().zip(nodes) {
                fields.resize(node.columns.end, field.name().into());
            }
        }
        Ok(Self { root, columns: compiler.columns, fields, avro: avro.into() })
    }
}

/// A node and its Avro type.
type Compiled = Result<(Node, String), Stop>;

#[derive(Default)]
struct Compiler {
    columns: Vec<Leaf>,
    records: usize,
}

impl Compiler {
    fn field(&mut self, field: &Type, outer: Levels) -> Compiled {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => self.content(field, outer),
            Repetition::REPEATED => Ok(list(outer, self.content(field, outer.repeated())?)),
            Repetition::OPTIONAL => {
                let (node, avro) =
                    self.content(field, Levels { definition: outer.definition + 1, ..outer })?;
                Ok((node, if avro == r#""null""# { avro } else { format!(r#"["null",{avro}]"#) }))
            }
        }
    }

    /// What `field` holds, its own repetition aside.
    fn content(&mut self, field: &Type, levels: Levels) -> Compiled {
        if field.is_primitive() {
            return self.value(field, levels);
        }
        let inner = levels.repeated();
        match (field.get_basic_info().converted_type(), field.get_fields()) {
            (_, []) => Err(unsupported("the Parquet schema has a group without fields; leave it out")),
            (ConvertedType::LIST, [repeated]) if is_repeated(repeated) => match wrapped_item(field, repeated)
            {
                Some(item) => Ok(list(levels, self.field(item, inner)?)),
                None => Ok(list(levels, self.content(repeated, inner)?)),
            },
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [pair])
                if is_repeated(pair) && pair.is_group() =>
            {
                match pair.get_fields() {
                    [key, value] if key.is_primitive() && !is_repeated(key) => self.map(key, value, levels),
                    [key] => Ok(list(levels, self.field(key, inner)?)),
                    _ => Ok(list(levels, self.content(pair, inner)?)),
                }
            }
            (_, fields) => self.object(fields, levels),
        }
    }

    fn value(&mut self, field: &Type, levels: Levels) -> Compiled {
        let storage = match (field.get_physical_type(), field) {
            (Physical::BOOLEAN, _) => Storage::Bit,
            (Physical::INT32, _) => Storage::Integer(4),
            (Physical::INT64, _) => Storage::Integer(8),
            (Physical::INT96, _) => Storage::Fixed(12),
            (Physical::FLOAT, _) => Storage::Fixed(4),
            (Physical::DOUBLE, _) => Storage::Fixed(8),
            (Physical::FIXED_LEN_BYTE_ARRAY, Type::PrimitiveType { type_length, .. }) => {
                Storage::Fixed(*type_length as u32 as usize)
            }
            _ => Storage::Variable,
        };
        let (kind, column) = (Kind::of(field)?, self.columns.len());
        self.columns.push(Leaf { kind, storage, levels });
        let node = Node { columns: column..column + 1, present: levels.definition, shape: Shape::Value };
        Ok((node, kind.avro(|| self.new_name())))
    }

    fn object(&mut self, fields: &[TypePtr], levels: Levels) -> Compiled {
        let (name, first) = (self.new_name(), self.columns.len());
        let (mut nodes, mut types) = (Vec::new(), Vec::new());
        for field in fields {
            let (node, avro) = self.field(field, levels)?;
            let mut key = vec![if nodes.is_empty() { b'{' } else { b',' }];
            write::string(&mut key, field.name().as_bytes());
            let is_optional = field.get_basic_info().repetition() == Repetition::OPTIONAL;
            let default = if is_optional { r#","default":null"# } else { "" };
            types
                .push(format!(r#"{{"name":{},"type":{avro}{default}}}"#, String::from_utf8_lossy(&key[1..])));
            key.push(b':');
            nodes.push((key, node));
        }
        let node = Node {
            columns: first..self.columns.len(),
            present: levels.definition,
            shape: Shape::Object(nodes),
        };
        Ok((node, format!(r#"{{"type":"record","name":"{name}","fields":[{}]}}"#, types.join(","))))
    }

    fn map(&mut self, key: &Type, value: &Type, levels: Levels) -> Compiled {
        let (key, _) = self.field(key, levels.repeated())?;
        let (value, avro) = self.field(value, levels.repeated())?;
        let columns = key.columns.start..value.columns.end;
        let node =
            Node { columns, present: levels.definition, shape: Shape::Map(levels.repeated(), value.into()) };
        Ok((node, format!(r#"{{"type":"map","values":{avro}}}"#)))
    }

    fn new_name(&mut self) -> String {
        self.records += 1;
        if self.records == 1 { "Row".into() } else { format!("Group{}", self.records - 1) }
    }
}

fn list(levels: Levels, (item, avro): (Node, String)) -> (Node, String) {
    let columns = item.columns.clone();
    let node =
        Node { columns, present: levels.definition, shape: Shape::List(levels.repeated(), item.into()) };
    (node, format!(r#"{{"type":"array","items":{avro}}}"#))
}

fn is_repeated(field: &Type) -> bool {
    field.get_basic_info().repetition() == Repetition::REPEATED
}

/// The item of a list in the standard form. In the older forms, the repeated field is the item.
fn wrapped_item<'a>(list: &Type, repeated: &'a Type) -> Option<&'a Type> {
    let named_as_item =
        repeated.name() == "array" || repeated.name().strip_suffix("_tuple") == Some(list.name());
    match repeated {
        Type::GroupType { fields, .. } if fields.len() == 1 && !is_repeated(&fields[0]) && !named_as_item => {
            Some(&fields[0])
        }
        _ => None,
    }
}
