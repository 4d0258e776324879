//! What the HTTP port tells to whom.

use sluicebox_harness::proxy::Fault;
use sluicebox_harness::{Worker, block_on};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;

use crate::support::Job;

const KEY: &str = "salaries";

/// A worker with the key in an object in flight, in a cause of not being ready, and in a warning.
fn refused(job: &Job, setting: &str) -> Worker {
    job.drop_log(KEY, 1);
    job.afflict(KEY, Fault::s3_error(403, "AccessDenied"));
    let mut worker = job.start(&job.file().top(setting));
    worker.wait_for_problem(KEY);
    worker
}

/// The whole reply to a client whose address is not the machine's own.
fn get_from_elsewhere(worker: &Worker, path: &str) -> String {
    let address = worker.url().trim_start_matches("http://").trim_end_matches('/').parse().unwrap();
    block_on(async {
        let (socket, mut reply) = (TcpSocket::new_v4().unwrap(), String::new());
        socket.bind("127.0.0.2:0".parse().unwrap()).unwrap();
        let mut stream = socket.connect(address).await.unwrap();
        stream.write_all(format!("GET {path} HTTP/1.0\r\nhost: localhost\r\n\r\n").as_bytes()).await.unwrap();
        stream.read_to_string(&mut reply).await.unwrap();
        reply
    })
}

#[test]
fn keys_are_shown_only_on_the_workers_own_machine() {
    let job = Job::new();
    let worker = refused(&job, "");

    assert!(worker.get("/status").unwrap().1.contains(KEY));
    for (path, told) in
        [("/status", "\"objects_in_flight\":1"), ("/readyz", "not ready"), ("/metrics", "_ready 0")]
    {
        for reply in [get_from_elsewhere(&worker, path), worker.get_as("example.com", path).unwrap().1] {
            assert!(
                reply.contains(told) && !reply.contains(KEY) && !reply.contains(&job.bucket.name),
                "{reply}"
            );
        }
    }
    assert!(get_from_elsewhere(&worker, "/readyz").starts_with("HTTP/1.0 503"));
}

#[test]
fn a_public_port_shows_them_to_all() {
    let job = Job::new();
    let worker = refused(&job, "http_public = true");

    assert!(["/status", "/readyz"].iter().all(|path| get_from_elsewhere(&worker, path).contains(KEY)));
}
