//! `backfill`, `audit`, `dead-letters`, and `cp` with `--delivery exactly-once`.

mod audit;
mod backfill;
mod copy;
mod replay;

use std::ops::Deref;
use std::process::Command;

use sluicebox_harness::proxy::{Fault, Rule, RuleHandle};
use sluicebox_harness::{PipelineFile, Process, Scratch, Topic, Worker};

use crate::support::{Job, Outcome};

/// A job, and a folder for its pipeline file and its state.
struct Site {
    job: Job,
    folder: Scratch,
}

impl Deref for Site {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.job
    }
}

impl Site {
    fn new() -> Self {
        Self { job: Job::new(), folder: Scratch::new("repair") }
    }

    fn at_least_once(&self) -> PipelineFile {
        self.file().kafka("properties = { 'session.timeout.ms' = '6000' }")
    }

    fn exactly_once(&self) -> PipelineFile {
        self.at_least_once().pipeline("delivery = 'exactly-once'\nledger = { partitions = 1 }")
    }

    /// The topic whose name is the job's own and `suffix`.
    fn beside(&self, suffix: &str) -> Topic {
        sluicebox_harness::Services::from_env().kafka.adopt(&format!("{}.{suffix}", self.topic.name))
    }

    /// In `line`, FILE stands for `file` and URL for the bucket.
    fn command(&self, file: &PipelineFile, line: &str) -> Command {
        let (path, mut command) = (self.folder.path().join("pipeline.toml"), Worker::command(&self.aws()));
        std::fs::write(&path, file.text()).unwrap();
        let fill = |word: &str| word.replace("URL", &self.url("")).replace("FILE", path.to_str().unwrap());
        command.args(line.split(' ').map(fill)).env("XDG_STATE_HOME", self.folder.path());
        command
    }

    fn call(&self, file: &PipelineFile, line: &str) -> Outcome {
        let outcome = Outcome::of(&mut self.command(file, line));
        if line.starts_with("dead-letters replay") {
            self.wait_for_markers();
        }
        outcome
    }

    /// Like [`Job::cp`], and returns once a reader can see all that it has committed.
    fn cp(&self, from: &str, flags: &[&str]) -> Outcome {
        let outcome = self.job.cp(from, flags);
        self.wait_for_markers();
        outcome
    }

    fn wait_for_markers(&self) {
        [&self.topic, &self.dead_letter_topic].into_iter().for_each(Topic::wait_for_markers);
    }

    fn spawn(&self, command: &mut Command) -> Process {
        Process::spawn(command, &self.folder.path().join("log"))
    }

    /// Lets downloads of `key` get as far as byte `end`, until the rule is lifted.
    fn stall(&self, key: &'static str, end: usize) -> RuleHandle {
        let fault = move |start| if start == 0 { Fault::CutAfter(end as u64) } else { Fault::Hold };
        self.s3.add(Rule::from_fn(move |it| Some(fault(it.range_start))).when(|it| it.is_get_of(key)))
    }

    /// Waits until so many records and dead letters are committed.
    #[track_caller]
    fn wait_for(&self, worker: &mut Worker, records: usize, letters: usize) {
        worker.wait_until("the records and letters are there", || {
            self.topic.values().len() >= records && self.dead_letter_topic.values().len() >= letters
        });
    }
}
