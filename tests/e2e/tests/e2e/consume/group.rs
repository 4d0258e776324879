use std::collections::BTreeMap;

use futures::StreamExt;
use rdkafka::producer::Producer as _;
use sluicebox_engine::{ElementStream, Source};
use sluicebox_harness::{PATIENCE, PrivateBroker, Services, Topic, block_on, unique_name, wait_until};
use sluicebox_kafka::{
    Administrator, Assignment, Cluster, ConsumeError, Consumer, ConsumerOptions, Revocation, Start, Topics,
};
use sluicebox_record::{Consumed, Health, MIB, Pool};

use super::{Producer, topic};
use crate::support::{leave_alone, noise};

pub(super) fn soon<T>(future: impl Future<Output = T>) -> T {
    block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("it happens in time")
}

fn cluster(properties: &[(&str, &str)]) -> Cluster {
    let properties = properties.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Cluster::new(&Services::from_env().kafka.brokers, properties).unwrap()
}

pub(super) fn named(topic: &Topic) -> Topics {
    Topics::Named(vec![topic.name.clone()])
}

fn open(topics: Topics, group: &str, properties: &[(&str, &str)]) -> Consumer {
    let options = ConsumerOptions { topics, group: group.into() };
    soon(Consumer::open(&cluster(properties), options, &Pool::new(4 * MIB), &Health::new("test"))).unwrap()
}

pub(super) fn next<T: Send + 'static>(stream: &mut ElementStream<T>) -> T {
    soon(stream.next()).expect("the stream goes on").unwrap()
}

pub(super) fn offsets(consumed: &Consumed) -> impl Iterator<Item = u64> {
    let batches = consumed.records.iter().map(|batch| batch.as_ref().unwrap());
    batches.flat_map(|batch| (0..batch.len()).map(|index| batch.position(index).offset))
}

/// The offsets of the records up to `end`.
fn read(source: Source<Consumed>, end: u64) -> Vec<u64> {
    let mut stretches = source.map(|it| (Vec::from_iter(offsets(&it)), it.next_offset)).into_stream();
    let mut all = Vec::new();
    loop {
        let (offsets, next_offset) = next(&mut stretches);
        all.extend(offsets);
        if next_offset >= end {
            return all;
        }
    }
}

/// A source that takes one stretch, and the rest only once its gate is dropped.
fn gated(assignment: &Assignment) -> (Source<Consumed>, tokio::sync::watch::Sender<()>) {
    let (gate, closed) = tokio::sync::watch::channel(());
    let source = assignment.source(0).map_async(1, move |consumed| {
        let mut closed = closed.clone();
        async move { closed.changed().await.err().map(|_| consumed).unwrap() }
    });
    (source, gate)
}

#[test]
fn a_stalled_partition_stops_neither_its_neighbour_nor_the_membership() {
    const RECORDS: u64 = 6000;
    let (topic, producer, value) = (topic(2), Producer::new(&[("batch.size", "100000")]), noise(1000));
    (0..2).for_each(|partition| producer.send(&topic, partition, (0..RECORDS).map(|_| &value)));
    let impatient = [("max.poll.interval.ms", "6000")];
    let mut assigned = open(named(&topic), &unique_name("group"), &impatient).assignments().into_stream();
    let (stalled, other) = (next(&mut assigned), next(&mut assigned));
    let (source, gate) = gated(&stalled);
    let reader = std::thread::spawn(move || read(source, RECORDS));
    leave_alone(1);
    assert!(read(other.source(0), RECORDS).into_iter().eq(0..RECORDS));
    leave_alone(7);
    assert_eq!(stalled.revocation(), None);
    drop(gate);
    assert!(reader.join().unwrap().into_iter().eq(0..RECORDS));
    assert!(read(other.source(5990), RECORDS).into_iter().eq(5990..RECORDS));
}

fn hand_over(properties: &[(&str, &str)]) {
    let (topic, group) = (topic(2), unique_name("group"));
    (0..2).for_each(|partition| Producer::new(&[]).send(&topic, partition, ["a", "b", "c"]));
    let first = open(named(&topic), &group, properties);
    let mut assigned = first.assignments().into_stream();
    let mut held = vec![next(&mut assigned), next(&mut assigned)];
    assert!(
        held.iter().all(|it| it.log() == (0..3) && it.topic_id().len() == 22 && !it.cluster_id().is_empty())
    );
    assert_eq!(soon(held[0].committed()), None);
    let mut second = open(named(&topic), &group, properties).assignments().into_stream();
    wait_until("a partition is revoked", || held.iter().any(|it| it.revocation().is_some()));
    held.sort_by_key(Assignment::revocation);
    let (leaving, staying) = (held.pop().unwrap(), held.pop().unwrap());
    assert_eq!((staying.revocation(), leaving.revocation()), (None, Some(Revocation::Clean)));
    assert!(soon(leaving.source(0).to_vec()).unwrap().is_empty());
    leaving.commit(2);
    let partition = leaving.partition().clone();
    drop(leaving);
    let moved = next(&mut second);
    assert_eq!(moved.partition(), &partition);
    assert_eq!(read(staying.source(1), 3), [1, 2]);

    first.drain();
    assert!(soon(assigned.next()).is_none());
    assert_eq!(soon(staying.revoked()), Revocation::Clean);
    staying.commit(3);
    drop(staying);
    soon(first.closed());
    let last = next(&mut second);
    assert_eq!((soon(moved.committed()), soon(last.committed())), (Some(2), Some(3)));
}

#[test]
fn partitions_are_handed_over_one_by_one_with_their_offsets() {
    hand_over(&[]);
}

#[test]
fn they_are_under_the_newer_group_protocol_too() {
    hand_over(&[("group.protocol", "consumer")]);
}

#[test]
fn a_pattern_finds_new_topics_and_progress_passes_aborted_records() {
    let stem = unique_name("topic");
    let consumer = open(Topics::Matching(format!("{stem}-.")), &unique_name("group"), &[]);
    let mut assigned = consumer.assignments().into_stream();
    let topic = Services::from_env().kafka.create(&format!("{stem}-a"), 1);
    let producer = Producer::new(&[("transactional.id", &stem)]);
    producer.0.init_transactions(PATIENCE).unwrap();
    producer.0.begin_transaction().unwrap();
    producer.send(&topic, 0, ["no", "no"]);
    producer.0.abort_transaction(PATIENCE).unwrap();
    let assignment = next(&mut assigned);
    assert_eq!(soon(assignment.resolve(&Start::Latest)).unwrap(), 0);
    assert!(read(assignment.source(0), 3).is_empty());
}

#[test]
fn a_recreated_topic_is_noticed() {
    let administrator = Administrator::new(&cluster(&[]), &Health::new("test")).unwrap();
    let topic = topic(1);
    Producer::new(&[]).send(&topic, 0, ["old"]);
    let assignment = soon(open(named(&topic), "unused", &[]).partitions()).unwrap().remove(0);
    let name = topic.name.clone();
    drop(topic);
    wait_until("the topic is gone", || soon(administrator.describe(&name)).is_none());
    let _topic = Services::from_env().kafka.adopt(&name);
    let settings = BTreeMap::from([("retention.ms".to_owned(), "123456789".to_owned())]);
    let created = soon(administrator.create(&name, 3, &settings)).unwrap();
    assert_eq!((created.partitions, &*created.effective["cleanup.policy"]), (3, "delete"));
    assert_eq!(created.explicit, settings);
    let error = soon(assignment.source(0).to_vec()).unwrap_err();
    assert!(matches!(error.downcast_ref(), Some(ConsumeError::Deleted(_))), "{error}");
}

#[test]
fn an_outage_is_reported_and_waited_out() {
    let (broker, health) = (PrivateBroker::start(), Health::new("test"));
    let (topic, address) = (broker.topic(1), broker.proxy.address().to_string());
    let producer = Producer::new(&[("bootstrap.servers", &address)]);
    let options = ConsumerOptions { topics: named(&topic), group: "group".into() };
    let cluster = Cluster::new(&address, []).unwrap();
    let consumer = soon(Consumer::open(&cluster, options, &Pool::new(4 * MIB), &health)).unwrap();
    let mut assigned = consumer.assignments().into_stream();
    let mut records =
        next(&mut assigned).source(0).map_concat(|it| Vec::from_iter(offsets(&it))).into_stream();
    producer.send(&topic, 0, ["before"]);
    assert_eq!(next(&mut records), 0);
    broker.proxy.cut();
    wait_until("the outage is reported", || !health.problems().is_empty());
    broker.proxy.restore();
    producer.send(&topic, 0, ["after"]);
    // A slow machine may have let the session end meanwhile.
    let after = soon(records.next()).map(Result::unwrap);
    assert_eq!(after.unwrap_or_else(|| read(next(&mut assigned).source(1), 2)[0]), 1);
    wait_until("the report ends", || health.problems().is_empty());
}
