//! One test's bucket, queue and topic, with fault proxies between them and the worker.

use std::cell::RefCell;
use std::collections::BTreeSet;

use sluicebox_harness::proxy::{Fault, HttpProxy, Rule, RuleHandle};
use sluicebox_harness::{
    AwsEndpoints, Bucket, Counters, Object, PipelineFile, PrivateBroker, Queue, Services, Tally, Topic,
    Worker, logs,
};

use super::DeadLetter;

/// Longer than any test, so that a message which the worker forgets cannot return and hide that.
const LONG_VISIBILITY: u32 = 600;

pub struct Job {
    pub bucket: Bucket,
    pub queue: Queue,
    pub topic: Topic,
    pub dead_letter_topic: Topic,
    pub s3: HttpProxy,
    pub sqs: HttpProxy,
    pub sts: HttpProxy,
    pub brokers: String,
    /// The number of lines of each object that [`Job::lines`] has made.
    generated: RefCell<Vec<u32>>,
}

impl Job {
    /// A job on the shared broker.
    pub fn new() -> Self {
        let kafka = &Services::from_env().kafka;
        Self::into_topic(kafka.topic(2), &kafka.brokers)
    }

    /// A job whose worker reaches `broker` through its proxy.
    pub fn on(broker: &PrivateBroker) -> Self {
        Self::into_topic(broker.topic(2), &broker.proxy.address().to_string())
    }

    pub fn into_topic(topic: Topic, brokers: &str) -> Self {
        let services = Services::from_env();
        Self {
            bucket: services.bucket(),
            queue: services.queue(LONG_VISIBILITY),
            dead_letter_topic: topic.dead_letter_topic(),
            topic,
            s3: HttpProxy::start(&services.aws.s3),
            sqs: HttpProxy::start(&services.aws.sqs),
            sts: HttpProxy::start(&services.aws.sts),
            brokers: brokers.to_owned(),
            generated: RefCell::default(),
        }
    }

    pub fn with_visibility(self, seconds: u32) -> Self {
        Self { queue: Services::from_env().queue(seconds), ..self }
    }

    pub fn file(&self) -> PipelineFile {
        PipelineFile::new(&self.brokers, &self.queue.url, &self.topic.name)
    }

    pub fn aws(&self) -> AwsEndpoints {
        AwsEndpoints {
            s3: self.s3.url(),
            sqs: self.sqs.url(),
            sts: self.sts.url(),
            ..Services::from_env().aws.clone()
        }
    }

    /// Lines unlike any others of this job, which [`Job::tally`] then expects.
    pub fn lines(&self, count: u32) -> Vec<u8> {
        let mut generated = self.generated.borrow_mut();
        generated.push(count);
        logs::lines(generated.len() as u32 - 1, count)
    }

    /// Stores [`Job::lines`] as gzip.
    pub fn put_log(&self, key: &str, lines: u32) -> Object {
        self.bucket.put(key, logs::gzip(&self.lines(lines)))
    }

    /// Stores an object and announces it.
    pub fn drop_object(&self, key: &str, body: impl Into<bytes::Bytes>) -> Object {
        let object = self.bucket.put(key, body);
        self.queue.announce([&object]);
        object
    }

    /// Stores [`Job::lines`] as gzip and announces them.
    pub fn drop_log(&self, key: &str, lines: u32) -> Object {
        self.drop_object(key, logs::gzip(&self.lines(lines)))
    }

    /// Stores several logs, then announces them all, each in a message of its own.
    pub fn drop_logs(&self, objects: u32, lines: u32) -> Vec<Object> {
        let first = self.generated.borrow().len() as u32;
        let keys = (first..first + objects).map(|number| format!("{number}.log.gz"));
        let objects = self.bucket.put_all(keys.map(|key| (key, logs::gzip(&self.lines(lines)))));
        self.queue.announce(&objects);
        objects
    }

    /// Has every download of `key` suffer `fault`.
    pub fn afflict(&self, key: &'static str, fault: Fault) -> RuleHandle {
        self.s3.add(Rule::new(fault).when(|request| request.is_get_of(key)))
    }

    /// Has `worker` take the `objects` that `announce` names, and lets it read them only after `disrupt`.
    /// A worker that has noticed an outage would take none.
    #[track_caller]
    pub fn once_taken(
        &self,
        worker: &mut Worker,
        objects: u64,
        announce: impl FnOnce(),
        disrupt: impl FnOnce(),
    ) {
        let gate = self.s3.add(Rule::new(Fault::Hold));
        announce();
        worker.wait_until("it has taken the objects", || gate.hits() >= objects);
        disrupt();
        gate.lift();
    }

    #[track_caller]
    pub fn start(&self, file: &PipelineFile) -> Worker {
        Worker::start(file, &self.aws())
    }

    /// Runs a worker at the default settings until the queue is empty.
    #[track_caller]
    pub fn run(&self) -> Counters {
        self.run_with(&self.file())
    }

    #[track_caller]
    pub fn run_with(&self, file: &PipelineFile) -> Counters {
        self.finish(self.start(file))
    }

    /// Waits until the queue is empty, then stops the worker.
    #[track_caller]
    pub fn finish(&self, mut worker: Worker) -> Counters {
        self.wait_until_empty(&mut worker);
        worker.stop()
    }

    #[track_caller]
    pub fn wait_until_empty(&self, worker: &mut Worker) {
        worker.wait_until("the queue is empty", || self.queue.is_empty());
    }

    /// Compares the topic with everything that [`Job::lines`] has made.
    pub fn tally(&self) -> Tally {
        Tally::new(self.generated.borrow().iter().copied()).read(&self.topic)
    }

    /// The dead letters so far, sorted by key.
    pub fn dead_letters(&self) -> Vec<DeadLetter> {
        let values = self.dead_letter_topic.values();
        let mut letters: Vec<_> = values.iter().map(|value| DeadLetter::parse(value)).collect();
        letters.sort_by(|a, b| a.key().cmp(b.key()));
        letters
    }

    /// Demands exactly these dead letters, as key and cause, and gives them sorted by key.
    #[track_caller]
    pub fn expect_dead_letters(&self, expected: &[(&str, &str)]) -> Vec<DeadLetter> {
        let letters = self.dead_letters();
        let found: Vec<_> = letters.iter().map(|it| (it.key(), it.cause.as_str())).collect();
        let mut expected = expected.to_vec();
        expected.sort();
        let messages: BTreeSet<_> = letters.iter().map(|it| &it.message).collect();
        assert_eq!(found, expected, "their messages: {messages:#?}");
        letters
    }

    /// Demands one dead letter, and gives it.
    #[track_caller]
    pub fn expect_dead_letter(&self, key: &str, cause: &str) -> DeadLetter {
        self.expect_dead_letters(&[(key, cause)]).remove(0)
    }

    /// Demands every generated line once, and no dead letter.
    #[track_caller]
    pub fn expect_clean_delivery(&self) {
        self.expect_dead_letters(&[]);
        self.tally().assert_exactly_once();
    }

    /// Demands exactly these records, in any order.
    #[track_caller]
    pub fn expect_records<T: AsRef<[u8]>>(&self, expected: impl IntoIterator<Item = T>) {
        let mut expected: Vec<_> = expected.into_iter().map(|it| it.as_ref().to_vec()).collect();
        let mut found = self.topic.values();
        expected.sort();
        found.sort();
        assert!(found == expected, "found {:#?}\nexpected {:#?}", abridged(&found), abridged(&expected));
    }
}

fn abridged(records: &[Vec<u8>]) -> (usize, Vec<String>) {
    let show = |it: &Vec<u8>| format!("{} bytes: {}", it.len(), it[..it.len().min(40)].escape_ascii());
    (records.len(), records.iter().take(20).map(show).collect())
}
