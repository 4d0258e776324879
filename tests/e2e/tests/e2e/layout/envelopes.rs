//! Backups under other names, and with values of their own type.

use apache_avro::types::Value;
use serde_json::json;
use sluicebox_harness::SchemaRegistry;

use super::{Lake, Record, TIME, run, tombstone, value};
use crate::restore::site::{Site, Target, contents, now, producer, send, text, topic, url};

fn target(partitions: i32) -> Target {
    let target = topic(partitions);
    target.configure("retention.ms", "-1");
    target.into()
}

/// Whether the first row of the Avro file under `prefix` has a record for its value.
fn has_typed_value(site: &Site, prefix: &str) -> bool {
    let key =
        site.0.keys().into_iter().find(|key| key.starts_with(prefix) && key.ends_with(".avro")).unwrap();
    let row = apache_avro::Reader::new(&site.0.get(&key)[..]).unwrap().next().unwrap().unwrap();
    let Value::Record(fields) = row else { return false };
    fields.iter().any(|(name, it)| {
        name == "value" && matches!(it, Value::Union(_, it) if matches!(**it, Value::Record(_)))
    })
}

#[test]
fn a_backup_is_restored_in_order_whatever_its_template() {
    let (source, site, time) = (topic(2), Site::new(), now());
    let records =
        Vec::from_iter((0..24).map(|n| text(n / 12, &format!(r#"{{"n":{n},"m":{}}}"#, n % 3), time)));
    send(&producer(&[]), &source, &records);
    let templates = [
        "{folders}{topic}({partition}_{last:012})",
        "{topic}/{partition}/{folders}{first:020}-{last:020}",
        "{topic}/{folders}x/{partition}/{first}",
    ];
    for (prefix, template) in ["a", "b", "c"].into_iter().zip(templates) {
        let template = format!("sink.file_name={template}");
        let settings = [&template, "sink.partition_by=value.m", "sink.hive=false", "sink.flush.count=3"];
        site.back_up(&source, prefix, &Vec::from_iter(settings.into_iter().flat_map(|it| ["--set", it])));
        let target = Target::from(topic(2));
        site.restore(prefix, &target.0, &["--topic", &source.name]).expect(0, &[]);
        assert_eq!(contents(&target.0), records, "{template}");
    }
}

#[test]
fn typed_json_values_come_back_byte_for_byte() {
    let headers = vec![("x-id".into(), Some("1".into()))];
    let records = [Record { headers, ..value(r#"{"n": 1}"#) }, value(r#"{"m":1.50}"#), tombstone()];
    let lake = Lake::of(&records);
    for format in ["avro", "parquet"] {
        let settings =
            ["source.decode=json", "sink.envelope=true", "sink.envelope_typed=true", "sink.compression=none"];
        lake.write_to(format, &[&settings[..], &[&format!("sink.format={format}")]].concat()).expect(0, &[]);
        let target = target(1);
        lake.site.restore(format, &target.0, &[]).expect(0, &[]);
        assert_eq!(contents(&target.0), records, "{format}");
    }
    assert!(has_typed_value(&lake.site, "avro"));
}

#[test]
fn typed_avro_values_come_back_raw_or_encoded_anew() {
    let registry = SchemaRegistry::start();
    let schema = json!({"type": "record", "name": "shop.Sale", "fields": [{"name": "n", "type": "int"}]});
    let id = registry.add("sales-value", json!({ "schema": schema.to_string() }));
    let sale = |n| Record {
        value: Some([&[0][..], &id.to_be_bytes(), &[n]].concat()),
        timestamp: TIME,
        ..Record::default()
    };
    let records = [sale(2), tombstone(), sale(4)];
    let (lake, at) = (Lake::of(&records), format!("schema_registry.url={}", registry.url()));
    let settings =
        ["sink.format=avro", "sink.envelope=true", "sink.envelope_typed=true", "sink.compression=none"];
    lake.write_to("lake", &[&settings[..], &[&at, "source.decode=avro"]].concat()).expect(0, &[]);
    assert!(has_typed_value(&lake.site, "lake"));

    let raw = target(1);
    lake.site.restore("lake", &raw.0, &[]).expect(0, &[]);
    assert_eq!(contents(&raw.0), records);

    let (encoded, subject) = (target(1), "sink.subject=again");
    let cp = ["cp", &lake.site.url("lake"), &url(&encoded.0.name), "--envelope"];
    run(&cp, &[&at, subject, "sink.encode=avro"]).expect(0, &[]);
    let datums = contents(&encoded.0).into_iter().map(|record| record.value.map(|value| value[5..].to_vec()));
    assert_eq!(Vec::from_iter(datums), [Some(vec![2]), None, Some(vec![4])]);
    assert!(registry.versions("again")[0].contains("Sale"));
}
