//! The `s3` source: a snapshot of a prefix, and then polling.

mod changes;
mod faults;
mod polling;

use std::ops::Deref;

use sluicebox_harness::proxy::Request;
use sluicebox_harness::{PipelineFile, Scratch, Services, Topic, Worker};

use crate::support::{Job, Outcome};

/// A job that polls `in/` of its bucket.
struct Polled {
    job: Job,
    fleet: [Topic; 2],
}

impl Deref for Polled {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

impl Polled {
    fn new() -> Self {
        let job = Job::new();
        let adopt = |end| Services::from_env().kafka.adopt(&format!("{}.ingest.{end}", job.topic.name));
        Self { fleet: ["work", "ledger"].map(adopt), job }
    }

    fn file(&self) -> PipelineFile {
        PipelineFile::default()
            .kafka(&format!("brokers = {:?}", self.brokers))
            .kafka(r#"properties = { "session.timeout.ms" = 6000, "heartbeat.interval.ms" = 300 }"#)
            .pipeline("ledger = { partitions = 2 }")
            .source(&format!("type = \"s3\"\nurl = \"s3://{}/in/\"", self.bucket.name))
            .source(r#"poll_interval = "200ms""#)
            .sink(&format!("type = \"kafka\"\ntopic = {:?}", self.topic.name))
    }

    /// Runs the command `words` on `file` and then `url`, if there is one.
    fn call(&self, words: &str, file: &PipelineFile, url: Option<&str>) -> Outcome {
        let folder = Scratch::new("buckets");
        let path = folder.path().join("pipeline.toml");
        std::fs::write(&path, file.text()).unwrap();
        Outcome::of(Worker::command(&self.aws()).args(words.split(' ')).arg(path).args(url))
    }

    /// Stores objects that each hold their own key.
    fn put_named<Key: ToString>(&self, keys: impl IntoIterator<Item = Key>) {
        self.bucket.put_all(keys.into_iter().map(|key| (key.to_string(), key.to_string())));
    }

    /// Starts a worker, and waits until it has listed the prefix once.
    #[track_caller]
    fn start_listing(&self, file: &PipelineFile) -> Worker {
        let mut worker = self.start(file);
        worker.wait_for_log("first listing complete");
        worker
    }

    #[track_caller]
    fn wait_for_records(&self, worker: &mut Worker, count: usize) {
        worker.wait_until(&format!("{count} records are committed"), || self.topic.values().len() >= count);
    }

    /// Waits for a whole listing that begins after now, and for the owners to do what it has queued.
    #[track_caller]
    fn settle(&self, worker: &mut Worker) {
        let is_first_page = |it: &Request| {
            is_listing(it) && !["delimiter=", "token=", "marker="].iter().any(|part| it.query.contains(part))
        };
        let listings = || self.s3.requests(is_first_page).len();
        let (before, [work, _]) = (listings(), &self.fleet);
        worker.wait_until("it has listed again", || listings() >= before + 2);
        let mut last = None;
        worker.wait_until("nothing more is written", || {
            let before = listings();
            sluicebox_harness::holds_within(std::time::Duration::from_secs(2), || listings() >= before + 3);
            let now = Some((work.count(), self.topic.count()));
            std::mem::replace(&mut last, now) == now
        });
    }

    /// Lets the worker do all that it would, stops it, and demands exactly these records and no dead letter.
    #[track_caller]
    fn expect_in_the_end<T: AsRef<[u8]>>(&self, mut worker: Worker, expected: &[T]) {
        self.wait_for_records(&mut worker, expected.len());
        self.settle(&mut worker);
        worker.stop();
        self.expect_records(expected);
        self.expect_dead_letters(&[]);
    }
}

fn is_listing(request: &Request) -> bool {
    request.is("GET") && request.key().is_empty()
}
