//! Finding many fields of a record in one pass over it.

use sluicebox_record::{Label, ObjectId, RecordBatch};

use super::Fault;
use super::field::{Field, Source};
use super::value::Value;
use crate::json::compact_object::{self, Member};
use crate::json::cursor::{Cursor, Kind, SyntaxError};
use crate::json::path::Segment;
use crate::json::write;

/// A record, and all that is known about it.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) batch: &'a RecordBatch,
    pub(crate) index: usize,
    pub(super) object: Option<&'a ObjectId>,
}

impl<'a> Record<'a> {
    /// The records of `batch`, which comes from `object` unless it was consumed.
    pub(crate) fn all(batch: &'a RecordBatch, object: Option<&'a ObjectId>) -> impl Iterator<Item = Self> {
        batch.records().enumerate().map(move |(index, bytes)| Self { bytes, batch, index, object })
    }

    #[inline]
    pub(crate) fn is_tombstone(self) -> bool {
        self.bytes.is_empty() && self.label().is_some_and(Label::is_tombstone)
    }

    #[inline]
    pub(crate) fn label(self) -> Option<Label<'a>> {
        self.batch.labels().map(|labels| labels.get(self.index))
    }

    /// The value of the last header of this name, if there is one.
    #[inline]
    fn header(self, wanted: &str) -> Option<Option<&'a [u8]>> {
        Some(self.label()?.headers().filter(|(name, _)| *name == wanted.as_bytes()).last()?.1)
    }

    /// A local file is in no bucket.
    pub(super) fn bucket(self) -> Option<&'a str> {
        Some(&*self.object?.bucket).filter(|bucket| !bucket.is_empty())
    }
}

/// The fields that are wanted. Each has a slot, numbered in the order of [`add`](Self::add).
#[derive(Debug, Default)]
pub(crate) struct Lookup {
    fields: Vec<Field>,
    in_value: Node,
    in_key: Node,
    nodes: usize,
}

/// A place in JSON that is wanted, or is on the way to one.
#[derive(Debug, Default)]
struct Node {
    id: usize,
    slots: Vec<usize>,
    children: Vec<(Segment, Node)>,
}

impl Lookup {
    pub(crate) fn add(&mut self, field: Field) -> usize {
        let slot = self.fields.len();
        let (mut node, path) = match &field.source {
            Source::Value(path) => (&mut self.in_value, &path[..]),
            Source::Key(path) => (&mut self.in_key, &path[..]),
            _ => (&mut self.in_value, &[][..]),
        };
        for segment in path {
            let at = node.children.iter().position(|(known, _)| known == segment).unwrap_or_else(|| {
                node.children.push((segment.clone(), Node { id: self.nodes, ..Node::default() }));
                self.nodes += 1;
                node.children.len() - 1
            });
            node = &mut node.children[at].1;
        }
        node.slots.extend((!path.is_empty()).then_some(slot));
        self.fields.push(field);
        slot
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(crate) fn row(&self) -> Row<'_> {
        let (slots, seen) = (vec![Slot::Absent; self.fields.len()], vec![false; self.nodes]);
        Row { lookup: self, slots, seen, written: Vec::new(), scratch: Vec::new() }
    }
}

#[derive(Clone, Copy)]
enum Slot<'a> {
    Absent,
    InPlace(Value<'a>),
    /// From here to there in [`Row::written`].
    Written(Kind, usize, usize),
    /// It is a fault only if the field is asked for, so that `where` can first leave the record out.
    NotJson(SyntaxError),
}

/// The wanted fields of one record after another.
pub(crate) struct Row<'a> {
    lookup: &'a Lookup,
    slots: Vec<Slot<'a>>,
    /// For each node. Of members with one name, the first counts.
    seen: Vec<bool>,
    /// Values that are not in the record as they are needed.
    written: Vec<u8>,
    scratch: Vec<u8>,
}

impl<'a> Row<'a> {
    pub(crate) fn field(&self, slot: usize) -> &'a Field {
        &self.lookup.fields[slot]
    }

    #[inline]
    pub(crate) fn get(&self, slot: usize) -> Result<Option<Value<'_>>, Fault> {
        match self.slots[slot] {
            Slot::Absent => Ok(None),
            Slot::InPlace(value) => Ok(Some(value)),
            Slot::Written(kind, start, end) => Ok(Some(Value { kind, text: &self.written[start..end] })),
            Slot::NotJson(error) => Err(Fault::not_json(&format!("`{}`", self.field(slot)), error)),
        }
    }

    /// Reads the value only as far as its last wanted field.
    pub(super) fn read(&mut self, record: Record<'a>) {
        self.read_to(record, false);
    }

    /// With `to_end`, it checks the syntax of the whole value on the way, and tells whether that is JSON.
    pub(crate) fn read_to(&mut self, record: Record<'a>, to_end: bool) -> bool {
        let lookup = self.lookup;
        self.written.clear();
        self.seen.fill(false);
        for (slot, field) in lookup.fields.iter().enumerate() {
            self.slots[slot] = self.outside_json(&field.source, record).unwrap_or(Slot::Absent);
        }
        if !lookup.in_key.children.is_empty()
            && let Some(key) = record.label().and_then(Label::key)
        {
            self.search(&lookup.in_key, key, false, false);
        }
        let looks_inside = !lookup.in_value.children.is_empty() && !record.is_tombstone();
        if looks_inside && to_end && self.search_compact(&lookup.in_value, record.bytes) {
            return true;
        }
        let is_valid = record.batch.is_valid_json();
        looks_inside && self.search(&lookup.in_value, record.bytes, is_valid, to_end) && to_end
    }

    #[inline]
    fn outside_json(&mut self, source: &Source, record: Record<'a>) -> Option<Slot<'a>> {
        let text = match source {
            Source::Value(path) | Source::Key(path) if !path.is_empty() => return None,
            Source::Value(_) if record.is_tombstone() => return None,
            Source::Value(_) => Some(record.bytes),
            Source::Key(_) => record.label()?.key(),
            Source::Header(name, steps) => match record.header(name) {
                Some(value) => value,
                None => return self.inside_header(steps, record),
            },
            Source::Timestamp => return Some(self.number(record.label()?.timestamp()?)),
            Source::Topic => Some(record.batch.partition()?.topic.as_bytes()),
            Source::Partition => return Some(self.number(record.batch.partition()?.partition)),
            Source::Offset => return Some(self.number(record.batch.position(record.index).offset)),
            Source::Object => Some(record.object?.key.as_bytes()),
            Source::Bucket => Some(record.bucket()?.as_bytes()),
            Source::Member => Some(record.batch.member()?.as_bytes()),
            Source::Line => return Some(self.number(record.batch.position(record.index).line)),
        };
        Some(Slot::InPlace(text.map_or(Value::NULL, |text| Value { kind: Kind::String, text })))
    }

    fn inside_header(&mut self, steps: &[String], record: Record<'a>) -> Option<Slot<'a>> {
        let (name, steps) = steps.split_first().filter(|(_, steps)| !steps.is_empty())?;
        let mut cursor = Cursor::new(record.header(name)??);
        for step in steps {
            cursor.enter_object().ok()?;
            while !cursor.next_key().ok()??.is(step.as_bytes()) {
                cursor.skip().ok()?;
            }
        }
        self.take(cursor.peek().ok()?, &mut cursor).ok()
    }

    fn number(&mut self, number: impl itoa::Integer) -> Slot<'a> {
        let start = self.written.len();
        write::integer(&mut self.written, number);
        Slot::Written(Kind::Number, start, self.written.len())
    }

    fn search(&mut self, root: &Node, json: &'a [u8], is_valid: bool, to_end: bool) -> bool {
        let mut cursor = Cursor::new(json).trusting(is_valid);
        let checked = self.visit(root, &mut cursor, !to_end).and_then(|stopped| match json.trim_ascii() {
            _ if !stopped => cursor.end(),
            // The rest is not read, but a record that was cut short is common and cheap to notice.
            [b'{', .., b'}'] | [b'[', .., b']'] => Ok(()),
            _ => {
                cursor = Cursor::new(json);
                cursor.skip().and_then(|_| cursor.end())
            }
        });
        checked.inspect_err(|&error| self.spoil(root, error)).is_ok()
    }

    /// A quicker [`search`](Self::search) to the end, which has to follow if this gives up.
    #[inline(never)]
    fn search_compact(&mut self, root: &Node, json: &'a [u8]) -> bool {
        let checked = compact_object::check(json, |Member { name, rest, text }| {
            let is_named = |step: &Segment| matches!(step, Segment::Name(it) if it.as_bytes() == name);
            let Some((_, child)) = root.children.iter().find(|(step, _)| is_named(step)) else { return };
            match (std::mem::replace(&mut self.seen[child.id], true), text) {
                (true, _) => {}
                (false, Some(text)) => {
                    let found = Slot::InPlace(Value { kind: Kind::String, text });
                    child.slots.iter().for_each(|&slot| self.slots[slot] = found);
                }
                (false, None) => _ = self.visit(child, &mut Cursor::new(rest), true),
            }
        });
        if checked.is_none() {
            self.seen.fill(false);
        }
        checked.is_some()
    }

    fn spoil(&mut self, node: &Node, error: SyntaxError) {
        node.slots.iter().for_each(|&slot| self.slots[slot] = Slot::NotJson(error));
        node.children.iter().for_each(|(_, child)| self.spoil(child, error));
    }

    /// Takes the next value. If nothing after it is wanted, `last`, it may stop inside, and then says so.
    fn visit(&mut self, node: &Node, cursor: &mut Cursor<'a>, last: bool) -> Result<bool, SyntaxError> {
        let (kind, start) = (cursor.peek()?, *cursor);
        if !node.slots.is_empty() {
            let found = self.take(kind, cursor)?;
            node.slots.iter().for_each(|&slot| self.slots[slot] = found);
            if node.children.is_empty() {
                return Ok(false);
            }
            *cursor = start;
        }
        match kind {
            Kind::Object => cursor.enter_object()?,
            Kind::Array => cursor.enter_array()?,
            _ => return cursor.skip().map(|_| false),
        }
        let (mut left, mut index) = (node.children.len(), 0);
        loop {
            let mut children = node.children.iter();
            let child = if kind == Kind::Object {
                let Some(key) = cursor.next_key()? else { return Ok(false) };
                children.find(|(step, _)| matches!(step, Segment::Name(name) if key.is(name.as_bytes())))
            } else if cursor.next_item()? {
                index += 1;
                children.find(|(step, _)| *step == Segment::Index(index - 1))
            } else {
                return Ok(false);
            };
            let Some((_, child)) = child.filter(|(_, child)| !self.seen[child.id]) else {
                cursor.skip()?;
                continue;
            };
            (self.seen[child.id], left) = (true, left - 1);
            self.visit(child, cursor, last && left == 0)?;
            if left == 0 {
                return if last { Ok(true) } else { cursor.leave(kind == Kind::Object).map(|()| false) };
            }
        }
    }

    #[inline]
    fn take(&mut self, kind: Kind, cursor: &mut Cursor<'a>) -> Result<Slot<'a>, SyntaxError> {
        if kind != Kind::String {
            return Ok(Slot::InPlace(Value { kind, text: cursor.skip()? }));
        }
        let string = cursor.string()?;
        let text = string.unescaped(&mut self.scratch);
        // Every escape is longer than what it stands for.
        if text.len() == string.raw().len() {
            return Ok(Slot::InPlace(Value { kind, text: string.raw() }));
        }
        self.written.extend_from_slice(text);
        Ok(Slot::Written(kind, self.written.len() - text.len(), self.written.len()))
    }
}
