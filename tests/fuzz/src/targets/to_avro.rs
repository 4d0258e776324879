//! JSON records as Avro, by a given schema and by an inferred one.

use anyhow::Result;
use sluicebox_formats::{AvroSchema, InferredSchema};

use super::json::EVERY_KIND;
use crate::Target;
use crate::outcome::is_json;
use crate::seeds::avro::{TYPES, schema};

const LONGEST_JSON: usize = 4 << 20;

/// An input is a byte that chooses the schema, and a record.
pub fn given() -> Result<Target> {
    let schemas = TYPES.iter().map(|(kind, ..)| AvroSchema::parse(&schema(kind), &[]));
    let schemas = schemas.collect::<Result<Vec<_>, _>>()?;
    let records = TYPES.iter().map(|(.., json)| format!(r#"{{"value":{json},"id":"1"}}"#));
    let seeds = (0u8..).zip(records).map(|(choice, record)| [&[choice], record.as_bytes()].concat());
    Ok(Target::new(seeds, move |input| {
        let Some((&choice, record)) = input.split_first() else { return };
        let schema = &schemas[usize::from(choice) % schemas.len()];
        if let Some(json) = there_and_back(schema, record) {
            assert_eq!(there_and_back(schema, json.as_bytes()), Some(json), "a second trip changed it");
        }
    }))
}

/// An input is records, one a line. The schema that grows from them has to hold them all.
pub fn inferred() -> Result<Target> {
    let seed = format!("{EVERY_KIND}\n{{\"a\":\"text\",\"b\":{{\"c\":[{{\"first name\":1}}]}},\"n\":1.5}}");
    Ok(Target::new([seed], |input| {
        let mut inferred = InferredSchema::default();
        let widens = |record: &&[u8]| InferredSchema::of(record).and_then(|own| inferred.widen(&own)).is_ok();
        let records = Vec::from_iter(input.split(|byte| *byte == b'\n').filter(widens));
        assert_eq!(InferredSchema::parse(&inferred.text()).as_ref(), Some(&inferred));
        let Ok(schema) = inferred.compile() else { return };
        for record in records {
            there_and_back(&schema, record);
        }
    }))
}

/// The record after encoding and decoding, unless it does not fit the schema.
fn there_and_back(schema: &AvroSchema, record: &[u8]) -> Option<String> {
    let (mut datum, mut json) = (Vec::new(), Vec::new());
    if schema.encoder().encode(record, &mut datum).is_err() {
        assert!(datum.is_empty(), "half a datum was left");
        return None;
    }
    assert!(is_json(record), "what is not JSON was encoded");
    let mut rest = &datum[..];
    schema.decode(&mut rest, &mut json, LONGEST_JSON).expect("decode what was encoded");
    assert!(rest.is_empty() && is_json(&json), "the datum is damaged");
    String::from_utf8(json).ok()
}
