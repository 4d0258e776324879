//! Running `cat` and `cp` to their end.

use std::process::Command;

use sluicebox_harness::Worker;

use super::Job;

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Demands this exit status, and standard error that holds every hint. Gives the lines printed.
    #[track_caller]
    pub fn expect(&self, status: i32, hints: &[&str]) -> Vec<&str> {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        assert!(hints.iter().all(|hint| self.stderr.contains(hint)), "{hints:?} in: {}", self.stderr);
        self.stdout.lines().collect()
    }
}

impl Job {
    /// The URL of `prefix` in the job's bucket.
    pub fn url(&self, prefix: &str) -> String {
        format!("s3://{}/{prefix}", self.bucket.name)
    }

    pub fn topic_url(&self) -> String {
        format!("kafka://{}/{}", self.brokers, self.topic.name)
    }

    pub fn cat(&self, from: &str, flags: &[&str]) -> Outcome {
        Outcome::of(Worker::command(&self.aws()).args(["cat", from]).args(flags))
    }

    /// Copies into the job's topic.
    pub fn cp(&self, from: &str, flags: &[&str]) -> Outcome {
        Outcome::of(Worker::command(&self.aws()).args(["cp", from, &self.topic_url()]).args(flags))
    }
}
