//! From a queue into Kafka exactly once, as a `read_committed` reader sees it.

mod chaos;
mod expiry;
mod identity;
mod ownership;
mod refusals;
mod resuming;
mod scale;
mod topics;

use std::ops::Deref;

use sluicebox_harness::proxy::{Fault, Rule, RuleHandle};
use sluicebox_harness::{Counters, Ledger, Object, PipelineFile, Worker};

use crate::support::{DeadLetter, Job, MIB};

const EXACTLY_ONCE: &str = "delivery = 'exactly-once'";
/// The shortest session that a broker allows by default.
const IMPATIENT: &str = "'session.timeout.ms' = '6000', 'transaction.timeout.ms' = '6000', \
                         'max.poll.interval.ms' = '15000'";
/// What a worker logs at each abort.
const ABORTED: &str = "a transaction failed; resuming from the ledger";

/// A job, and the ledger of its pipeline.
struct Once {
    job: Job,
    ledger: Ledger,
}

impl Deref for Once {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

impl Once {
    fn new() -> Self {
        Self::of(Job::new())
    }

    fn of(job: Job) -> Self {
        // A killed worker may have a message in hand.
        Self { ledger: Ledger::of(&job.topic), job: job.with_visibility(5) }
    }

    /// With one partition, so that all objects meet in it.
    fn file(&self) -> PipelineFile {
        self.file_with(1, "")
    }

    fn file_with(&self, partitions: u32, properties: &str) -> PipelineFile {
        (self.job.file().kafka(&format!("properties = {{ {properties} }}")).pipeline(EXACTLY_ONCE))
            .pipeline(&format!("ledger = {{ partitions = {partitions} }}"))
    }

    fn is_settled(&self) -> bool {
        self.queue.is_empty() && self.ledger.is_settled(&[&self.topic, &self.dead_letter_topic])
    }

    #[track_caller]
    fn settle(&self, worker: &mut Worker) {
        worker.wait_until("all is committed", || self.is_settled());
    }

    /// Runs a worker until all is committed.
    #[track_caller]
    fn run_with(&self, file: &PipelineFile) -> Counters {
        let mut worker = self.start(file);
        self.settle(&mut worker);
        worker.stop()
    }

    /// Lets downloads of `key` get as far as byte `end`, until the rule is lifted.
    fn stall(&self, key: &'static str, end: usize) -> RuleHandle {
        let fault = move |start| match (end as u64).saturating_sub(start) {
            0 => Some(Fault::Hold),
            left => (left < 8 * MIB).then_some(Fault::CutAfter(left)),
        };
        self.s3.add(Rule::from_fn(move |it| fault(it.range_start)).when(|it| it.is_get_of(key)))
    }

    /// How many records are committed of an object that is not finished.
    fn committed(&self, key: &str) -> Option<u64> {
        self.ledger.unfinished().remove(&format!("{}/{key}", self.bucket.name))
    }

    #[track_caller]
    fn wait_for_records(&self, worker: &mut Worker, key: &str, least: u64) {
        worker.wait_until("part of the object is committed", || self.committed(key) >= Some(least));
    }

    /// `kill -9`, without the wait for its session to end.
    fn crash(&self, mut worker: Worker) {
        worker.signal("KILL");
        worker.wait();
        self.ledger.expel_members();
    }

    /// Announces `body`, and crashes a worker that has read half of it and committed `least` records.
    #[track_caller]
    fn crash_halfway(&self, file: &PipelineFile, key: &'static str, body: Vec<u8>, least: u64) -> Object {
        let stall = self.stall(key, body.len() / 2);
        let (object, mut worker) = (self.drop_object(key, body), self.start(file));
        self.wait_for_records(&mut worker, key, least);
        self.crash(worker);
        stall.lift();
        object
    }
}

/// How many of its object's records a letter says are delivered.
fn delivered(letter: &DeadLetter) -> u32 {
    let count = letter.message.strip_suffix(" of its records are delivered");
    count.and_then(|text| text.rsplit(' ').next()).map_or(0, |count| count.parse().unwrap())
}

/// A size for a test: `small`, unless the variable `name` gives another.
fn size_from(name: &str, small: u64) -> u64 {
    std::env::var(name).map_or(small, |size| size.parse().unwrap())
}
