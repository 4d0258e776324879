//! A schema as a flat list of nodes, with all that can be worked out ahead of the records.

use std::collections::HashMap;

use serde_json::Value;

/// A node's place in its plan.
pub(crate) type Id = usize;

/// The longest unscaled value of a decimal: some 1,200 digits. Printing one takes quadratic time.
pub(crate) const LONGEST_DECIMAL: usize = 512;
/// The parts of a duration, as its JSON object names them.
pub(crate) const DURATION_PARTS: [&str; 3] = ["months", "days", "milliseconds"];

#[derive(Debug)]
pub(crate) struct Plan {
    pub(crate) nodes: Vec<Node>,
    pub(crate) root: Id,
}

#[derive(Debug)]
pub(crate) enum Node {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    String,
    /// `fixed` is the size, unless a length comes first.
    Binary {
        fixed: Option<usize>,
    },
    Decimal {
        fixed: Option<usize>,
        precision: usize,
        scale: usize,
    },
    BigDecimal,
    /// In 16 bytes. One in a string is a string.
    Uuid,
    Duration,
    Date,
    /// `digits` are the places to the second.
    Time {
        digits: u32,
    },
    Timestamp {
        digits: u32,
        utc: bool,
    },
    Enum(Box<Enum>),
    Array(Id),
    Map(Id),
    Record(Box<Record>),
    Union(Box<Union>),
}

#[derive(Debug)]
pub(crate) struct Enum {
    /// Each symbol as a JSON string.
    pub(crate) quoted: Vec<Vec<u8>>,
    pub(crate) indexes: HashMap<Vec<u8>, usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Record {
    pub(crate) fields: Vec<Field>,
    pub(crate) by_key: HashMap<Vec<u8>, usize>,
    /// By name or alias.
    pub(crate) by_name: HashMap<Vec<u8>, usize>,
    /// The types of the fields that take any bytes.
    pub(crate) solid: Vec<Id>,
    /// How many values it stands for, if it takes no bytes at all.
    pub(crate) hollow: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    /// Its name in JSON, which need not be legal in Avro.
    pub(crate) key: String,
    /// The JSON before its value: a comma unless it is the first, and the key.
    pub(crate) prefix: Vec<u8>,
    pub(crate) node: Id,
    pub(crate) default: Option<Value>,
    /// What is written when a record lacks it.
    pub(crate) absent: Option<Vec<u8>>,
}

#[derive(Debug)]
pub(crate) struct Union {
    pub(crate) branches: Vec<Id>,
    /// The branches' indexes and types, in the order in which a JSON value tries them.
    pub(crate) preferred: Vec<(i64, Id)>,
    /// The index of a string, and of a long, if only null is tried before it.
    pub(crate) of_strings: Option<i64>,
    pub(crate) of_integers: Option<i64>,
}

impl Plan {
    /// How many values `node` stands for, if it takes no bytes. Input sets no bound on those.
    pub(crate) fn hollow(&self, node: Id) -> Option<usize> {
        match &self.nodes[node] {
            Node::Null | Node::Binary { fixed: Some(0) } => Some(1),
            Node::Record(record) => record.hollow,
            _ => None,
        }
    }
}

impl Node {
    /// What it takes, in a message.
    pub(crate) fn description(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "a boolean",
            Self::Int => "an int",
            Self::Long => "a long",
            Self::Float => "a float",
            Self::Double => "a double",
            Self::String => "a string",
            Self::Binary { fixed: None } => "bytes in base64",
            Self::Binary { .. } => "base64 of the size of its fixed type",
            Self::Decimal { .. } => "a decimal within its precision and scale",
            Self::BigDecimal => "a decimal",
            Self::Uuid => "a UUID",
            Self::Duration => "a duration",
            Self::Date => "a date",
            Self::Time { .. } => "a time of day in its unit",
            Self::Timestamp { utc: true, .. } => "a timestamp in its unit",
            Self::Timestamp { .. } => "a timestamp in its unit, with no zone",
            Self::Enum(_) => "a symbol of its enum",
            Self::Array(_) => "an array",
            Self::Map(_) | Self::Record(_) => "an object",
            Self::Union(_) => "a union",
        }
    }
}
