//! The names of fields, conditions, and the shaper that applies them to any record.

use anyhow::{Context, Result};
use bytes::Bytes;
use serde_json::Value;
use sluicebox_formats::{Field, JsonPath, ShapeOptions, Shaper};
use sluicebox_record::{BatchBuilder, ObjectId, Position, RecordBatch};

use super::json::EVERY_KIND;
use crate::Target;
use crate::outcome::{Outcome, is_json};

const RECORDS: &str = r#"{"user":{"id":"a\u00e9","secret":[1,{}]},"status":503,"time":"2026-01-01T00:00:00.5+01:00"}
{ "secret" : 1 , "status" : "200", "time" : 1767225600000, "user" : null, "s\u0065cret":2 }
[{"user":1}]
not JSON"#;

/// An input is a condition.
pub fn conditions() -> Result<Target> {
    let seeds = [
        "value.status >= 500",
        r#"not (value.user.id = "aé" or value.a != null) and value.n < -1.5e3"#,
        "value.status not in [200, '503', true] AND object ends_with '.log' || !value.a[2]",
        r"exists(value.b.c) && value.a contains 1 or value starts_with '{' and value.time matches '^\d+'",
        "value.n <> value.status or line <= 123456789012345678901234.0",
    ];
    Ok(Target::new(seeds, |input| {
        let Some(condition) = str::from_utf8(input).ok().and_then(|text| text.parse().ok()) else { return };
        shape_examples(ShapeOptions { condition: Some(condition), ..ShapeOptions::default() });
    }))
}

/// An input is the name of a field, which is put to each use.
pub fn names() -> Result<Target> {
    let seeds =
        ["value.user.id", "value", "object", "value.time?", r#"value."a.b".c"#, "value.a[0]", "data.items"];
    Ok(Target::new(seeds, |input| {
        let Ok(text) = str::from_utf8(input) else { return };
        let _ = text.parse::<JsonPath>();
        let Ok(field) = text.parse::<Field>() else { return };
        let (none, headers) = (ShapeOptions::default, vec![("name".to_owned(), field.clone())]);
        shape_examples(ShapeOptions { select: vec![field.clone()], ..none() });
        shape_examples(ShapeOptions { drop: vec![field.clone()], ..none() });
        shape_examples(ShapeOptions { timestamp: Some(field.clone()), ..none() });
        shape_examples(ShapeOptions { key: Some(field), headers, ..none() });
    }))
}

/// An input is records, one a line.
pub fn shaper() -> Result<Target> {
    let fields = |names: &[&str]| names.iter().map(|name| name.parse()).collect::<Result<Vec<Field>, _>>();
    let shaper = |options| Shaper::new(options)?.context("the options change records");
    let none = ShapeOptions::default;
    let (key, drop) = (Some("value.user.id".parse()?), fields(&["value.secret", "value.user.secret"])?);
    let modelled = shaper(ShapeOptions { key, drop, ..none() })?;
    let headers = vec![("user".to_owned(), "value.user".parse()?)];
    let others = [
        shaper(ShapeOptions { select: fields(&["value.user.id", "value.b.c", "value.status"])?, ..none() })?,
        shaper(ShapeOptions { timestamp: Some("value.time".parse()?), headers, provenance: true, ..none() })?,
        shaper(ShapeOptions { condition: Some("value.status >= 500".parse()?), ..none() })?,
    ];
    Ok(Target::new([RECORDS, EVERY_KIND], move |input| {
        let records = Vec::from_iter(input.split(|byte| *byte == b'\n'));
        others.iter().chain([&modelled]).for_each(|shaper| shape(shaper, &records));
        records.iter().for_each(|record| compare_with_a_tree(&modelled, record));
    }))
}

fn shape_examples(options: ShapeOptions) {
    if let Ok(Some(shaper)) = Shaper::new(options) {
        shape(&shaper, &Vec::from_iter(RECORDS.lines().chain([EVERY_KIND]).map(str::as_bytes)));
    }
}

/// A record's fate does not depend on its neighbours, and JSON stays JSON.
fn shape(shaper: &Shaper, records: &[&[u8]]) {
    let mut builder = BatchBuilder::default();
    for (line, record) in (1..).zip(records) {
        builder.output().extend_from_slice(record);
        builder.commit(Position { line, offset: 0 });
    }
    let Some(batch) = builder.take() else { return };
    let apply = |batch| shaper.apply(Ok(batch), &ObjectId::default());
    let singly = (0..batch.len()).flat_map(|index| apply(batch.select([index])));
    let outcome = Outcome::from_iter(singly);
    outcome.assert_same(&Outcome::from_iter(apply(batch.clone())));
    assert!(outcome.items.len() <= records.len(), "records were added");
    for shaped in outcome.records() {
        let source = records[shaped.position.line as usize - 1];
        assert!(!is_json(source) || is_json(&shaped.value), "not JSON: {shaped:?}");
    }
}

/// What the shaper does to a record's text has to match the same changes to serde_json's tree.
fn compare_with_a_tree(shaper: &Shaper, record: &[u8]) {
    let Ok(tree @ Value::Object(_)) = serde_json::from_slice(record) else { return };
    // Written anew, it has no name twice, which would leave open which one is the key.
    let record = tree.to_string();
    let mut tree: Value = serde_json::from_str(&record).unwrap();
    let outcome =
        Outcome::from_iter(shaper.apply(Ok(RecordBatch::single(record.into())), &ObjectId::default()));
    let Value::String(key) = tree["user"]["id"].clone() else { return };
    for parent in ["", "/user"] {
        tree.pointer_mut(parent).and_then(Value::as_object_mut).unwrap().remove("secret");
    }
    let [Ok(shaped)] = &outcome.items[..] else { panic!("a good record gave {outcome:?}") };
    assert_eq!(shaped.key, Some(Bytes::from(key)));
    assert_eq!(serde_json::from_slice::<Value>(&shaped.value).unwrap(), tree);
}
