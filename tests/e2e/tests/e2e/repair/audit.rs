use std::time::Duration;

use jiff::Timestamp;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use sluicebox_harness::Worker;
use sluicebox_harness::proxy::{Fault, Rule};

use super::Site;
use crate::support::Outcome;

/// Each line's state and key.
#[track_caller]
fn findings(outcome: &Outcome, hints: &[&str]) -> Vec<String> {
    let lines = outcome.expect(3, hints).into_iter().map(|line| Vec::from_iter(line.split('\t')));
    lines.map(|cells| format!("{} {}", cells[0], cells[1].rsplit('/').next().unwrap())).collect()
}

/// An object's time has no fraction, so one from the ledger's first second counts as older.
fn wait_for_the_next_second(worker: &mut Worker) {
    let now = Timestamp::now().as_second();
    worker.wait_until("this second is over", || Timestamp::now().as_second() > now);
}

#[test]
fn it_tells_each_state_and_queues_what_is_missing() {
    let site = Site::new();
    let file = site.exactly_once().source("exclude = ['*.tmp']");
    site.drop_log("whole", 10);
    site.put_log("old", 10);
    site.bucket.put("other.tmp", "not this\n");
    site.drop_object("bad.csv", "a,b\n1\n");
    let archived = site.afflict("cold", Fault::s3_error(403, "InvalidObjectState"));
    site.drop_log("cold", 10);
    let long = site.lines(3000);
    let stall = site.stall("long", long.len() / 2);
    site.drop_object("long", long);
    let mut worker = site.start(&file);
    site.wait_for(&mut worker, 11, 2);
    worker.wait_until("the short object is committed", || site.tally().arrived_from(0) == 10);

    wait_for_the_next_second(&mut worker);
    site.put_log("unannounced", 10);

    let found = findings(&site.call(&file, "audit FILE URL"), &["1 object delivered", "1 excluded"]);
    let expected =
        ["dead-letters bad.csv", "stopped cold", "unfinished long", "unknown old", "missing unannounced"];
    assert_eq!(found, expected);

    archived.lift();
    stall.lift();
    site.call(&file, "audit FILE URL --fix").expect(3, &["2 queued now", "--allow-duplicates"]);
    site.wait_for(&mut worker, 3030, 2);
    site.call(&file, "audit FILE URL --fix --allow-duplicates").expect(3, &["1 queued now"]);
    worker.wait_until("only the bad row is left", || {
        site.call(&file, "audit FILE URL").stdout.lines().count() == 1
    });
    site.call(&file, "audit FILE URLcold").expect(0, &["1 object delivered"]);
    site.call(&file, "dead-letters list FILE").expect(0, &["1 dead letter; 1 replayed before"]);
    worker.stop();
    site.tally().assert_exactly_once();
}

#[test]
fn it_says_what_it_cannot_know() {
    let site = Site::new();
    site.call(&site.at_least_once(), "audit FILE URL").expect(2, &["no ledger", "exactly-once"]);
    let (file, ledger) = (site.exactly_once(), site.beside("ingest.ledger"));
    site.drop_log("first", 1);
    let mut worker = site.start(&file);
    site.wait_for(&mut worker, 1, 0);
    wait_for_the_next_second(&mut worker);
    worker.stop();
    site.drop_log("waiting", 1);
    assert_eq!(findings(&site.call(&file, "audit FILE URL"), &["still queued"]), ["missing waiting"]);
    let forbidden = site.s3.add(Rule::new(Fault::s3_error(403, "AccessDenied")));
    site.call(&file, "backfill FILE URLwait").expect(1, &["s3:ListBucket"]);
    forbidden.lift();

    // The ledger's note that entries have expired, here up to the year 2100.
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", &site.brokers).create().unwrap();
    producer.send(BaseRecord::to(&ledger.name).key("x").payload("4102444800000")).unwrap();
    producer.flush(Duration::from_secs(60)).unwrap();

    let audit = site.call(&file, "audit FILE URL --fix");
    assert_eq!(findings(&audit, &["reaches back only to 2100-01-01"]), ["unknown waiting"]);
    site.call(&file, "backfill FILE URL").expect(3, &["0 objects", "1 left out", "--allow-duplicates"]);
    assert_eq!(site.beside("ingest.work").kept().count(), 1);
    site.call(&file, "backfill FILE URL --allow-duplicates").expect(0, &["1 object"]);
}
