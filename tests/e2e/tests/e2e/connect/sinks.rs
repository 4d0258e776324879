//! A sink's keys and contents, and exactly once by the wall clock.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use rdkafka::consumer::{BaseConsumer, Consumer};
use serde_json::{Value, json};
use sluicebox_harness::proxy::{Fault, HttpProxy, Rule};

use super::*;
use crate::support::Outcome;

#[test]
fn folders_come_from_the_key_the_value_and_a_header() {
    let sale = |year: u32, value: &str, region: &str| Record {
        key: Some(json!({"year": year}).to_string().into()),
        headers: vec![("region".into(), Some(region.into()))],
        ..text(0, value, now())
    };
    let [books, toys, none] = [r#"{"product_category":"books"}"#, r#"{"product_category":"toys/old"}"#, "{}"];
    let topic = topic_of(1, &[sale(2023, books, "eu"), sale(2023, toys, "us"), sale(2024, none, "eu")]);

    for (include, folders) in [
        (
            true,
            [
                "year=2023/product_category=books/region=eu",
                "year=2023/product_category=toys/old/region=us",
                "year=2024/product_category=[missing]/region=eu",
            ],
        ),
        (false, ["2023/books/eu", "2023/toys/old/us", "2024/[missing]/eu"]),
    ] {
        let bucket = bucket();
        let clauses = format!(
            "PARTITIONBY _key.year, _value.product_category, _headers.region \
             PROPERTIES(‘partition.include.keys’={include}, 'flush.count'=1,)"
        );
        let files = as_text(Connector::sink(&bucket, &topic, &clauses).write(&bucket, 3));

        let file = |n: usize| {
            (
                format!("lake/{}/{}(0_{n:012}).json", folders[n], topic.name),
                format!("{}\n", [books, toys, none][n]),
            )
        };
        assert_eq!(files, [0, 1, 2].map(file));
    }
}

#[test]
fn each_statement_has_its_own_format_and_names() {
    let (bucket, time) = (bucket(), now());
    let of = |value| topic_of(1, &[text(0, value, time), text(0, value, time + 1)]);
    let [lines, table, headed, rest] =
        [r#""a\nb""#, r#"{"name":"ann","age":null,"n":2.5}"#, r#"{"a":1}"#, r#"{"b":2}"#].map(of);
    let statements = [
        (&*lines.name, "NOPARTITION STOREAS TEXT", "'padding.type'=NoOp, 'key.suffix'='-x',"),
        (&table.name, "STOREAS CSV", "'padding.length.partition'=3, 'padding.length.offset'=4,"),
        (&headed.name, "PARTITIONBY _topic, _date.uuuu STOREAS CSV_WITHHEADERS", ""),
        ("`*`", "", "'store.envelope'=true,"),
    ];
    let kcql = String::from_iter(statements.map(|(from, clauses, properties)| {
        format!(
            "INSERT INTO {} SELECT * FROM {from} {clauses} PROPERTIES({properties} 'flush.count'=2);",
            bucket.name
        )
    }));
    let topics = [&lines, &table, &headed, &rest].map(|topic| topic.name.as_str()).join(",");

    let files =
        Connector::new("sink.S3SinkConnector", &kcql).with(&format!("topics={topics}")).write(&bucket, 4);

    let (mut files, times) = (BTreeMap::from_iter(as_text(files)), format!("{time}_{}", time + 1));
    let mut take = |key: String| files.remove(&key).unwrap_or_else(|| panic!("no {key} in {files:#?}"));
    assert_eq!(take(format!("{}(0_1)-x.text", lines.name)), "a\\nb\n".repeat(2));
    assert_eq!(take(format!("{}/000/0001_{times}.csv", table.name)), "\"ann\",,\"2.5\"\n".repeat(2));
    let year = Timestamp::from_millisecond(time).unwrap().strftime("%Y");
    assert_eq!(
        take(format!("topic={0}/date={year}/{0}(0_000000000001).csv", headed.name)),
        "\"a\"\n\"1\"\n\"1\"\n"
    );
    let envelopes = take(format!("{}/0/000000000001_{times}.json", rest.name));
    let metadata = json!({"topic": rest.name, "partition": 0, "offset": 0, "timestamp": time});
    assert_eq!(
        serde_json::from_str::<Value>(envelopes.lines().next().unwrap()).unwrap(),
        json!({"key": null, "value": {"b": 2}, "headers": {}, "metadata": metadata})
    );
}

#[test]
fn wall_clock_folders_are_exactly_once_under_kill_9() {
    const COUNT: i64 = 600;
    const HOUR: &str = "%Y-%m-%d-%H";
    let hour_of = |n: i64| Timestamp::from_second(1_700_000_000 + n / 300 * 3600).unwrap();
    let order = |n: i64| {
        let value = json!({"n": n, "customer_id": n % 3, "timestamp": hour_of(n).as_millisecond()});
        text((n % 2) as i32, &value.to_string(), now())
    };
    let (bucket, topic, producer) = (bucket(), topic(2), producer(&[]));
    let produce = |numbers: Range<i64>| send(&producer, &topic, &Vec::from_iter(numbers.map(order)));
    let s3 = HttpProxy::start(&Services::from_env().aws.s3);
    let clauses = "PARTITIONBY _value.customer_id, _header.ts, _header.wallclock STOREAS `JSON` \
                   WITH_FLUSH_SIZE=1000000 WITH_FLUSH_INTERVAL=1 WITH_FLUSH_COUNT=20";
    let connector = Connector::sink(&bucket, &topic, clauses).with(&format!(
        "connect.s3.custom.endpoint={}
        transforms=insertFormattedTs,insertWallclock
        transforms.insertFormattedTs.type=io.lenses.connect.smt.header.TimestampConverter
        transforms.insertFormattedTs.header.name=ts
        transforms.insertFormattedTs.field=timestamp
        transforms.insertFormattedTs.target.type=string
        transforms.insertFormattedTs.format.to.pattern=yyyy-MM-dd-HH
        transforms.insertWallclock.type=io.lenses.connect.smt.header.InsertWallclock
        transforms.insertWallclock.header.name=wallclock
        transforms.insertWallclock.value.type=format
        transforms.insertWallclock.format=yyyy-MM-dd-HH",
        s3.url()
    ));
    let stored = || {
        let files = as_text(objects(&bucket));
        let rows = files.iter().flat_map(|(key, file)| file.lines().map(move |line| (key.clone(), line)));
        let number = |line| serde_json::from_str::<Value>(line).unwrap()["n"].as_i64().unwrap();
        Vec::from_iter(rows.map(|(key, line)| (number(line), key)))
    };
    let distinct = || BTreeSet::from_iter(stored().into_iter().map(|(n, _)| n)).len() as i64;

    let mut first = connector.spawn();
    produce(0..100);
    first.wait_until("the first records are stored", || distinct() == 100);
    let held = s3.add(Rule::new(Fault::Hold).when(|it| it.is("POST") && it.query.contains("uploadId")));
    produce(100..450);
    first.wait_until("a commit is half done", || held.hits() > 0);
    first.signal("KILL");
    first.wait();
    produce(450..COUNT);
    // Another zone moves the wall clock, as a restart in a later hour would.
    let direct = format!("connect.s3.custom.endpoint={}", Services::from_env().aws.s3);
    let mut second = connector.with(&direct).with("transforms.insertWallclock.timezone=Asia/Tokyo").spawn();
    second.wait_until("every record is stored", || distinct() == COUNT);
    second.stop();

    let mut stored = stored();
    stored.sort();
    assert!(stored.iter().map(|(n, _)| *n).eq(0..COUNT));
    let mut wall_clocks = BTreeSet::new();
    for (n, key) in &stored {
        let folders = format!("lake/customer_id={}/ts={}/wallclock=", n % 3, hour_of(*n).strftime(HOUR));
        let (wall_clock, name) = key.strip_prefix(&folders).and_then(|rest| rest.split_once('/')).expect(key);
        assert!(
            name.starts_with(&format!("{}({}_000000000", topic.name, n % 2)) && name.ends_with(").json"),
            "{key}"
        );
        wall_clocks.insert(jiff::civil::DateTime::strptime(HOUR, wall_clock).unwrap());
    }
    assert!(wall_clocks.len() >= 2);
}

#[test]
fn a_sink_waits_for_the_connector_to_stop_and_goes_on_after_its_index() {
    let (bucket, topic) = (bucket(), topic_of(1, &["0", "1", "2", "3"].map(|value| text(0, value, now()))));
    let connector = Connector::sink(&bucket, &topic, "WITH_FLUSH_COUNT=2");
    let lock = json!({"owner": "task", "committedOffset": 1, "pendingState": null});
    bucket.put(&format!(".indexes/{}/.locks/{}/0.lock", connector.name, topic.name), lock.to_string());
    let lenses: BaseConsumer = rdkafka::ClientConfig::new()
        .set("bootstrap.servers", &Services::from_env().kafka.brokers)
        .set("group.id", format!("connect-{}", connector.name))
        .set("enable.auto.commit", "false")
        .create()
        .unwrap();
    lenses.subscribe(&[&topic.name]).unwrap();
    sluicebox_harness::wait_until("the connector has its partition", || {
        lenses.poll(Duration::from_millis(50));
        lenses.assignment().unwrap().count() == 1
    });

    let folder = Scratch::new("connector");
    Outcome::of(&mut connector.command(&["run"], &folder))
        .expect(2, &[&format!("connect-{}", connector.name)]);
    drop(lenses);
    let group = format!("connect-{}", connector.name);
    sluicebox_harness::wait_until("the connector has left", || !topic.kafka.has_members(&group));

    let files = as_text(connector.write(&bucket, 1));
    assert_eq!(files, [(format!("lake/{}/0/000000000003.json", topic.name), "2\n3\n".into())]);
    let shown = Outcome::of(&mut connector.command(&["offsets", "show"], &folder));
    assert_eq!(Vec::from_iter(shown.expect(0, &[])[1].split_whitespace().skip(3)), ["4", "4", "0", "ok"]);
}
