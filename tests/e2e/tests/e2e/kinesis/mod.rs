//! The `kinesis` source, against kinesalite. What that lacks of the real service comes from the proxy.

mod commands;
mod contents;
mod faults;
mod resharding;

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};
use sluicebox_harness::proxy::{Fault, HttpProxy, Request};
use sluicebox_harness::{AwsEndpoints, Ledger, PipelineFile, Services, Stream, Topic, Worker};

use crate::support::{DeadLetter, Outcome};

const KEYS: usize = 37;

/// A stream behind a proxy, and the topics that a pipeline from it has by default.
struct Site {
    stream: Stream,
    proxy: HttpProxy,
    topic: Topic,
    dead_letters: Topic,
    ledger: Ledger,
}

impl Site {
    fn new(shards: i32) -> Self {
        let services = Services::from_env();
        let (stream, proxy) = (services.stream(shards), HttpProxy::start(&services.aws.kinesis));
        let topic = services.kafka.create(&format!("source-kinesis_{}", stream.name), 3);
        Self { dead_letters: topic.dead_letter_topic(), ledger: Ledger::of(&topic), stream, proxy, topic }
    }

    fn aws(&self) -> AwsEndpoints {
        AwsEndpoints { kinesis: self.proxy.url(), ..Services::from_env().aws.clone() }
    }

    fn file(&self) -> PipelineFile {
        self.file_with(1, "")
    }

    fn file_with(&self, partitions: u32, properties: &str) -> PipelineFile {
        PipelineFile::default()
            .kafka(&format!("brokers = {:?}\nproperties = {{ {properties} }}", self.topic.kafka.brokers))
            .pipeline(&format!("ledger = {{ partitions = {partitions} }}"))
            .source(&format!("type = 'kinesis'\nstream = {:?}", self.stream.name))
            .sink("type = 'kafka'")
    }

    #[track_caller]
    fn start(&self, file: &PipelineFile) -> Worker {
        Worker::start(file, &self.aws())
    }

    /// Runs a command in which `FROM` stands for the stream's URL.
    fn call(&self, words: &[&str]) -> Outcome {
        let url = format!("kinesis://{}", self.stream.name);
        Outcome::of(Worker::command(&self.aws()).args(words.iter().map(|word| word.replace("FROM", &url))))
    }

    /// Stores each number under the key that it belongs to.
    fn put_numbers(&self, numbers: Range<usize>) -> Vec<String> {
        self.stream.put(numbers.map(|number| (key_of(number), number.to_string())))
    }

    #[track_caller]
    fn wait_for_records(&self, worker: &mut Worker, count: usize) {
        let is_there = || self.topic.count() >= count as u64 && self.topic.values().len() >= count;
        worker.wait_until(&format!("{count} records are committed"), is_there);
    }

    #[track_caller]
    fn wait_for_letters(&self, worker: &mut Worker, count: usize) {
        worker.wait_until(&format!("{count} letters are committed"), || self.letters().len() >= count);
    }

    fn letters(&self) -> Vec<DeadLetter> {
        self.dead_letters.values().iter().map(|value| DeadLetter::parse(value)).collect()
    }

    /// Demands each number once, under its key and after that key's smaller ones.
    #[track_caller]
    fn expect_numbers(&self, numbers: Range<usize>) {
        let records = self.topic.records().into_iter();
        expect_in_order(records.map(|it| (it.key.unwrap(), it.value.unwrap().parse().unwrap())), numbers);
    }

    /// The requests for an iterator of `shard`.
    fn iterators(&self, shard: &str) -> Vec<Value> {
        self.proxy.requests(|it| opens(it, shard)).iter().map(parameters).collect()
    }
}

fn key_of(number: usize) -> String {
    format!("key {}", number % KEYS)
}

#[track_caller]
fn expect_in_order(found: impl Iterator<Item = (String, usize)>, numbers: Range<usize>) {
    let (mut by_key, mut expected) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    found.for_each(|(key, number)| by_key.entry(key).or_default().push(number));
    numbers.for_each(|number| expected.entry(key_of(number)).or_default().push(number));
    assert!(by_key.keys().eq(expected.keys()), "the keys are {:?}", by_key.keys());
    for (key, found) in by_key {
        let wrong = found.iter().zip(&expected[&key]).find(|(found, expected)| found != expected);
        assert_eq!((wrong, found.len()), (None, expected[&key].len()), "found and expected for {key}");
    }
}

fn shard(number: u32) -> String {
    format!("shardId-{number:012}")
}

fn opens(request: &Request, shard: &str) -> bool {
    request.is("GetShardIterator") && request.body.contains(shard)
}

fn parameters(request: &Request) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

fn reply(status: u16, body: Value) -> Fault {
    let headers = vec![("content-type", "application/x-amz-json-1.1".to_owned())];
    Fault::Reply { status, headers, body: body.to_string() }
}

fn error(code: &str) -> Fault {
    reply(400, json!({"__type": code, "message": "injected fault"}))
}
