//! A worker as its operator sees it: metrics, `sluicebox status`, and the page in a real browser.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use serde_json::Value;
use sluicebox_harness::{Process, Scratch, Services, Worker, wait_until};

use super::Outcome;

const BROWSER_FLAGS: [&str; 11] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // This clock stands still during a request, so the page gets at least one answer.
    "--virtual-time-budget=200",
    "--dump-dom",
];

/// Waits until the first pipeline in `/status` meets `condition`, and gives the whole status.
#[track_caller]
pub fn wait_for_status(worker: &Worker, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
    let mut status = Value::Null;
    wait_until(what, || {
        status = worker.get("/status").map_or(Value::Null, |(_, json)| serde_json::from_str(&json).unwrap());
        !status.is_null() && condition(&status["pipelines"][0])
    });
    status
}

/// Whether a pipeline's `service` is failing for a reason that holds `cause`.
pub fn blames(pipeline: &Value, service: &str, cause: &str) -> bool {
    let mut services = pipeline["services"].as_array().unwrap().iter();
    services.any(|it| it["name"] == service && it["problem"].as_str().is_some_and(|it| it.contains(cause)))
}

/// Each sample, by its name and labels as they are written.
pub fn metrics(worker: &Worker) -> BTreeMap<String, f64> {
    let (_, text) = worker.get("/metrics").unwrap();
    let samples =
        text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    samples.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect()
}

pub fn status_command(address: &str) -> Outcome {
    Outcome::of(Worker::command(&Services::from_env().aws).args(["status", address]))
}

/// The page's markup once it has drawn a status.
#[track_caller]
pub fn page(worker: &Worker) -> String {
    let mut output = String::new();
    for _ in 0..3 {
        let folder = Scratch::new("browser");
        let is_root = folder.path().metadata().unwrap().uid() == 0;
        let mut command = xtask::debian::browser().unwrap();
        command.args(BROWSER_FLAGS).args(is_root.then_some("--no-sandbox"));
        command.arg(format!("--user-data-dir={}", folder.path().join("profile").display())).arg(worker.url());
        let mut process = Process::spawn(&mut command, &folder.path().join("log"));
        process.wait();
        output = process.output();
        if let Some((_, main)) = output.split_once("<main").filter(|(_, main)| main.contains("<section")) {
            return main.split_once("</main>").unwrap().0.to_owned();
        }
    }
    panic!("the page drew nothing: {output}")
}

#[track_caller]
pub fn expect_all(text: &str, hints: &[&str]) {
    assert!(hints.iter().all(|hint| text.contains(hint)), "{hints:?} in: {text}");
}
