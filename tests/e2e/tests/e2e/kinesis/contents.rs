//! What a stream's records hold, and what is made of them.

use md5::{Digest, Md5};
use serde_json::{Value, json};
use sluicebox_harness::logs::gzip;

use super::{Site, key_of, shard};
use crate::support::noise;

fn delimited(field: u8, bytes: &[u8]) -> Vec<u8> {
    let (mut encoded, mut length) = (vec![field << 3 | 2], bytes.len());
    while length >= 0x80 {
        encoded.push(length as u8 | 0x80);
        length >>= 7;
    }
    [&encoded, &[length as u8][..], bytes].concat()
}

/// As the Kinesis Producer Library packs up to 128 keys and data.
fn aggregate(records: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut message = Vec::from_iter(records.iter().flat_map(|(key, _)| delimited(1, key.as_bytes())));
    for (index, (_, data)) in (0..).zip(records) {
        message.extend(delimited(3, &[vec![8, index], delimited(3, data)].concat()));
    }
    [&[0xf3, 0x89, 0x9a, 0xc2], &message[..], &Md5::digest(&message)[..]].concat()
}

#[test]
fn data_passes_as_it_is_with_its_key_and_time_and_only_sound_aggregates_are_unpacked() {
    let site = Site::new(1);
    let sound = aggregate(&[("k".into(), b"first".into()), ("k".into(), b"second".into())]);
    let mut damaged = sound.clone();
    *damaged.last_mut().unwrap() ^= 1;
    let whole = [b"two\nlines".to_vec(), Vec::new(), gzip(b"packed"), damaged];
    let before = jiff::Timestamp::now().as_millisecond();
    site.stream.put(whole.iter().map(|data| ("k", data.clone())).chain([("ignored", sound)]));
    let after = jiff::Timestamp::now().as_millisecond();
    let large = site.stream.put([("k", noise(1 << 20)), ("k", "last".into())]).remove(0);

    let mut worker = site.start(&site.file());
    site.wait_for_records(&mut worker, 7);
    let counters = worker.stop();

    let unpacked = ["first", "second", "last"].map(Vec::from);
    assert_eq!(site.topic.values(), [&whole[..], &unpacked[..]].concat());
    let mut labels = Vec::new();
    site.topic.read(|record| {
        use rdkafka::Message;
        labels.push((record.key() == Some(b"k"), record.timestamp().to_millis().unwrap()));
    });
    assert!(
        labels[..6].iter().all(|(has_key, time)| *has_key && (before..=after).contains(time)),
        "{labels:?}"
    );
    assert_eq!(
        (counters.records_read, counters.records_delivered, counters.records_dead_lettered),
        (8, 7, 1)
    );
    let [letter] = &site.letters()[..] else { panic!("one letter") };
    assert_eq!(letter.cause, "record-too-large");
    assert_eq!(letter.key(), format!("kinesis://{}/{}/{large}", site.stream.name, shard(0)));
}

#[test]
fn a_stop_inside_an_aggregate_and_inside_one_of_its_records_repeats_nothing() {
    const LINES: usize = 6000;
    let site = Site::new(1);
    let lines = |part: usize| (0..LINES).map(move |line| part + line * super::KEYS);
    let part =
        |part| (key_of(part), gzip(String::from_iter(lines(part).map(|it| format!("{it}\n"))).as_bytes()));
    site.stream.put([("k", aggregate(&Vec::from_iter((0..super::KEYS).map(part))))]);
    // Little may be unacknowledged, and acknowledgements are slow, so that the record takes several commits.
    let slow = site.file_with(1, "'linger.ms' = '500'").top("memory = '64MiB'").source("format = 'lines'");
    let mut worker = site.start(&slow);
    site.wait_for_records(&mut worker, 1);
    let first = worker.stop().records_delivered;

    let mut worker = site.start(&site.file().source("format = 'lines'"));
    site.wait_for_records(&mut worker, LINES * super::KEYS);
    assert_eq!(first + worker.stop().records_delivered, (LINES * super::KEYS) as u64);
    site.expect_numbers(0..LINES * super::KEYS);
}

#[test]
fn a_cloudwatch_subscription_is_split_into_events_that_are_filtered_and_shaped() {
    let site = Site::new(1);
    let message = |kind: &str, events: Value| {
        let message = json!({
            "messageType": kind, "owner": "123456789012", "logGroup": "app", "logStream": "web-1",
            "subscriptionFilters": ["all"], "logEvents": events,
        });
        ("k", gzip(message.to_string().as_bytes()))
    };
    let time = jiff::Timestamp::now().as_millisecond() - 60_000;
    let event = |text: &str| json!({"id": "secret", "timestamp": time, "message": text});
    let (_, mut cut) = message("DATA_MESSAGE", json!([event("lost")]));
    cut.truncate(30);
    let numbers = site.stream.put([
        message("CONTROL_MESSAGE", json!([event("health check")])),
        ("k", cut),
        message(
            "DATA_MESSAGE",
            json!([event("one"), event("noise"), {"id": "secret", "message": "timeless"}, event("two")]),
        ),
    ]);
    let file = (site.file().source("format = 'cloudwatch-logs'"))
        .pipeline("where = 'value.message != \"noise\"'\ndrop = 'value.id'")
        .sink("key = 'value.logStream'\ntimestamp = 'value.timestamp'\nheaders = { was = 'key' }\nprovenance = true");

    let mut worker = site.start(&file);
    site.wait_for_records(&mut worker, 2);
    worker.stop();

    let records = site.topic.records();
    assert_eq!(records.len(), 2);
    let headers = [
        ("sluicebox.stream", &*site.stream.name),
        ("sluicebox.shard", &shard(0)),
        ("sluicebox.sequence-number", &numbers[2]),
        ("was", "k"),
    ]
    .map(|(name, value)| (name.to_owned(), Some(value.to_owned())));
    for (record, text) in records.iter().zip(["one", "two"]) {
        let value: Value = serde_json::from_str(record.value.as_ref().unwrap()).unwrap();
        assert_eq!(
            (&value["message"], &value["logGroup"], value.get("id")),
            (&json!(text), &json!("app"), None)
        );
        assert_eq!((record.key.as_deref(), record.timestamp), (Some("web-1"), Some(time)));
        assert_eq!(record.headers, headers);
    }
    let mut letters = site.letters();
    letters.sort_by_key(|letter| letter.cause.clone());
    let found = letters.iter().map(|it| (&*it.cause, it.key().rsplit('/').next().unwrap()));
    assert_eq!(Vec::from_iter(found), [("bad-field", &*numbers[2]), ("corrupt", &*numbers[1])]);
    let bytes = String::from_utf8(letters[0].bytes().unwrap()).unwrap();
    assert!(bytes.contains("timeless") && !bytes.contains("secret"), "{bytes}");
}

#[test]
fn changes_in_a_stream_make_an_upsert_topic() {
    let site = Site::new(1);
    let change = |operation: &str| ("orders", json!({"id": 7, "op": operation}).to_string());
    site.stream.put([change("insert"), change("delete")]);
    let mut worker =
        site.start(&site.file().sink("mode = 'upsert'\nprimary_key = 'value.id'\noperation = 'value.op'"));
    site.wait_for_records(&mut worker, 2);

    let [inserted, deleted] = &site.topic.records()[..] else { panic!("two records") };
    assert_eq!((&inserted.value, &deleted.value), (&Some(change("insert").1), &None));
    assert!(inserted.key == deleted.key && inserted.key.as_ref().unwrap().contains('7'), "{inserted:?}");
}
