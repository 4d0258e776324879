//! What a sink writes, its source reads.

use apache_avro::types::Value as Avro;
use serde_json::{Value, json};
use sluicebox_harness::SchemaRegistry;

use super::*;

const ENVELOPE: &str = "STOREAS AVRO PROPERTIES('store.envelope'=true";

#[test]
fn a_backup_in_avro_envelopes_is_restored_in_order() {
    let start = now();
    let payment = |n: i64| Record {
        partition: (n / 60) as i32,
        key: (n % 7 != 0).then(|| n.to_be_bytes().into()),
        value: (n % 5 != 0).then(|| vec![0xff; n as usize]),
        headers: vec![("region".into(), Some(format!("r{n}").into()))],
        timestamp: start + n,
    };
    let payments = Vec::from_iter((0..120).map(payment));
    let (bucket, from, to) = (bucket(), topic_of(2, &payments), target(2));

    let sink = Connector::sink(&bucket, &from, &format!("{ENVELOPE}, 'flush.count'=4)"));
    let files = sink.converting(BYTES).write(&bucket, 30);

    let file = &files[&format!("lake/{}/1/000000000003_{}_{}.avro", from.name, start + 60, start + 63)];
    let Avro::Record(row) = apache_avro::Reader::new(&file[..]).unwrap().next().unwrap().unwrap() else {
        panic!()
    };
    assert!(
        ["key", "value", "headers", "metadata"].iter().all(|name| row.iter().any(|(field, _)| field == name))
    );
    let source = Connector::source(&bucket, &to.0, &format!("{ENVELOPE})"));
    assert_eq!(source.converting(BYTES).read(&to.0, 120), payments);
}

#[test]
fn values_from_a_registry_are_records_in_the_file_and_avro_again_in_the_topic() {
    let (registry, time) = (SchemaRegistry::start(), now());
    let schema = json!({"type": "record", "name": "Payment", "fields": [{"name": "cents", "type": "long"}]});
    let id = registry.add("payments-value", json!({"schema": schema.to_string()}));
    let payment = |cents: Option<u8>| Record {
        key: Some("k".into()),
        value: cents.map(|cents| [&[0], &id.to_be_bytes()[..], &[cents * 2]].concat()),
        timestamp: time,
        ..Record::default()
    };
    let (bucket, from, to) = (bucket(), topic_of(1, &[Some(5), Some(6), None].map(payment)), target(1));
    registry.add(&format!("{}-value", to.0.name), json!({"schema": schema.to_string()}));
    let avro = format!(
        "key.converter={STRING}\nvalue.converter=io.confluent.connect.avro.AvroConverter\n\
         value.converter.schema.registry.url={}",
        registry.url()
    );

    let sink = Connector::sink(&bucket, &from, &format!("{ENVELOPE}, 'flush.count'=1)"));
    let files = sink.with(&avro).write(&bucket, 3);

    let row = apache_avro::Reader::new(&files.values().next().unwrap()[..]).unwrap().next().unwrap().unwrap();
    assert_eq!(Value::try_from(row).unwrap()["value"], json!({"cents": 5}));
    // As Lenses writes it: without the bytes that the topic had.
    let field = |name, kind: &Value| json!({"name": name, "type": kind});
    let envelope = json!({"type": "record", "name": "ConnectDefault", "fields": [field("value", &schema)]});
    let envelope = apache_avro::Schema::parse(envelope).unwrap();
    let mut writer = apache_avro::Writer::new(&envelope, Vec::new()).unwrap();
    let value = Avro::Record(vec![("cents".into(), Avro::Long(7))]);
    writer.append_value(Avro::Record(vec![("value".into(), value)])).unwrap();
    bucket.put(&format!("lake/{}/0/000000000003.avro", from.name), writer.into_inner().unwrap());

    let restored = Connector::source(&bucket, &to.0, &format!("{ENVELOPE})")).with(&avro).read(&to.0, 4);
    assert_eq!(restored[..3], [Some(5), Some(6), None].map(payment));
    assert_eq!(restored[3].value.as_ref().unwrap()[5..], [14]);
}

#[test]
fn images_are_an_object_each_and_come_back_byte_for_byte() {
    let image = |magic: &[u8], size| {
        let mut rng = fastrand::Rng::with_seed(size);
        let bytes = magic.iter().copied().chain((0..size).map(|_| rng.u8(..))).collect();
        Record { value: Some(bytes), timestamp: now(), ..Record::default() }
    };
    // The third is an SVGZ, which starts as gzip does.
    let mut images =
        vec![image(b"\x89PNG\r\n\x1a\n", 300_000), image(b"\xff\xd8\xff", 9), image(b"\x1f\x8b\x08", 99)];
    images.push(Record { timestamp: now(), ..Record::default() });
    let (bucket, from, to) = (bucket(), topic_of(1, &images), target(1));

    let files = Connector::sink(&bucket, &from, "STOREAS BYTES WITH_FLUSH_COUNT=1")
        .converting(BYTES)
        .write(&bucket, 4);

    let object = |(offset, image): (usize, &Record)| {
        (format!("lake/{}/0/{offset:012}.bytes", from.name), image.value.clone().unwrap_or_default())
    };
    assert!(files == images.iter().enumerate().map(object).collect(), "{:?}", files.keys());
    let restored = Connector::source(&bucket, &to.0, "STOREAS `BYTES`").converting(BYTES).read(&to.0, 3);
    assert!(restored.iter().map(|it| &it.value).eq(images[..3].iter().map(|it| &it.value)));
}
