//! The types of options' values: how each is read, and how the JSON Schema describes it.

mod syntax;

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
pub(crate) use syntax::{
    AccountId, Brokers, Delimiter, Interval, Place, Prefix, Property, QueueUrl, RoleArn, Size, TopicName,
};
use toml::Spanned;

/// A value, and its place in the file.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub(crate) struct At<T> {
    spanned: Spanned<T>,
}

impl<T> At<T> {
    pub(crate) fn span(&self) -> Range<usize> {
        self.spanned.span()
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.spanned.get_ref()
    }
}

/// A string that `T` parses.
#[derive(Clone)]
pub(crate) struct Parsed<T>(pub(crate) T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

/// A list of strings, of which one may stand alone.
#[derive(Clone)]
pub(crate) struct List<T>(pub(crate) Vec<T>);

impl<T: Clone> List<Parsed<T>> {
    pub(crate) fn values(&self) -> Vec<T> {
        self.0.iter().map(|item| item.0.clone()).collect()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
            type Value = Vec<T>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a list of strings")
            }

            fn visit_str<E: de::Error>(self, one: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::new(one))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, many: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(many))
            }
        }

        deserializer.deserialize_any(OneOrMany(PhantomData)).map(Self)
    }
}

macro_rules! schemas {
    ($($(<$parameter:ident $(: $bound:ident)?>)? for $type:ty => $schema:expr;)*) => {$(
        impl$(<$parameter $(: $bound)?>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                ($schema)(generator)
            }
        }
    )*};
}

schemas! {
    <T: JsonSchema> for At<T> => T::json_schema;
    <T> for Parsed<T> => String::json_schema;
    <T> for List<T> => |_| json_schema!({"type": ["array", "string"], "items": {"type": "string"}});
    for Size => |_| json_schema!({"type": ["string", "integer"], "format": "size"});
    for Interval => |_| json_schema!({"type": "string", "format": "interval"});
    for Property => |_| json_schema!({"type": ["string", "number", "boolean"]});
    for Brokers => List::<String>::json_schema;
    for TopicName => String::json_schema;
    for QueueUrl => String::json_schema;
    for RoleArn => String::json_schema;
    for AccountId => String::json_schema;
}
