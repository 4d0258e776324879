use apache_avro::{Codec, Schema, Writer};
use rdkafka::Message;
use sluicebox_harness::proxy::Fault;
use sluicebox_harness::wait_until;

use super::Site;
use crate::support::codecs::{gzip, zstd, zstd_with_window};

const STRICT: &str = "max_record_size = '100B'";
const REPLAY_LEDGER: &str = "dead-letter.ingest.replay.ledger";

fn text(lines: &[&str]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(path, body) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(body.len() as u64);
        archive.append_data(&mut header, path, body).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn records_are_sent_once_with_the_present_settings() {
    let site = Site::new();
    let (strict, fixed) = (site.at_least_once().source(STRICT), site.at_least_once());
    let [long, other] = ["x", "y"].map(|letter| letter.repeat(200));
    let object = site.drop_object("in/a", text(&["1", &long, "3"]));
    site.queue.announce([&object]);
    site.drop_object("in/ab", gzip(text(&[&other, "5"]).as_bytes()));
    site.queue.send("no notification");
    site.run_with(&strict);

    assert_eq!(site.call(&strict, "dead-letters list FILE").expect(0, &["4 dead letters"]).len(), 4);
    let listed = site.call(&strict, "dead-letters list FILE --cause unknown-message --json");
    assert!(listed.expect(0, &["1 dead letter"])[0].contains(r#""data":"no notification""#));
    site.call(&fixed, "dead-letters replay FILE --dry-run")
        .expect(0, &["3 dead letters would", "1 would stay"]);
    site.call(&fixed, "dead-letters list FILE --cause nonsense").expect(2, &["record-too-large"]);

    // What fails again is a letter again, and takes the place of the two old ones.
    site.call(&strict, "dead-letters replay FILE --object in/a").expect(3, &["1 failed again"]);
    site.call(&strict, "dead-letters list FILE --object URLin").expect(0, &["2 dead letters; 2 replayed"]);

    let refusal = site.afflict("in/ab", Fault::s3_error(403, "InvalidObjectState"));
    let replay = "dead-letters replay FILE --cause record-too-large";
    site.call(&fixed, replay).expect(3, &["1 record delivered", "1 left", "object-archived"]);
    refusal.lift();
    site.call(&fixed, replay).expect(0, &["1 record delivered"]);
    site.call(&fixed, replay).expect(0, &["0 records delivered"]);

    site.expect_records(["1", "1", "3", "3", "5", &long, &other]);
    site.call(&fixed, "dead-letters list FILE").expect(0, &["1 dead letter; 4 replayed"]);
    let mut entries = Vec::new();
    site.beside(REPLAY_LEDGER).read(|record| {
        let texts =
            [record.key(), record.payload()].map(|it| it.unwrap_or_default().escape_ascii().to_string());
        entries.push(texts.join(" ").replace(&site.bucket.name, "logs"));
    });
    entries.retain(|entry| entry.starts_with("e\\xfflogs/in/a\\xff"));
    let golden = include_str!("../../../../../graphs/golden/replay-v1.txt");
    assert_eq!(entries, Vec::from_iter(golden.lines()));
}

#[test]
fn under_exactly_once_a_stopped_object_goes_to_the_workers() {
    let site = Site::new();
    let (strict, fixed) = (site.exactly_once().source(STRICT), site.exactly_once());
    let long = "x".repeat(200);
    site.drop_object("a", text(&["1", &long]));
    let archived = site.afflict("cold", Fault::s3_error(403, "InvalidObjectState"));
    site.drop_object("cold", "2\n");
    let mut worker = site.start(&strict);
    site.wait_for(&mut worker, 1, 2);
    archived.lift();

    site.call(&fixed, "dead-letters replay FILE")
        .expect(0, &["1 record delivered", "1 handed to the workers"]);
    worker.wait_until("the audit is clean", || site.call(&fixed, "audit FILE URL").status == Some(0));

    site.call(&fixed, "dead-letters list FILE").expect(0, &["0 dead letters; 2 replayed"]);
    worker.stop();
    site.expect_records(["1", "2", &long]);
}

#[test]
fn a_member_a_block_and_the_rest_of_an_object_are_sent_without_their_neighbours() {
    let site = Site::new();
    let members: [(_, &[u8]); 3] = [("a", b"1\n"), ("b", &zstd_with_window(b"2\n3\n", 26)), ("c", b"4\n")];
    site.drop_object("members.tar", tar(&members));
    // The second of three blocks is large, in a field that is dropped.
    let schema =
        r#"{"type":"record","name":"r","fields":[{"name":"n","type":"int"},{"name":"pad","type":"string"}]}"#;
    let schema = Schema::parse_str(schema).unwrap();
    let mut blocks = Writer::builder()
        .schema(&schema)
        .writer(Vec::new())
        .codec(Codec::Null)
        .block_size(32 << 20)
        .build()
        .unwrap();
    for (rows, pad) in [(0..1, 0), (1..25, 1 << 20), (25..26, 0)] {
        for n in rows {
            let fields = vec![("n".into(), n.into()), ("pad".into(), "x".repeat(pad).into())];
            blocks.append_value(apache_avro::types::Value::Record(fields)).unwrap();
        }
        blocks.flush().unwrap();
    }
    site.drop_object("blocks.avro", blocks.into_inner().unwrap());
    site.drop_object("rest.csv", "a,b\n1,1\nbad\n2,2\n");
    let routes = |csv| {
        format!("routes = [{{ key = '*.avro', drop = ['value.pad'] }}, {{ key = '*.csv'{csv} }}, {{}}]")
    };
    site.run_with(&site.at_least_once().top("memory = '64MiB'").source(&routes(", max_bad_records = 0")));
    let causes = [
        ("blocks.avro", "needs-memory"),
        ("members.tar", "needs-memory"),
        ("rest.csv", "too-many-bad-records"),
    ];
    site.expect_dead_letters(&causes);

    let fixed = site.at_least_once().source(&routes(""));
    site.call(&fixed, "dead-letters replay FILE").expect(3, &["3 dead letters replayed", "1 failed again"]);

    let rows = (0..26).map(|n| format!(r#"{{"n":{n}}}"#));
    let others = ["1", "2", "3", "4", r#"{"a":"1","b":"1"}"#, r#"{"a":"2","b":"2"}"#];
    site.expect_records(rows.chain(others.map(String::from)));
    assert!(
        site.call(&fixed, "dead-letters list FILE").expect(0, &["1 dead letter"])[0].ends_with("[malformed]")
    );
}

#[test]
fn a_fault_around_an_archive_stands_for_its_later_members() {
    let site = Site::new();
    let lines = |name: &str| Vec::from_iter((0..200).map(|number| format!("{name} {number}")));
    // Its second frame starts inside the first member, and needs more memory.
    let packed = |first: &str, second: &str| {
        let plain = tar(&[("a", lines(first).join("\n").as_bytes()), ("b", second.as_bytes())]);
        [zstd(&plain[..1200]), zstd_with_window(&plain[1200..], 26)].concat()
    };
    site.drop_object("outer.tar.zst", packed("outer", "1"));
    site.drop_object("nested.tar", tar(&[("in.tar.zst", &packed("inner", "2")), ("z", b"3")]));
    let small = site.at_least_once().top("memory = '64MiB'");
    site.run_with(&small);
    site.expect_dead_letters(&[("nested.tar", "needs-memory"), ("outer.tar.zst", "needs-memory")]);

    // A member that now fails sooner has not been read up to its letter.
    let unreadable = site.at_least_once().source("format = 'avro'");
    site.call(&unreadable, "dead-letters replay FILE").expect(3, &["0 dead letters replayed", "2 left"]);
    site.call(&small, "dead-letters replay FILE").expect(3, &["2 failed again", "no later member"]);
    site.call(&site.at_least_once(), "dead-letters replay FILE").expect(0, &["2 dead letters replayed"]);

    site.expect_records([lines("outer"), lines("inner"), ["1", "2", "3"].map(String::from).into()].concat());
}

#[test]
fn a_replay_that_is_killed_goes_on_where_it_was() {
    let site = Site::new();
    let (file, body) = (site.at_least_once(), site.lines(3000));
    let archived = site.afflict("a", Fault::s3_error(403, "InvalidObjectState"));
    site.drop_object("a", body.clone());
    site.run_with(&file);
    archived.lift();
    let stall = site.stall("a", body.len() / 2);

    let mut first = site.spawn(&mut site.command(&file, "dead-letters replay FILE"));
    wait_until("part of it is committed", || !site.topic.values().is_empty());
    first.signal("KILL");
    first.wait();
    stall.lift();

    site.call(&file, "dead-letters replay FILE").expect(0, &["1 dead letter replayed"]);
    site.tally().assert_exactly_once();
}
