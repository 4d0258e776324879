//! JSON records as datums. It undoes the spellings of `json::write`, and loses nothing: what a
//! schema cannot hold exactly is a [`Mismatch`].

pub(super) mod mismatch;
pub(super) mod number;
mod record;
mod scalar;
mod time;

use std::collections::HashSet;
use std::ops::Range;

pub use mismatch::Mismatch;
use scalar::{Fit, Scalar};

use super::AvroSchema;
use super::binary::{patch_long, put_bytes, put_long};
use super::plan::{DURATION_PARTS, Id, Node, Plan, Union};
use super::schema::Origin;
use crate::json::cursor::{Cursor, Kind};

/// Defaults can make a datum far longer than its record, and unions can make it slow to find. Both
/// are held to this multiple of the record's length, beyond a start.
const GROWTH: usize = 64;
const START: usize = 64 << 10;

type Encoded = Result<(), Mismatch>;

/// Writes JSON records in Avro's binary encoding.
///
/// A string is converted where the schema wants a number, a boolean or a time, and an empty one is
/// null where it may be and the schema wants no string. An absent field takes its default, or null.
pub struct AvroEncoder<'a> {
    plan: &'a Plan,
    /// How a value that fits no type as it stands is tried again.
    second_try: Fit,
    origin: Origin,
    /// Where the fields of the open records lie in the output, if they came out of order.
    slots: Vec<Option<Range<usize>>>,
    scratch: Vec<u8>,
    /// How long the output may get, and how many bytes may still be read over again.
    end: usize,
    retries: usize,
}

impl<'a> AvroEncoder<'a> {
    pub(super) fn new(schema: &'a AvroSchema) -> Self {
        let second_try = match schema.origin {
            Origin::Given => Fit::Converted,
            Origin::File { text_from: 0 } => Fit::Spelled,
            Origin::Inferred | Origin::File { .. } => Fit::Digits,
        };
        Self {
            plan: &schema.plan,
            second_try,
            origin: schema.origin,
            slots: Vec::new(),
            scratch: Vec::new(),
            end: 0,
            retries: 0,
        }
    }

    /// Appends the datum of `record`, or nothing.
    pub fn encode(&mut self, record: &[u8], output: &mut Vec<u8>) -> Result<(), Mismatch> {
        mismatch::utf8(record)?;
        self.encode_text(record, output)
    }

    /// Like [`encode`](Self::encode), for a record that is known to be UTF-8.
    pub(crate) fn encode_text(&mut self, record: &[u8], output: &mut Vec<u8>) -> Encoded {
        let (start, mut cursor) = (output.len(), Cursor::new(record));
        self.retries = START + GROWTH * record.len();
        self.end = start + self.retries;
        self.slots.clear();
        let encoded = self.value(self.plan.root, &mut cursor, output).and_then(|()| Ok(cursor.end()?));
        encoded.inspect_err(|_| output.truncate(start))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn value(&mut self, node: Id, cursor: &mut Cursor, output: &mut Vec<u8>) -> Encoded {
        let (plan, kind) = (self.plan, cursor.peek()?);
        let node = &plan.nodes[node];
        let scalar = match kind {
            Kind::String => Scalar::Text(cursor.string()?.unescaped(&mut self.scratch)),
            Kind::Number => Scalar::Number(cursor.number()?),
            Kind::Boolean => Scalar::Boolean(cursor.boolean()?),
            Kind::Null => cursor.null().map(|()| Scalar::Null)?,
            Kind::Object | Kind::Array => return self.container(node, kind, cursor, output),
        };
        let written = scalar.write_usual(node, output);
        written
            .or_else(|| scalar.write(plan, node, Fit::Exact, output))
            .or_else(|| scalar.write(plan, node, self.second_try, output))
            .ok_or_else(|| mismatch(plan, node, kind))
    }

    fn container(
        &mut self,
        node: &'a Node,
        kind: Kind,
        cursor: &mut Cursor,
        output: &mut Vec<u8>,
    ) -> Encoded {
        match node {
            Node::Union(union) if union.branches.iter().any(|&it| takes(&self.plan.nodes[it], kind)) => {
                self.branch(union, kind, cursor, output)
            }
            _ if matches!(self.origin, Origin::File { text_from } if cursor.depth() >= text_from)
                && !takes(node, kind) =>
            {
                let written = Scalar::Text(cursor.skip()?).write(self.plan, node, Fit::Exact, output);
                written.ok_or_else(|| mismatch(self.plan, node, kind))
            }
            _ if !takes(node, kind) => Err(mismatch(self.plan, node, kind)),
            Node::Record(record) => self.record(record, cursor, output),
            Node::Array(node) | Node::Map(node) => self.items(*node, kind == Kind::Object, cursor, output),
            _ => duration(cursor, output),
        }
    }

    /// Takes the first branch that fits. Of those that do not, the one that got furthest says why.
    fn branch(&mut self, union: &Union, kind: Kind, cursor: &mut Cursor, output: &mut Vec<u8>) -> Encoded {
        let (plan, bookmark, start, slots) = (self.plan, *cursor, output.len(), self.slots.len());
        let mut closest: Option<Mismatch> = None;
        for &(index, node) in union.preferred.iter().filter(|(_, node)| takes(&plan.nodes[*node], kind)) {
            if closest.is_some() {
                let wasted = 1 + cursor.offset() - bookmark.offset();
                self.retries = self.retries.saturating_sub(wasted);
                if self.retries == 0 {
                    break;
                }
                *cursor = bookmark;
                output.truncate(start);
                self.slots.truncate(slots);
            }
            put_long(output, index);
            let Err(mismatch) = self.container(&plan.nodes[node], kind, cursor, output) else {
                return Ok(());
            };
            closest = closest.filter(|closest| closest.depth() >= mismatch.depth()).or(Some(mismatch));
        }
        Err(closest.unwrap_or_else(|| Mismatch::of_type(kind, "any type of its union")))
    }

    fn items(&mut self, node: Id, keyed: bool, cursor: &mut Cursor, output: &mut Vec<u8>) -> Encoded {
        let (start, mut count) = (output.len(), 0);
        output.push(0);
        if keyed {
            cursor.enter_object()?;
            // Some engines refuse a whole file for one map with a key twice.
            let mut keys = matches!(self.origin, Origin::File { .. }).then(HashSet::new);
            while let Some(key) = cursor.next_key()? {
                let key = key.unescaped(&mut self.scratch);
                if keys.as_mut().is_some_and(|keys| !keys.insert(key.to_vec())) {
                    cursor.skip()?;
                    continue;
                }
                put_bytes(output, key);
                self.value(node, cursor, output).map_err(|mismatch| mismatch.inside("*"))?;
                count += 1;
            }
        } else {
            cursor.enter_array()?;
            while cursor.next_item()? {
                self.value(node, cursor, output).map_err(|mismatch| mismatch.inside(&count.to_string()))?;
                count += 1;
            }
        }
        if count > 0 {
            patch_long(output, start, count);
            output.push(0);
        }
        Ok(())
    }
}

fn takes(node: &Node, kind: Kind) -> bool {
    matches!(
        (node, kind),
        (Node::Record(_) | Node::Map(_) | Node::Duration, Kind::Object) | (Node::Array(_), Kind::Array)
    )
}

#[cold]
fn mismatch(plan: &Plan, node: &Node, found: Kind) -> Mismatch {
    let Node::Union(union) = node else { return Mismatch::of_type(found, node.description()) };
    let wanted = Vec::from_iter(union.branches.iter().take(8).map(|&it| plan.nodes[it].description()));
    Mismatch::of_type(found, &wanted.join(" or "))
}

fn duration(cursor: &mut Cursor, output: &mut Vec<u8>) -> Encoded {
    let wrong = || Mismatch::new("is no duration, which has whole `months`, `days` and `milliseconds`");
    let mut parts = [None; 3];
    cursor.enter_object()?;
    while let Some(key) = cursor.next_key()? {
        let at = DURATION_PARTS.iter().position(|name| key.is(name.as_bytes())).ok_or_else(wrong)?;
        let count = number::integer(cursor.skip()?).and_then(|count| u32::try_from(count).ok());
        if parts[at].replace(count.ok_or_else(wrong)?).is_some() {
            return Err(wrong());
        }
    }
    parts
        .into_iter()
        .try_for_each(|part| part.map(|part| output.extend(part.to_le_bytes())).ok_or_else(wrong))
}
