//! From an Avro schema to Parquet's columns.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::schema::types::{Type, TypePtr};

use crate::avro::plan::{Field, Id, Node, Plan, Record, Union};
use crate::avro::{Taken, suffix};

/// Past these, and where a type holds itself, a value is its JSON in a string.
const DEEPEST: usize = 48;
const MOST_COLUMNS: usize = 10_000;
/// Wider decimals are strings too, since query engines would round or refuse them.
const MOST_DIGITS: usize = 38;

/// A schema, and the way from a datum into its columns.
#[derive(Debug)]
pub(in crate::output) struct Layout {
    pub(super) schema: TypePtr,
    pub(super) root: Step,
    pub(super) columns: usize,
}

/// What is done with the next value of a datum.
#[derive(Debug)]
pub(super) enum Step {
    Leaf(usize, Leaf),
    /// A column that is always null.
    Null(usize),
    Record(Vec<Step>),
    /// An array or map. `level` counts the repeated groups down to its items.
    Repeated {
        item: Vec<Step>,
        level: i16,
        columns: Range<usize>,
    },
    Choice(Choice),
}

/// How a value is read from a datum.
#[derive(Debug)]
pub(super) enum Leaf {
    Varint,
    Fixed(usize),
    Bytes,
    /// Bytes that may not be empty.
    Decimal,
    Symbol(Vec<Vec<u8>>),
    Json(Id),
}

#[derive(Debug)]
pub(super) struct Choice {
    /// Each with its columns. Null has none.
    pub(super) branches: Vec<Option<(Step, Range<usize>)>>,
    pub(super) columns: Range<usize>,
    /// The levels of definition that a value adds to the other branches' columns, and to its own.
    pub(super) to_others: i16,
    pub(super) to_own: i16,
}

impl Layout {
    pub(in crate::output) fn new(plan: &Plan) -> Self {
        let mut builder = Builder { plan, columns: 0, open: vec![], repeated: 0 };
        let (root, field) = builder.field("value", plan.root, Repetition::REQUIRED);
        let fields = match plan.nodes[plan.root] {
            Node::Record(_) => field.get_fields().to_vec(),
            _ => vec![field],
        };
        let schema = Type::group_type_builder("schema").with_fields(fields).build().expect(VALID);
        Self { schema: Arc::new(schema), root, columns: builder.columns }
    }
}

const VALID: &str = "each Avro type has a valid Parquet type";

struct Builder<'a> {
    plan: &'a Plan,
    columns: usize,
    /// The records, arrays and maps around this place.
    open: Vec<Id>,
    repeated: i16,
}

type Built = (Step, TypePtr);

impl Builder<'_> {
    fn field(&mut self, name: &str, id: Id, repetition: Repetition) -> Built {
        let is_too_much =
            self.open.contains(&id) || self.open.len() == DEEPEST || self.columns >= MOST_COLUMNS;
        let (step, fields, logical) = match &self.plan.nodes[id] {
            Node::Null => return self.null(name),
            Node::Union(union) => return self.union(name, union),
            Node::Record(record) if !is_too_much => self.inside(id, |builder| builder.record(record)),
            Node::Array(items) if !is_too_much => self.inside(id, |builder| builder.repeated(*items, false)),
            Node::Map(values) if !is_too_much => self.inside(id, |builder| builder.repeated(*values, true)),
            node => return self.leaf(name, node, id, repetition),
        };
        (step, group(name, repetition, fields, logical))
    }

    fn inside<T>(&mut self, id: Id, build: impl FnOnce(&mut Self) -> T) -> T {
        self.open.push(id);
        let built = build(self);
        self.open.pop();
        built
    }

    fn record(&mut self, record: &Record) -> (Step, Vec<TypePtr>, Option<LogicalType>) {
        let (mut steps, mut fields): (Vec<_>, Vec<_>) =
            (record.fields.iter().zip(column_names(&record.fields)))
                .map(|(field, name)| self.field(&name, field.node, Repetition::REQUIRED))
                .unzip();
        // A group exists only through its columns.
        if fields.is_empty() {
            let (step, field) = self.null("_empty");
            (steps, fields) = (vec![step], vec![field]);
        }
        (Step::Record(steps), fields, None)
    }

    fn repeated(&mut self, node: Id, keyed: bool) -> (Step, Vec<TypePtr>, Option<LogicalType>) {
        let start = self.columns;
        self.repeated += 1;
        let key = keyed.then(|| self.leaf("key", &Node::String, node, Repetition::REQUIRED));
        let value = self.field(if keyed { "value" } else { "element" }, node, Repetition::REQUIRED);
        let (item, fields) = key.into_iter().chain([value]).unzip();
        let step = Step::Repeated { item, level: self.repeated, columns: start..self.columns };
        self.repeated -= 1;
        let (name, logical) =
            if keyed { ("key_value", LogicalType::Map) } else { ("list", LogicalType::List) };
        (step, vec![group(name, Repetition::REPEATED, fields, None)], Some(logical))
    }

    /// Several types make a group with a member for each, as parquet-avro has it.
    fn union(&mut self, name: &str, union: &Union) -> Built {
        let (plan, start, mut fields) = (self.plan, self.columns, Vec::new());
        let is_value = |id: &Id| !matches!(plan.nodes[*id], Node::Null);
        let values = union.branches.iter().filter(|id| is_value(id)).count();
        let optional = i16::from(values < union.branches.len());
        let repetition = if optional == 1 { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let branch = |id: &Id| {
            let start = self.columns;
            let (step, field) = match values {
                _ if !is_value(id) => return None,
                1 => self.field(name, *id, repetition),
                _ => self.field(&format!("member{}", fields.len()), *id, Repetition::OPTIONAL),
            };
            fields.push(field);
            Some((step, start..self.columns))
        };
        let branches = union.branches.iter().map(branch).collect();
        let field = match values {
            0 => self.null(name).1,
            1 => fields.remove(0),
            _ => group(name, repetition, fields, None),
        };
        let (columns, to_own) = (start..self.columns, optional + i16::from(values > 1));
        (Step::Choice(Choice { branches, columns, to_others: optional, to_own }), field)
    }

    fn null(&mut self, name: &str) -> Built {
        let field =
            Type::primitive_type_builder(name, Physical::INT32).with_logical_type(Some(LogicalType::Unknown));
        self.columns += 1;
        (
            Step::Null(self.columns - 1),
            Arc::new(field.with_repetition(Repetition::OPTIONAL).build().expect(VALID)),
        )
    }

    fn leaf(&mut self, name: &str, node: &Node, id: Id, repetition: Repetition) -> Built {
        let (leaf, physical, logical) = leaf_type(node, id);
        let mut field = Type::primitive_type_builder(name, physical).with_repetition(repetition);
        if let (Leaf::Fixed(size), Physical::FIXED_LEN_BYTE_ARRAY) = (&leaf, physical) {
            field = field.with_length(*size as i32);
        }
        match (node, &logical) {
            (Node::Duration, _) => field = field.with_converted_type(ConvertedType::INTERVAL),
            (&Node::Decimal { precision, scale, .. }, Some(LogicalType::Decimal(_))) => {
                field = field.with_precision(precision as i32).with_scale(scale as i32);
            }
            _ => {}
        }
        self.columns += 1;
        (Step::Leaf(self.columns - 1, leaf), Arc::new(field.with_logical_type(logical).build().expect(VALID)))
    }
}

/// The fields' keys, kept apart for query engines, which ignore case.
fn column_names(fields: &[Field]) -> Vec<String> {
    let wanted = Vec::from_iter(fields.iter().map(|Field { key, name, .. }| {
        let is_twin = |other: &Field| other.key != *key && other.key.eq_ignore_ascii_case(key);
        match suffix(key) {
            _ if key.is_empty() => name.clone(),
            // Inference has settled that this one yields, maybe because earlier files have its twin.
            suffix if name.ends_with(&suffix) && fields.iter().any(is_twin) => format!("{key}{suffix}"),
            _ => key.clone(),
        }
    }));
    Taken::new(true).claim_all(&Vec::from_iter(wanted.iter().map(String::as_str)), str::to_owned)
}

fn group(name: &str, repetition: Repetition, fields: Vec<TypePtr>, logical: Option<LogicalType>) -> TypePtr {
    let group = Type::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
    Arc::new(group.with_fields(fields).build().expect(VALID))
}

fn leaf_type(node: &Node, id: Id) -> (Leaf, Physical, Option<LogicalType>) {
    const FIXED: Physical = Physical::FIXED_LEN_BYTE_ARRAY;
    let text = |leaf| (leaf, Physical::BYTE_ARRAY, Some(LogicalType::String));
    let unit = |digits| match digits {
        3 => TimeUnit::MILLIS,
        6 => TimeUnit::MICROS,
        _ => TimeUnit::NANOS,
    };
    match *node {
        Node::Boolean => (Leaf::Fixed(1), Physical::BOOLEAN, None),
        Node::Int => (Leaf::Varint, Physical::INT32, None),
        Node::Long => (Leaf::Varint, Physical::INT64, None),
        Node::Float => (Leaf::Fixed(4), Physical::FLOAT, None),
        Node::Double => (Leaf::Fixed(8), Physical::DOUBLE, None),
        Node::String => text(Leaf::Bytes),
        Node::Enum(ref symbols) => {
            text(Leaf::Symbol(symbols.quoted.iter().map(|it| it[1..it.len() - 1].to_vec()).collect()))
        }
        Node::Binary { fixed: None } => (Leaf::Bytes, Physical::BYTE_ARRAY, None),
        Node::Binary { fixed: Some(size @ 1..=0x7FFF_FFFF) } => (Leaf::Fixed(size), FIXED, None),
        Node::Decimal {
            fixed: fixed @ (None | Some(..=32)),
            precision: precision @ ..=MOST_DIGITS,
            scale,
        } if scale <= precision => {
            let logical = Some(LogicalType::decimal(scale as i32, precision as i32));
            match fixed {
                Some(size) => (Leaf::Fixed(size), FIXED, logical),
                None => (Leaf::Decimal, Physical::BYTE_ARRAY, logical),
            }
        }
        Node::Uuid => (Leaf::Fixed(16), FIXED, Some(LogicalType::Uuid)),
        Node::Duration => (Leaf::Fixed(12), FIXED, None),
        Node::Date => (Leaf::Varint, Physical::INT32, Some(LogicalType::Date)),
        Node::Time { digits } => {
            let physical = if digits == 3 { Physical::INT32 } else { Physical::INT64 };
            (Leaf::Varint, physical, Some(LogicalType::time(false, unit(digits))))
        }
        Node::Timestamp { digits, utc } => {
            (Leaf::Varint, Physical::INT64, Some(LogicalType::timestamp(utc, unit(digits))))
        }
        _ => text(Leaf::Json(id)),
    }
}
