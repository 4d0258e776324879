//! A file's message types, laid out for decoding.

use super::built_in::FILES;
use super::parse::{Count, Declarations, FieldType, Type, join};
use super::scalar::Scalar;
use super::tokens::Parsed;
use super::well_known::Form;
use crate::json::write;

/// Message types are named by their index in `messages`.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) messages: Vec<Message>,
    pub(super) top_level: Vec<usize>,
}

#[derive(Debug, Default)]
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
    pub(super) choice: Option<usize>,
    /// Its JSON when a message lacks it.
    pub(super) absent: Vec<u8>,
}

#[derive(Debug)]
pub(super) enum Content {
    Scalar(Scalar),
    Message(usize),
}

impl Plan {
    /// Only the types that the file `text` can reach have to be known.
    pub(super) fn new<'a>(text: &str, imports: impl Iterator<Item = &'a str>) -> Parsed<Self> {
        let mut declared = Declarations::default();
        let top_level = declared.add(text)?;
        let mut wanted = top_level.clone();
        imports.chain(FILES).try_for_each(|text| declared.add(text).map(drop))?;
        let mut messages: Vec<_> = declared.messages.iter().map(|_| None).collect();
        while let Some(index) = wanted.pop() {
            if messages[index].is_some() {
                continue;
            }
            let message = &declared.messages[index];
            let fields = message.fields.iter().map(|it| field(&declared, &message.name, it));
            let mut fields = fields.collect::<Parsed<Vec<_>>>()?;
            fields.sort_by_key(|field| field.number);
            wanted.extend(&message.nested);
            wanted.extend(fields.iter().filter_map(|field| match field.content {
                Content::Message(inner) => Some(inner),
                Content::Scalar(_) => None,
            }));
            let form = Form::of(&message.name, &fields);
            messages[index] = Some(Message { form, fields, nested: message.nested.clone() });
        }
        Ok(Self { messages: messages.into_iter().map(Option::unwrap_or_default).collect(), top_level })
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

fn field(declared: &Declarations, scope: &str, field: &FieldType) -> Parsed<Field> {
    let content = match Scalar::named(&field.type_name) {
        Some(scalar) => Content::Scalar(scalar),
        None => resolve(declared, scope, &field.type_name)?,
    };
    let absent = match (field.count, &content) {
        (Count::Map, _) => Some(b"{}".to_vec()),
        (Count::List, _) => Some(b"[]".to_vec()),
        (Count::One, Content::Scalar(scalar)) => default(field, scalar),
        (Count::One, Content::Message(_)) => None,
    };
    let (name, absent) =
        ([&quoted(&field.name)[..], b":"].concat(), absent.unwrap_or_else(|| b"null".to_vec()));
    Ok(Field { number: field.number.into(), name, content, count: field.count, choice: field.choice, absent })
}

/// Looks for `name` from the innermost scope outwards.
fn resolve(declared: &Declarations, scope: &str, name: &str) -> Parsed<Content> {
    let (scope, name) = name.strip_prefix('.').map_or((scope, name), |whole| ("", whole));
    let scopes = std::iter::successors(Some(scope), |scope| Some(scope.rsplit_once('.')?.0)).chain([""]);
    match scopes.filter_map(|scope| declared.types.get_key_value(&join(scope, name))).next() {
        Some((_, Type::Message(message))) => Ok(Content::Message(*message)),
        Some((name, _)) if name == "google.protobuf.NullValue" => {
            Ok(Content::Scalar(Scalar::Enum(vec![(0, b"null".to_vec())])))
        }
        Some((_, Type::Enum(values))) => {
            let mut values: Vec<_> = values.iter().map(|(number, name)| (*number, quoted(name))).collect();
            // Of several names for a number, the first counts.
            values.sort_by_key(|(number, _)| *number);
            values.dedup_by_key(|(number, _)| *number);
            Ok(Content::Scalar(Scalar::Enum(values)))
        }
        None => Err(format!("neither it nor its references define the type `{name}`")),
    }
}

/// None for a field that can be told to be unset, and states no default.
fn default(field: &FieldType, scalar: &Scalar) -> Option<Vec<u8>> {
    let mut json = Vec::new();
    match field.default[..] {
        [_, ..] if field.choice.is_none() => scalar.write_literal(&field.default, &mut json)?,
        _ if field.has_presence => return None,
        _ => scalar.write(scalar.zero(), &mut json).ok()?,
    }
    Some(json)
}

fn quoted(name: &str) -> Vec<u8> {
    let mut json = Vec::new();
    write::string(&mut json, name.as_bytes());
    json
}
