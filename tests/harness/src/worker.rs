//! The release binary, running a pipeline file.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::{Deref, DerefMut};
use std::process::Command;

use serde_json::Value;

use crate::{AwsEndpoints, PATIENCE, PipelineFile, Process, Scratch, free_port, wait_until};

const LOG_LINES_SHOWN_ON_FAILURE: usize = 30;

/// What a pipeline reports when it stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "named as in the log line")]
pub struct Counters {
    pub messages: u64,
    pub objects: u64,
    pub ignored_events: u64,
    pub records_read: u64,
    pub records_delivered: u64,
    pub records_dead_lettered: u64,
    pub skipped: u64,
    pub dead_letters: u64,
}

/// A `sluicebox run` process. The end of its log is printed if a test fails while it exists.
pub struct Worker {
    process: Process,
    http: Option<String>,
    _dir: Scratch,
}

impl Worker {
    /// Starts a worker and waits until it begins to receive.
    #[track_caller]
    pub fn start(file: &PipelineFile, aws: &AwsEndpoints) -> Self {
        let mut worker = Self::spawn(file, aws);
        worker.wait_for_log("pipeline started");
        worker
    }

    /// Starts a worker, with its HTTP server on a free port, and does not wait.
    pub fn spawn(file: &PipelineFile, aws: &AwsEndpoints) -> Self {
        let http = format!("127.0.0.1:{}", free_port().expect("find a port"));
        let text = file.clone().top(&format!("http = {http:?}")).text();
        Self::spawn_text(&text, aws, &[]).listening_at(http)
    }

    /// Notes the address that its text gives the HTTP server.
    pub fn listening_at(mut self, http: String) -> Self {
        self.http = Some(http);
        self
    }

    /// Starts a worker on exactly this text, with more environment variables, and does not wait.
    pub fn spawn_text(text: &str, aws: &AwsEndpoints, environment: &[(&str, &str)]) -> Self {
        let dir = Scratch::new("worker");
        let file = dir.path().join("pipeline.toml");
        std::fs::write(&file, text).expect("write a pipeline file");
        let mut command = Self::command(aws);
        Self::spawn_in(dir, command.arg("run").arg(file).envs(environment.iter().copied()))
    }

    /// Starts `command` as a worker whose log goes in `dir`, and does not wait.
    pub fn spawn_in(dir: Scratch, command: &mut Command) -> Self {
        let process = Process::spawn(command, &dir.path().join("log"));
        Self { process, http: None, _dir: dir }
    }

    /// The binary with no arguments yet: `SLUICEBOX_BIN`, or else the release build.
    pub fn command(aws: &AwsEndpoints) -> Command {
        let mut command = Command::new(xtask::sluicebox());
        // Tests run side by side, so none may take the default port.
        aws.apply_to(&mut command).env("SLUICEBOX_HTTP", "127.0.0.1:0");
        command
    }

    /// Its log lines so far.
    pub fn logs(&self) -> Vec<Value> {
        let output = self.output();
        output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Its warnings and errors, less any report that Kafka is failing, which is true of a broker on a busy machine.
    pub fn complaints(&self) -> Vec<Value> {
        let is_slow_broker = |line: &Value| line["level"] == "WARN" && line["service"] == "kafka";
        self.logs().into_iter().filter(|line| line["level"] != "INFO" && !is_slow_broker(line)).collect()
    }

    /// Waits for a log line with this `message`.
    #[track_caller]
    pub fn wait_for_log(&mut self, message: &str) {
        self.watch(&format!("the log says {message:?}"), |worker| worker.log(message).is_some());
    }

    fn log(&self, message: &str) -> Option<Value> {
        self.logs().into_iter().find(|line| line["message"] == message)
    }

    /// Like [`wait_until`], but fails at once if the worker ends.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        self.watch(what, |_| condition());
    }

    #[track_caller]
    fn watch(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        wait_until(what, || self.exit_status().is_some() || condition(self));
        if let Some(status) = self.exit_status() {
            panic!("the worker ended with {status} before {what}");
        }
    }

    /// Where its HTTP server answers.
    pub fn url(&self) -> String {
        format!("http://{}/", self.http.as_ref().expect("a known address"))
    }

    /// The status and body of its reply to a GET of `path`; nothing if it does not answer.
    pub fn get(&self, path: &str) -> Option<(u16, String)> {
        self.get_as("localhost", path)
    }

    /// Like [`get`](Self::get), for a client that knows the worker as `host`.
    pub fn get_as(&self, host: &str, path: &str) -> Option<(u16, String)> {
        let mut stream = TcpStream::connect(self.http.as_ref()?).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        let request = format!("GET {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).ok()?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).ok()?;
        let (head, body) = reply.split_once("\r\n\r\n")?;
        Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
    }

    /// Waits until `/readyz` answers with `status`, and gives the body.
    #[track_caller]
    pub fn wait_for_readyz(&mut self, status: u16) -> String {
        let mut body = None;
        self.watch(&format!("/readyz gives {status}"), |worker| {
            body = worker.get("/readyz").filter(|reply| reply.0 == status);
            body.is_some()
        });
        body.unwrap_or_default().1
    }

    /// Waits until `/readyz` fails for a reason that holds `cause`, and gives all its reasons. The first 503
    /// may have another, such as that the worker is starting.
    #[track_caller]
    pub fn wait_for_problem(&mut self, cause: &str) -> String {
        let mut problems = None;
        self.watch(&format!("/readyz says {cause:?}"), |worker| {
            problems = worker.get("/readyz").filter(|(status, body)| *status == 503 && body.contains(cause));
            problems.is_some()
        });
        problems.unwrap_or_default().1
    }

    /// Sends SIGTERM, then does as [`Self::stopped`].
    #[track_caller]
    pub fn stop(&mut self) -> Counters {
        self.signal("TERM");
        self.stopped()
    }

    /// Waits for the worker to end, demands exit status 0, and gives its counters.
    #[track_caller]
    pub fn stopped(&mut self) -> Counters {
        let status = self.wait();
        assert!(status.success(), "the worker ended with {status}");
        let line = self.log("pipeline stopped").expect("a \"pipeline stopped\" line");
        let count = |name: &str| line[name].as_u64().unwrap_or_else(|| panic!("no {name} in {line}"));
        Counters {
            messages: count("messages"),
            objects: count("objects"),
            ignored_events: count("ignored_events"),
            records_read: count("records_read"),
            records_delivered: count("records_delivered"),
            records_dead_lettered: count("records_dead_lettered"),
            skipped: count("skipped"),
            dead_letters: count("dead_letters"),
        }
    }
}

impl Deref for Worker {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Worker {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<&str> = output.lines().collect();
            let end = &lines[lines.len().saturating_sub(LOG_LINES_SHOWN_ON_FAILURE)..];
            eprintln!("--- end of the log of worker {}\n{}", self.id(), end.join("\n"));
        }
    }
}
