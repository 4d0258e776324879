//! An Avro schema with the types that it refers to written into it, as a file's header needs it.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::MAX_NESTING;

#[derive(Default)]
struct Types {
    /// By their full names.
    definitions: HashMap<String, Value>,
    written: HashSet<String>,
}

pub(super) fn standalone(text: &str, referenced: &[String]) -> Option<String> {
    let mut types = Types::default();
    for text in referenced {
        types.collect(&mut serde_json::from_str(text).ok()?, "");
    }
    let mut schema = serde_json::from_str(text).ok()?;
    types.fill(&mut schema, "", 0)?;
    Some(schema.to_string())
}

impl Types {
    fn collect(&mut self, schema: &mut Value, namespace: &str) {
        let name = defined_name(schema, namespace);
        let inner = name.as_deref().map_or(namespace, namespace_of);
        parts(schema).into_iter().for_each(|part| self.collect(part, inner));
        if let Some(name) = name {
            schema["namespace"] = namespace_of(&name).into();
            self.definitions.insert(name, schema.clone());
        }
    }

    /// Defines each type where it is first used, and only there.
    fn fill(&mut self, schema: &mut Value, namespace: &str, depth: usize) -> Option<()> {
        if depth > MAX_NESTING {
            return None;
        }
        let used =
            schema.as_str().map(|name| full_name(name, namespace)).filter(|it| !self.written.contains(it));
        if let Some(definition) = used.and_then(|name| self.definitions.get(&name)) {
            *schema = definition.clone();
        }
        let name = defined_name(schema, namespace);
        if let Some(name) = name.clone().filter(|name| !self.written.insert(name.clone())) {
            *schema = name.into();
        }
        let inner = name.as_deref().map_or(namespace, namespace_of);
        parts(schema).into_iter().try_for_each(|part| self.fill(part, inner, depth + 1))
    }
}

/// The schemas directly inside `schema`.
fn parts(schema: &mut Value) -> Vec<&mut Value> {
    match schema {
        Value::Array(branches) => branches.iter_mut().collect(),
        Value::Object(members) => {
            let inside = members.iter_mut().flat_map(|(name, member)| match (name.as_str(), member) {
                ("fields", Value::Array(fields)) => {
                    fields.iter_mut().filter_map(|it| it.get_mut("type")).collect()
                }
                ("type" | "items" | "values", member) => vec![member],
                _ => Vec::new(),
            });
            inside.collect()
        }
        _ => Vec::new(),
    }
}

fn defined_name(schema: &Value, namespace: &str) -> Option<String> {
    let is_named = matches!(schema["type"].as_str()?, "record" | "error" | "enum" | "fixed");
    let name = schema["name"].as_str().filter(|_| is_named)?;
    Some(full_name(name, schema["namespace"].as_str().unwrap_or(namespace)))
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() { name.to_owned() } else { format!("{namespace}.{name}") }
}

fn namespace_of(full_name: &str) -> &str {
    full_name.rsplit_once('.').map_or("", |(namespace, _)| namespace)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AvroSchema;

    #[test]
    fn each_type_is_defined_once_wherever_it_is_first_used() {
        let item = r#"{"type": "record", "name": "shop.Item", "fields": [
            {"name": "size", "type": {"type": "enum", "name": "Size", "symbols": ["S", "L"]}}]}"#;
        let order = r#"{"type": "record", "name": "Order", "namespace": "sales", "fields": [
            {"name": "size", "type": "shop.Size"},
            {"name": "items", "type": {"type": "array", "items": "shop.Item"}},
            {"name": "gift", "type": ["null", "shop.Item"]}]}"#;
        let schema = AvroSchema::parse(&standalone(order, &[item.into()]).unwrap(), &[]).unwrap();
        let mut json = Vec::new();
        schema.decode(&mut &[2, 2, 0, 0, 2, 2][..], &mut json, 100).unwrap();
        assert_eq!(json, br#"{"size":"L","items":[{"size":"S"}],"gift":{"size":"L"}}"#);
    }
}
