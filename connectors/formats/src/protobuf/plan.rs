//! A file's message types, laid out for decoding.

use std::collections::HashMap;

use prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, Value};

use super::scalar::Scalar;
use super::well_known::Form;
use super::wire::Raw;
use crate::json::write;

/// Message types are named by their index in `messages`.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) messages: Vec<Message>,
    pub(super) top_level: Vec<usize>,
}

#[derive(Debug)]
pub(super) struct Message {
    /// In the order of their numbers.
    pub(super) fields: Vec<Field>,
    pub(super) nested: Vec<usize>,
    pub(super) form: Form,
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) number: u64,
    /// Its name and a colon, as JSON.
    pub(super) name: Vec<u8>,
    pub(super) content: Content,
    pub(super) count: Count,
    /// The `oneof` that it shares with other fields.
    pub(super) choice: Option<i32>,
    /// Its JSON when a message lacks it.
    pub(super) absent: Vec<u8>,
}

#[derive(Debug)]
pub(super) enum Content {
    Scalar(Scalar),
    Message(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Count {
    One,
    List,
    Map,
}

/// The types met so far.
#[derive(Default)]
struct Types {
    indexes: HashMap<String, usize>,
    descriptors: Vec<MessageDescriptor>,
}

impl Plan {
    pub(super) fn new(file: &FileDescriptor) -> Self {
        let (mut types, mut messages) = (Types::default(), Vec::new());
        let top_level = file.messages().map(|message| types.index(message)).collect();
        while let Some(message) = types.descriptors.get(messages.len()).cloned() {
            let mut fields: Vec<_> = message.fields().map(|field| types.field(&field)).collect();
            fields.sort_by_key(|field| field.number);
            // A registry's indexes count only the types that are written out.
            let nested = message.child_messages().filter(|nested| !nested.is_map_entry());
            let nested = nested.map(|nested| types.index(nested)).collect();
            messages.push(Message { form: Form::of(message.full_name(), &fields), fields, nested });
        }
        Self { messages, top_level }
    }
}

impl Message {
    #[inline]
    pub(super) fn find(&self, number: u64) -> Option<usize> {
        let usual = (number as usize).wrapping_sub(1);
        if self.fields.get(usual).is_some_and(|field| field.number == number) {
            return Some(usual);
        }
        self.fields.binary_search_by_key(&number, |field| field.number).ok()
    }
}

impl Types {
    fn index(&mut self, message: MessageDescriptor) -> usize {
        *self.indexes.entry(message.full_name().to_owned()).or_insert_with(|| {
            self.descriptors.push(message);
            self.descriptors.len() - 1
        })
    }

    fn field(&mut self, field: &FieldDescriptor) -> Field {
        let content = self.content(field.kind());
        let (count, absent) = match &content {
            _ if field.is_map() => (Count::Map, b"{}".to_vec()),
            _ if field.is_list() => (Count::List, b"[]".to_vec()),
            Content::Scalar(scalar) => (Count::One, default(field, scalar).unwrap_or_else(|| b"null".to_vec())),
            Content::Message(_) => (Count::One, b"null".to_vec()),
        };
        let is_shared = field.containing_oneof().is_some_and(|choice| choice.fields().len() > 1);
        let choice = field.field_descriptor_proto().oneof_index.filter(|_| is_shared);
        let name = [&quoted(field.name())[..], b":"].concat();
        Field { number: field.number().into(), name, content, count, choice, absent }
    }

    fn content(&mut self, kind: Kind) -> Content {
        Content::Scalar(match kind {
            Kind::Message(message) => return Content::Message(self.index(message)),
            Kind::Enum(values) => enumeration(&values),
            Kind::Double => Scalar::Double,
            Kind::Float => Scalar::Float,
            Kind::Int32 => Scalar::Int32,
            Kind::Int64 => Scalar::Int64,
            Kind::Uint32 => Scalar::Uint32,
            Kind::Uint64 => Scalar::Uint64,
            Kind::Sint32 => Scalar::Sint32,
            Kind::Sint64 => Scalar::Sint64,
            Kind::Fixed32 => Scalar::Fixed32,
            Kind::Fixed64 => Scalar::Fixed64,
            Kind::Sfixed32 => Scalar::Sfixed32,
            Kind::Sfixed64 => Scalar::Sfixed64,
            Kind::Bool => Scalar::Bool,
            Kind::String => Scalar::String,
            Kind::Bytes => Scalar::Bytes,
        })
    }
}

fn enumeration(descriptor: &EnumDescriptor) -> Scalar {
    if descriptor.full_name() == "google.protobuf.NullValue" {
        return Scalar::Enum(vec![(0, b"null".to_vec())]);
    }
    let values = descriptor.enum_descriptor_proto().value.iter();
    let mut values: Vec<_> = values.map(|value| (value.number(), quoted(value.name()))).collect();
    // Of several names for a number, the first counts.
    values.sort_by_key(|(number, _)| *number);
    values.dedup_by_key(|(number, _)| *number);
    Scalar::Enum(values)
}

/// None for a field that can be told to be unset, and states no default.
fn default(field: &FieldDescriptor, scalar: &Scalar) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    if field.field_descriptor_proto().default_value.is_none() || field.containing_oneof().is_some() {
        let is_zero = !field.supports_presence() || field.parent_message().is_map_entry();
        return (is_zero && scalar.write(scalar.zero(), &mut json).is_ok()).then_some(json);
    }
    match Value::default_value_for_field(field) {
        Value::Bool(value) => scalar.write(Raw::Varint(value.into()), &mut json).ok()?,
        Value::EnumNumber(number) => scalar.write(Raw::Varint(number as u64), &mut json).ok()?,
        Value::I32(number) => write::integer(&mut json, number),
        Value::I64(number) => write::integer(&mut json, number),
        Value::U32(number) => write::integer(&mut json, number),
        Value::U64(number) => write::integer(&mut json, number),
        Value::F32(number) => write::float(&mut json, number),
        Value::F64(number) => write::float(&mut json, number),
        Value::String(text) => write::string(&mut json, text.as_bytes()),
        Value::Bytes(bytes) => write::binary(&mut json, &bytes),
        Value::Message(_) | Value::List(_) | Value::Map(_) => return None,
    }
    Some(json)
}

fn quoted(name: &str) -> Vec<u8> {
    let mut json = Vec::new();
    write::string(&mut json, name.as_bytes());
    json
}
