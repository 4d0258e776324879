//! An inferred schema as Avro's JSON, and back. Equal schemas have equal texts on every worker.

use serde_json::{Value, json};

use super::shape::{Fields, Shape};
use crate::avro::schema::names::KEY_PROPERTY;

/// The property that tells our schemas, which we may widen, from everybody else's. Its value is their
/// version, `true` being the first. Every later release must read that: see `golden/`.
const MARK: &str = "sluicebox.inferred";

pub(super) fn write(fields: &Fields) -> String {
    let mut schema = record(fields, "sluicebox", "Record");
    schema[MARK] = true.into();
    schema.to_string()
}

/// A nested record is named for the way to it, so its name is unique and never changes.
fn record(fields: &Fields, namespace: &str, name: &str) -> Value {
    let inside = format!("{namespace}.{name}");
    let fields = fields.list.iter().zip(fields.names(false)).map(|(field, name)| {
        let mut written =
            json!({ "name": name, "type": union(&field.shape, &inside, &name, 0), "default": null });
        if name != field.key {
            written[KEY_PROPERTY] = field.key.as_str().into();
        }
        written
    });
    json!({ "type": "record", "name": name, "namespace": namespace, "fields": Value::from_iter(fields) })
}

/// `arrays` counts those between the field and this place.
fn union(shape: &Shape, namespace: &str, field: &str, arrays: usize) -> Value {
    let scalars = [
        ("null", true),
        ("boolean", shape.boolean),
        ("long", shape.keeps_long()),
        ("double", shape.double),
        ("string", shape.string),
    ];
    let scalars = scalars.into_iter().filter(|(_, seen)| *seen).map(|(name, _)| json!(name));
    let items = shape.array.as_ref().map(|items| union(items, namespace, field, arrays + 1));
    let name = match arrays {
        0 => format!("{field}_record"),
        _ => format!("{field}_item{arrays}"),
    };
    let object = shape.object.as_ref().map(|fields| record(fields, namespace, &name));
    let values =
        shape.map.as_ref().map(|it| union(it, &format!("{namespace}.{field}_map{arrays}"), field, 0));
    let array = items.map(|items| json!({ "type": "array", "items": items }));
    let map = values.map(|values| json!({ "type": "map", "values": values }));
    scalars.chain(array).chain(object).chain(map).collect()
}

pub(super) fn parse(text: &str) -> Option<Fields> {
    let schema: Value = serde_json::from_str(text).ok()?;
    let name = schema["name"].as_str()?.rsplit('.').next()?;
    parse_record(&schema).filter(|_| schema[MARK] == true && name == "Record")
}

fn parse_record(schema: &Value) -> Option<Fields> {
    has_only(schema, &["type", "name", "namespace", "fields", MARK])?;
    let mut fields = Fields::default();
    for written in schema["fields"].as_array()? {
        has_only(written, &["name", "type", "default", KEY_PROPERTY])?;
        written.get("default")?.as_null()?;
        let name = written["name"].as_str()?;
        let field = fields.entry(written[KEY_PROPERTY].as_str().unwrap_or(name));
        (field.name, field.shape) = (Some(name.into()), parse_union(&written["type"])?);
    }
    (fields.list.len() == schema["fields"].as_array()?.len()).then_some(fields)
}

fn parse_union(schema: &Value) -> Option<Shape> {
    let mut shape = Shape::default();
    let (_, others) = schema.as_array()?.split_first().filter(|(first, _)| *first == "null")?;
    for branch in others {
        match branch.as_str().or(branch["type"].as_str().filter(|it| matches!(*it, "array" | "record")))? {
            "boolean" => shape.boolean = true,
            "long" => shape.long = true,
            "double" => shape.double = true,
            "string" => shape.string = true,
            "array" => {
                has_only(branch, &["type", "items"])?;
                shape.array = Some(Box::new(parse_union(&branch["items"])?));
            }
            "record" => shape.object = Some(parse_record(branch)?),
            _ => return None,
        }
    }
    shape.wide_long = shape.long && shape.double;
    // A datum holds the index of its branch, so another order is another schema.
    let order = ["boolean", "long", "double", "string", "array", "record"];
    let place = |branch: &Value| order.iter().position(|&name| branch == name || branch["type"] == name);
    others.iter().map(place).is_sorted_by(|before, after| before < after).then_some(shape)
}

fn has_only(object: &Value, keys: &[&str]) -> Option<()> {
    object.as_object()?.keys().all(|key| keys.contains(&key.as_str())).then_some(())
}
