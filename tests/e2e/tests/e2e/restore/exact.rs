//! Records that a backup could easily change or leave out.

use serde_json::{Value, json};
use sluicebox_harness::{SchemaRegistry, Services, Worker};

use super::site::{Record, Site, absent, contents, now, producer, send, text, topic, url};
use crate::support::Outcome;

fn wire(id: u32, datum: &[u8]) -> Record {
    Record { value: Some([&[0], &id.to_be_bytes()[..], datum].concat()), ..text(0, "", now()) }
}

fn option(registry: &SchemaRegistry) -> String {
    format!("schema_registry.url={}", registry.url())
}

fn envelopes(topic: &str, flags: &[&str]) -> Vec<Value> {
    let mut command = Worker::command(&Services::from_env().aws);
    let printed = Outcome::of(command.args(["cat", &url(topic), "--envelope"]).args(flags));
    printed.expect(0, &[]).iter().map(|row| row.parse().unwrap()).collect()
}

#[test]
fn a_value_that_does_not_fit_the_schema_that_it_names_is_kept() {
    let (site, source, target, registry) = (Site::new(), topic(1), absent(), SchemaRegistry::start());
    let schema = json!({"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}]});
    let id = registry.add("r", json!({"schema": schema.to_string()}));
    let records = [wire(id, &[2]), wire(id, &[0x80]), wire(id, &[4])];
    send(&producer(&[]), &source, &records);
    let flags = ["--set", &option(&registry)];

    site.back_up(&source, "p", &flags);
    site.restore("p", &target.0, &[]).expect(0, &[]);

    assert_eq!(contents(&target.0), records);
    let values = Vec::from_iter(envelopes(&source.name, &flags).into_iter().map(|row| row["value"].clone()));
    assert_eq!(values, [json!({"n": 1}), json!("AAAAAAGA"), json!({"n": 2})]);
}

#[test]
fn a_zero_byte_does_not_end_the_name_of_a_header() {
    let (site, source, target) = (Site::new(), topic(1), absent());
    let headers = vec![("a\0b".into(), Some("x".into())), ("a\0c".into(), None)];
    send(&producer(&[]), &source, &[Record { headers, ..text(0, "v", now()) }]);

    site.back_up(&source, "p", &[]);
    site.restore("p", &target.0, &[]).expect(0, &[]);

    // The tests' own client would cut the names.
    let expected = json!([
        {"name": "YQBi", "nameIsArray": true, "value": "x"},
        {"name": "YQBj", "nameIsArray": true, "value": null},
    ]);
    assert_eq!(envelopes(&target.0.name, &[])[0]["headerList"], expected);
}

#[test]
fn records_of_a_schema_with_a_lost_reference_are_kept_and_never_given_another_schema() {
    let (site, source, target) = (Site::new(), topic(1), absent());
    let [old, new] = [(); 2].map(|()| SchemaRegistry::start());
    let references = json!([{"name": "Money", "subject": "money", "version": 1}]);
    let records = [wire(old.add("order", json!({"schema": "\"Money\"", "references": references})), &[2])];
    send(&producer(&[]), &source, &records);

    site.back_up(&source, "p", &["--set", &option(&old)]);

    site.restore("p", &target.0, &["--set", &option(&new)]).expect(2, &["schema 1", "lacks a schema"]);
    site.restore("p", &target.0, &[]).expect(0, &[]);
    assert_eq!(contents(&target.0), records);
}
