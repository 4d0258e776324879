use futures::StreamExt;
use sluicebox_harness::PrivateBroker;
use sluicebox_kafka::{Cluster, ConsumeError, Consumer, ConsumerOptions};
use sluicebox_record::{Health, MIB, Pool};

use super::Producer;
use super::group::{named, next, offsets, soon};

/// As a fetch request has it, with the two fields after it that only replicas fill in.
fn fetch_offset(offset: u64) -> Vec<u8> {
    [&offset.to_be_bytes()[..], &[0xff; 12]].concat()
}

#[test]
fn a_source_ends_when_its_log_has_lost_what_was_read_and_only_then() {
    let mut broker = PrivateBroker::start();
    let (topic, direct) = (broker.topic(1), broker.direct_address());
    let send = |value| Producer::new(&[("bootstrap.servers", &direct)]).send(&topic, 0, [value]);
    let patient = [("session.timeout.ms".into(), "300000".into())];
    let cluster = Cluster::new(&broker.proxy.address().to_string(), patient).unwrap();
    let options = ConsumerOptions { topics: named(&topic), group: "group".into() };
    let consumer =
        soon(Consumer::open(&cluster, options, &Pool::new(4 * MIB), &Health::new("test"))).unwrap();
    let mut assigned = consumer.assignments().into_stream();
    let mut records =
        next(&mut assigned).source(0).map_concat(|it| Vec::from_iter(offsets(&it))).into_stream();

    for offset in 0..3 {
        // The broker then says that the offset is out of range.
        broker.proxy.garble(fetch_offset(offset), fetch_offset(1000));
        send("read");
        assert_eq!(next(&mut records), offset);
    }

    broker.proxy.cut();
    broker.lose_last_batch(&topic, 0);
    broker.restart();
    ["in its place", "after it"].into_iter().for_each(send);
    broker.proxy.restore();
    let error = soon(records.next()).expect("the partition is still ours").unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(ConsumeError::Truncated { offset: 3, .. })), "{error}");
}
