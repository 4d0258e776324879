use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sluicebox_harness::SchemaRegistry;

use super::{Producer, cat, to, topic};

fn wire(id: u32, data: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], data].concat()
}

fn avro(registry: &SchemaRegistry, field: &str, kind: &str) -> u32 {
    let schema = json!({"type": "record", "name": "R", "fields": [{"name": field, "type": kind}]});
    registry.add(field, json!({"schema": schema.to_string()}))
}

fn url(registry: &SchemaRegistry) -> String {
    format!("schema_registry.url={}", registry.url())
}

#[test]
fn each_kind_of_schema_gives_json_and_the_envelope_keeps_the_bytes() {
    let (topic, registry, producer) = (topic(1), SchemaRegistry::start(), Producer::new(&[]));
    let number = avro(&registry, "n", "long");
    let item = "syntax = 'proto3'; package shop; message Item { string name = 1; }";
    registry.add("item", json!({"schemaType": "PROTOBUF", "schema": item}));
    let order = json!({
        "schemaType": "PROTOBUF",
        "schema": "syntax = 'proto3'; import 'item.proto'; message Other {} message Order { shop.Item item = 1; int64 order_id = 2; }",
        "references": [{"name": "item.proto", "subject": "item", "version": 1}],
    });
    let order = registry.add("order", order);
    let any = registry.add("any", json!({"schemaType": "JSON", "schema": "{}"}));
    let values = [
        wire(number, &[6]),
        wire(order, b"\x02\x02\x0A\x03\x0A\x01x"),
        wire(any, b"[1.50]"),
        b"plain".to_vec(),
    ];
    producer.send(&topic, 0, &values);
    producer.queue(to(&topic, 0).key(&wire(number, &[8])));
    producer.flush();
    let printed = cat(&topic, &["--set", &url(&registry)]);
    assert_eq!(
        printed.expect(0, &[]),
        [r#"{"n":3}"#, r#"{"item":{"name":"x"},"order_id":0}"#, "[1.50]", "plain"]
    );
    let printed = cat(&topic, &["--set", &url(&registry), "--envelope"]);
    let rows: Vec<Value> = printed.expect(0, &[]).iter().map(|row| row.parse().unwrap()).collect();
    let raw = |row: usize, member: &str| {
        rows[row][member].as_str().map(|text| BASE64_STANDARD.decode(text).unwrap())
    };
    assert_eq!(Vec::from_iter((0..5).filter_map(|row| raw(row, "valueRaw"))), values[..3]);
    assert_eq!((&rows[4]["key"], &rows[4]["value"]), (&json!({"n": 4}), &Value::Null));
    assert_eq!(raw(4, "keyRaw"), Some(wire(number, &[8])));
}

#[test]
fn records_that_do_not_fit_their_decoding_are_dead_letters() {
    let (topic, registry) = (topic(1), SchemaRegistry::start());
    let id = avro(&registry, "n", "long");
    let values = [wire(id, &[2]), wire(77, b"{}"), wire(id, &[0x80]), b"[]".to_vec(), wire(id, &[4])];
    Producer::new(&[]).send(&topic, 0, values);
    let decoded =
        |decode: &str| cat(&topic, &["--set", &url(&registry), "--set", &format!("source.decode={decode}")]);
    let hints = [
        "offset 1: the value names schema 77",
        "offset 2: the value cannot be",
        "offset 3: the value does not",
    ];
    assert_eq!(decoded("avro").expect(3, &hints), [r#"{"n":1}"#, r#"{"n":2}"#]);
    assert_eq!(decoded("auto").expect(3, &hints[1..2]), [r#"{"n":1}"#, "\0\0\0\0M{}", "[]", r#"{"n":2}"#]);
    assert_eq!(decoded("json").expect(3, &["offset 0: the value is not JSON"]), ["{}", "[]"]);
    assert_eq!(decoded("string").expect(3, &["offset 2: the value is not UTF-8"]).len(), 4);
    assert!(decoded("protobuf").expect(3, &["another kind"]).is_empty());
}

#[test]
fn alternating_schemas_keep_their_order_across_batches() {
    let (topic, registry, long_name) = (topic(1), SchemaRegistry::start(), "n".repeat(300));
    let ids = [avro(&registry, &long_name, "long"), avro(&registry, "b", "int")];
    let numbers = (0..10_000).map(|number: usize| (number % 2, number % 61));
    Producer::new(&[]).send(&topic, 0, numbers.clone().map(|(schema, n)| wire(ids[schema], &[2 * n as u8])));
    let expected = numbers.map(|(schema, n)| format!(r#"{{"{}":{n}}}"#, [&*long_name, "b"][schema]));
    assert!(expected.eq(cat(&topic, &["--set", &url(&registry)]).expect(0, &[])));
}

#[test]
fn a_job_ends_when_the_registry_denies_it() {
    let (topic, registry) = (topic(1), SchemaRegistry::start());
    Producer::new(&[]).send(&topic, 0, [wire(avro(&registry, "n", "long"), &[2])]);
    registry.demand("Bearer other");

    assert!(cat(&topic, &["--set", &url(&registry)]).expect(1, &["401", "check the credentials"]).is_empty());
}
