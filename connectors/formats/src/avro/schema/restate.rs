//! Rewriting the schema of a file: with legal names, less the fields that are cut, within limits.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::InvalidSchema;
use super::cut::Cut;
use super::names::{KEY_PROPERTY, Taken, legal};

const PRIMITIVES: [&str; 8] = ["null", "boolean", "int", "long", "float", "double", "bytes", "string"];
const LONGEST_NAME: usize = 1024;
const DEEPEST: usize = 64;
/// apache-avro keeps a copy of each type for every record around it, so depth counts as size.
const HEAVIEST: usize = 150_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    /// With docs, defaults, aliases and properties, for a registry.
    All,
    /// Only what decides a datum's bytes and its JSON, so that nothing else can be found invalid.
    Bare,
}

type Object = Map<String, Value>;
type Restated = Result<Value, InvalidSchema>;

/// The new schema, and whether it differs in a name or a field.
pub(super) fn restate(schema: &Value, cut: &Cut, detail: Detail) -> Result<(Value, bool), InvalidSchema> {
    let (definitions, stated, names) = Default::default();
    let changed = *cut != Cut::Whole;
    let mut restater = Restater { detail, definitions, stated, names, changed, depth: 0, weight: 0 };
    restater.collect(schema, "")?;
    Ok((restater.any(schema, "", cut)?, restater.changed))
}

struct Restater<'a> {
    detail: Detail,
    /// By full name. A type may be defined in a field that is cut, and used in one that is not.
    definitions: HashMap<String, &'a Object>,
    /// The new full names. A type that is cut in two ways becomes two types.
    stated: HashMap<(*const Object, Cut<'a>), String>,
    names: Taken,
    changed: bool,
    depth: usize,
    weight: usize,
}

impl<'a> Restater<'a> {
    fn collect(&mut self, schema: &'a Value, namespace: &str) -> Result<(), InvalidSchema> {
        let object = match schema {
            Value::Array(types) => return types.iter().try_for_each(|it| self.collect(it, namespace)),
            Value::Object(object) => object,
            _ => return Ok(()),
        };
        let name = is_named(object).then(|| defined_name(object, namespace)).transpose()?;
        let namespace = name.as_deref().map_or(namespace, |name| split(name).0);
        let mut inside = ["type", "items", "values", "fields"].into_iter().filter_map(|key| object.get(key));
        if let Some(name) = &name {
            self.definitions.entry(name.clone()).or_insert(object);
        }
        inside.try_for_each(|it| self.collect(it, namespace))
    }

    fn any(&mut self, schema: &'a Value, namespace: &str, cut: &Cut<'a>) -> Restated {
        (self.depth, self.weight) = (self.depth + 1, self.weight + self.depth + 1);
        if self.depth > DEEPEST || self.weight > HEAVIEST {
            return Err(InvalidSchema::new("it is too large or too deeply nested"));
        }
        let restated = match schema {
            Value::String(name) if PRIMITIVES.contains(&name.as_str()) => schema.clone(),
            Value::String(name) => self.reference(name, namespace, cut)?,
            Value::Array(types) => {
                types.iter().map(|it| self.any(it, namespace, cut)).collect::<Restated>()?
            }
            Value::Object(object) if is_named(object) => {
                self.named(object, &defined_name(object, namespace)?, cut)?
            }
            Value::Object(object) => self.unnamed(object, namespace, cut)?,
            _ => return Err(InvalidSchema::new("a type is missing")),
        };
        self.depth -= 1;
        Ok(restated)
    }

    fn reference(&mut self, name: &str, namespace: &str, cut: &Cut<'a>) -> Restated {
        let found =
            [&full_name(name, namespace), name].into_iter().find_map(|it| self.definitions.get_key_value(it));
        let (name, &definition) = found.ok_or_else(|| InvalidSchema::new("it uses a type that it lacks"))?;
        self.named(definition, &name.clone(), cut)
    }

    fn unnamed(&mut self, object: &'a Object, namespace: &str, cut: &Cut<'a>) -> Restated {
        let kind = object.get("type").unwrap_or(&Value::Null);
        let mut restated = self.copy(object);
        let (inside, cut) = match kind.as_str() {
            Some("array") => ("items", cut.clone()),
            Some("map") => ("values", cut.values()),
            Some(name) if PRIMITIVES.contains(&name) => return Ok(restated.into()),
            _ => return self.any(kind, namespace, cut),
        };
        let items = self.any(object.get(inside).unwrap_or(&Value::Null), namespace, &cut)?;
        restated.insert(inside.into(), items);
        Ok(restated.into())
    }

    fn named(&mut self, object: &'a Object, old_name: &str, cut: &Cut<'a>) -> Restated {
        let fields = object.get("fields").and_then(Value::as_array);
        let key = (std::ptr::from_ref(object), if fields.is_some() { cut.clone() } else { Cut::Whole });
        if let Some(name) = self.stated.get(&key) {
            return Ok(name.as_str().into());
        }
        let name = match self.detail {
            Detail::Bare => format!("t{}", self.stated.len()),
            Detail::All => self.names.claim(legal_type_name(old_name)),
        };
        self.changed |= name != old_name;
        self.stated.insert(key, name.clone());
        let mut restated = self.copy(object);
        let (namespace, short) = split(&name);
        restated.extend([("name".into(), short.into()), ("namespace".into(), namespace.into())]);
        if let Some(fields) = fields {
            restated.insert("type".into(), "record".into());
            restated.insert("fields".into(), self.fields(fields, split(old_name).0, cut)?);
        }
        Ok(restated.into())
    }

    fn fields(&mut self, fields: &'a [Value], namespace: &str, cut: &Cut<'a>) -> Restated {
        let keys: Option<Vec<_>> = fields.iter().map(|field| field["name"].as_str()).collect();
        let keys = keys.ok_or_else(|| InvalidSchema::new("a field has no name"))?;
        let mut restated = Vec::new();
        for ((field, key), name) in fields.iter().zip(&keys).zip(Taken::default().claim_all(&keys, legal)) {
            let (Some(object), Some(inside)) = (field.as_object(), cut.field(key)) else { continue };
            let (mut copy, mut kind) = (self.copy(object), self.any(&field["type"], namespace, &inside)?);
            if inside != Cut::Whole && copy.get("default") != Some(&Value::Null) {
                copy.remove("default");
            }
            if *cut == Cut::Loose || (inside.selects_inside() && !is_container(&kind)) {
                kind = nullable(kind);
                copy.insert("default".into(), Value::Null);
            }
            if name != *key {
                self.changed = true;
                copy.insert(KEY_PROPERTY.into(), (*key).into());
            }
            copy.extend([("name".into(), name.into()), ("type".into(), kind)]);
            restated.push(Value::Object(copy));
        }
        Ok(restated.into())
    }

    /// What is kept of an object, the types inside it aside.
    fn copy(&mut self, object: &Object) -> Object {
        let kept = object.iter().filter(|(key, value)| match (key.as_str(), value) {
            ("type", kind) => kind.is_string(),
            ("items" | "values" | "fields", _) => false,
            _ if self.detail == Detail::All => true,
            ("logicalType", Value::String(name)) => name.len() < 64,
            ("size" | "precision" | "scale", Value::Number(_)) | ("symbols", _) => true,
            _ => false,
        });
        let copy: Object = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
        self.weight += self.depth * copy.get("symbols").map_or(0, |symbols| symbols.to_string().len() / 32);
        self.weight +=
            self.depth * object.get("name").and_then(Value::as_str).map_or(0, |name| name.len() / 64);
        copy
    }
}

fn is_named(object: &Object) -> bool {
    matches!(object.get("type").and_then(Value::as_str), Some("record" | "error" | "enum" | "fixed"))
}

fn defined_name(object: &Object, enclosing: &str) -> Result<String, InvalidSchema> {
    let text = |key| object.get(key).and_then(Value::as_str);
    let name = full_name(text("name").unwrap_or_default(), text("namespace").unwrap_or(enclosing));
    if name.len() > LONGEST_NAME {
        return Err(InvalidSchema::new(format_args!("a type's name is longer than {LONGEST_NAME} bytes")));
    }
    Ok(name)
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        return name.trim_start_matches('.').to_owned();
    }
    format!("{namespace}.{name}")
}

fn split(full_name: &str) -> (&str, &str) {
    full_name.rsplit_once('.').unwrap_or(("", full_name))
}

fn legal_type_name(full_name: &str) -> String {
    let name = full_name.split('.').map(legal).collect::<Vec<_>>().join(".");
    let keywords = ["record", "enum", "fixed", "array", "map"];
    let reserved = PRIMITIVES.contains(&split(&name).1) || keywords.contains(&name.as_str());
    if reserved { name + "_" } else { name }
}

fn is_container(kind: &Value) -> bool {
    matches!(kind["type"].as_str(), Some("record" | "array" | "map"))
}

fn nullable(kind: Value) -> Value {
    let types = match kind {
        Value::Array(types) => types,
        single => vec![single],
    };
    let others = types.into_iter().filter(|it| it != "null" && it["type"] != "null");
    std::iter::once(json!("null")).chain(others).collect()
}
