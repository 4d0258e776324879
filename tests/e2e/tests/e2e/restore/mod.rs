//! Backing topics up with `--envelope`, and restoring them.

mod exact;
mod faults;
mod foreign;
pub mod site;
mod targets;

use rdkafka::producer::Producer;
use serde_json::json;
use site::{Record, Site, Target, absent, contents, cp, now, producer, send, text, topic, url};
use sluicebox_harness::{PATIENCE, SchemaRegistry, Scratch, Topic, unique_name, wait_until};

fn random(seed: u64, count: usize) -> Vec<Record> {
    let (mut rng, start) = (fastrand::Rng::with_seed(seed), now());
    let bytes = |rng: &mut fastrand::Rng| match rng.u8(..8) {
        0 => None,
        1 => rng.choice(["", "12.50", "null", "{\"a\": 1e3}", "[\n]"]).map(Vec::from),
        _ => Some((0..rng.usize(..200)).map(|_| rng.u8(..)).collect()),
    };
    let record = |_| Record {
        partition: rng.i32(0..3),
        key: bytes(&mut rng),
        value: bytes(&mut rng),
        headers: (0..rng.u8(..4)).map(|_| (rng.char('a'..='c').to_string(), bytes(&mut rng))).collect(),
        timestamp: start - rng.i64(0..1_000_000),
    };
    (0..count).map(record).collect()
}

/// Gives the last of the topics that it restored.
fn restores_identically(source: &Topic, count: usize) -> Target {
    let (site, expected) = (Site::new(), contents(source));
    assert_eq!(expected.len(), count);
    let [.., last] = ["json", "avro", "parquet"].map(|format| {
        let target = absent();
        site.back_up(source, format, &["--format", format, "--set", "sink.flush.count=100"]);
        site.restore(format, &target.0, &[]).expect(0, &[]);
        assert!(contents(&target.0) == expected, "{format} differs");
        target
    });
    last
}

#[test]
fn a_compacted_topic_comes_back_identical_in_each_format() {
    let source = topic(4);
    source.configure("cleanup.policy", "compact");
    let mut records = random(1, 600);
    records.iter_mut().for_each(|record| _ = record.key.get_or_insert_default());
    // As an envelope it is above the topic's limit.
    records[0].value = Some((0..1_000_000 - 2000).map(|_| fastrand::u8(..)).collect());
    send(&producer(&[]), &source, &records);

    let Target(restored, _dead_letters) = restores_identically(&source, 600);

    assert_eq!(restored.setting("cleanup.policy").unwrap(), "compact");
    send(&producer(&[]), &restored, &[Record { partition: 3, ..records[1].clone() }]);
    assert_eq!(restored.count(), 601, "the empty partition is there too");
}

#[test]
fn a_transactional_topic_comes_back_without_what_was_aborted() {
    let (source, producer) = (topic(3), producer(&[("transactional.id", &unique_name("writer"))]));
    producer.init_transactions(PATIENCE).unwrap();
    for seed in 0..5 {
        producer.begin_transaction().unwrap();
        send(&producer, &source, &random(seed, 150));
        let end = if seed % 2 == 0 { Producer::commit_transaction } else { Producer::abort_transaction };
        end(&producer, PATIENCE).unwrap();
    }
    wait_until("every transaction has its markers", || source.count() == 5 * (150 + 3));

    restores_identically(&source, 450);
}

#[test]
fn interleaved_and_repeated_files_come_back_once_and_in_order() {
    let (source, target, folder) = (topic(2), absent(), Scratch::new("backup"));
    let record = |n: i32| text(n % 2, &json!({"n": n, "city": n * 7 % 31}).to_string(), now());
    send(&producer(&[]), &source, &Vec::from_iter((0..500).map(record)));
    let [all, by_city, plain] = ["", "a", "b"].map(|name| folder.path().join(name).display().to_string());
    cp(&url(&source.name), &by_city, &["--partition-by", "value.city"]).expect(0, &[]);
    cp(&url(&source.name), &plain, &["--format", "avro", "--set", "sink.flush.count=70"]).expect(0, &[]);
    cp(&all, &url(&target.0.name), &[]).expect(2, &["several backups", "/a/", "/b/"]);
    std::fs::remove_dir_all(folder.path().join("b/_sluicebox")).unwrap();

    cp(&all, &url(&target.0.name), &[]).expect(0, &["500 records delivered"]);

    assert!(contents(&target.0) == contents(&source));
}

#[test]
fn topics_and_times_are_selected() {
    let (site, [a, b], start) = (Site::new(), [topic(1), topic(2)], now() - 10_000);
    let records = [text(0, "early", start), text(0, "late", start + 2), text(0, "on time", start + 1)];
    for source in [&a, &b] {
        send(&producer(&[]), source, &records);
        site.back_up(source, "p", &[]);
    }
    let (target, until) = (absent(), jiff::Timestamp::from_millisecond(start + 1).unwrap().to_string());

    site.restore("p", &target.0, &[]).expect(2, &["several topics", &a.name, &b.name, "--topic"]);
    site.restore("p", &target.0, &["--topic", "typo"]).expect(2, &["no topic `typo`", &a.name]);
    assert!(!target.0.exists());
    site.restore("p", &target.0, &["--topic", &b.name, "--until", &until]).expect(0, &[]);
    assert_eq!(contents(&target.0), [records[0].clone(), records[2].clone()]);

    let own_names = [a, b].map(Target::from);
    cp(&site.url("p"), &url(""), &[]).expect(0, &["6 records delivered"]);
    for Target(topic, _) in &own_names {
        assert_eq!(contents(topic), [records.clone(), records.clone()].concat());
    }
}

#[test]
fn schemas_are_registered_again_and_their_ids_mapped() {
    let (site, source, target) = (Site::new(), topic(1), absent());
    let [old, new] = [(); 2].map(|()| SchemaRegistry::start());
    let money = json!({"type": "record", "name": "Money", "fields": [{"name": "cents", "type": "int"}]});
    let order = json!({"type": "record", "name": "Order", "fields": [{"name": "total", "type": "Money"}]});
    old.add("money", json!({"schema": money.to_string()}));
    let references = json!([{"name": "Money", "subject": "money", "version": 1}]);
    let ids = [
        old.add(&format!("{}-key", source.name), json!({"schema": "\"string\""})),
        old.add(
            &format!("{}-value", source.name),
            json!({"schema": order.to_string(), "references": references}),
        ),
    ];
    for other in ["int", "long", "float"] {
        new.add("money", json!({"schema": json!(other).to_string()}));
    }
    let wire = |id: u32, datum: &[u8]| Some([&[0], &id.to_be_bytes()[..], datum].concat());
    let record = Record { key: wire(ids[0], b"\x02k"), value: wire(ids[1], b"\x54"), ..text(0, "", now()) };
    send(&producer(&[]), &source, &[record.clone(), Record { value: None, ..record }]);
    let [from, into] = [&old, &new].map(|registry| format!("schema_registry.url={}", registry.url()));
    site.back_up(&source, "p", &["--set", &from]);
    let file = site.0.keys().into_iter().find(|key| key.ends_with(".json")).unwrap();
    assert!(String::from_utf8_lossy(&site.0.get(&file)).contains(r#""value":{"total":{"cents":42}}"#));
    drop(old);

    site.restore("p", &target.0, &["--set", &into]).expect(0, &[]);

    let restored = Vec::from_iter(contents(&target.0).into_iter().map(|record| (record.key, record.value)));
    assert_eq!(restored, [(wire(4, b"\x02k"), wire(6, b"\x54")), (wire(4, b"\x02k"), None)]);
    assert_eq!(new.versions(&format!("{}-value", target.0.name)), [order.to_string()]);
    let references = json!([{"name": "Money", "subject": "money", "version": 4}]);
    assert_eq!(new.add("same", json!({"schema": order.to_string(), "references": references})), 6);
}
