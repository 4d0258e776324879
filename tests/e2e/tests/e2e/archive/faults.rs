//! One fault at a time, at a chosen request.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sluicebox_harness::proxy::{Fault, HttpProxy, Request, Rule};
use sluicebox_harness::{Process, Scratch, Services, wait_until};

use super::{Archive, all, is_completion, is_part, is_probe, through};
use crate::support::noise;

#[test]
fn a_crash_after_any_request_of_a_commit_loses_and_repeats_nothing() {
    let (archive, logs) = (Archive::new(1), Scratch::new("crash"));
    let is_write = |request: &Request| !is_probe(request) && !request.is("GET") && !request.is("HEAD");
    for step in 0.. {
        // Two files, so that some crashes leave one of them visible.
        let end = (step + 1) * 10;
        archive.produce(0, end - 10..end);
        let (proxy, writes) = (HttpProxy::start(&Services::from_env().aws.s3), AtomicU64::new(0));
        let hold = move |request: &Request| is_write(request) && writes.fetch_add(1, Relaxed) >= step;
        let held = proxy.add(Rule::new(Fault::Hold).when(hold));
        let mut command =
            archive.cp_command(&through(&proxy), &archive.url(), &["sink.partition_by=value.text"]);
        let mut doomed = Process::spawn(&mut command, &logs.path().join("log"));
        wait_until("the step is reached", || held.hits() > 0 || doomed.exit_status().is_some());
        drop(doomed);

        archive.cp(&["sink.flush.count=7"]).expect(0, &[]);
        assert_eq!(archive.stored(), all(0..1, 0..end), "after {step} writes");
        if held.hits() == 0 {
            // Take; create, part and complete for each file; commit; clear.
            return assert_eq!(step, 9, "{}", std::fs::read_to_string(logs.path().join("log")).unwrap());
        }
    }
}

#[test]
fn a_worker_that_wakes_after_its_successor_adds_nothing() {
    let (archive, logs) = (Archive::new(1), Scratch::new("frozen"));
    let proxy = HttpProxy::start(&Services::from_env().aws.s3);
    let held = proxy.add(Rule::new(Fault::Hold).when(is_part));
    archive.produce(0, 0..50);
    let mut frozen = Process::spawn(
        &mut archive.cp_command(&through(&proxy), &archive.url(), &[]),
        &logs.path().join("log"),
    );
    wait_until("the first worker uploads", || held.hits() > 0);

    archive.produce(0, 50..100);
    archive.cp(&[]).expect(0, &[]);
    held.lift();
    assert_eq!(frozen.wait().code(), Some(1));
    assert!(frozen.output().contains("taken over"), "{}", frozen.output());
    assert_eq!(archive.stored(), all(0..1, 0..100));
    assert!(!proxy.requests(|it| it.is("DELETE") && it.query.contains("uploadId")).is_empty());
}

#[test]
fn only_what_is_confirmed_is_committed() {
    let archive = Archive::new(1);
    let empty = Fault::Reply { status: 200, headers: Vec::new(), body: "  ".into() };
    let conflict = Fault::s3_error(409, "ConditionalRequestConflict");
    let is_commit = |request: &Request| request.if_match.is_some() && !is_probe(request);
    let rules = [
        Rule::new(Fault::s3_error(200, "InternalError")).when(is_completion),
        Rule::new(empty).when(is_completion),
        Rule::new(conflict.clone()).when(is_completion),
        Rule::new(Fault::LoseReply).when(is_completion),
        Rule::new(Fault::LoseReply).when(is_part),
        Rule::new(conflict).when(is_commit),
        Rule::new(Fault::LoseReply).when(is_commit),
    ];
    for (start, rule) in (0..).step_by(5).zip(rules) {
        archive.produce(0, start..start + 5);
        let rule = archive.s3.add(rule.times(2));
        archive.cp(&[]).expect(0, &[]);
        assert!(rule.hits() > 0 && archive.has_reached(0, start + 5));
        rule.lift();
    }
    assert_eq!(archive.stored(), all(0..1, 0..35));
}

#[test]
fn an_outage_longer_than_the_session_is_waited_out_in_the_group() {
    let archive = Archive::new(1);
    let mut worker = archive.worker("", "flush.count = 5");
    worker.wait_until("the partition is claimed", || archive.has_reached(0, 0));
    let outage = archive.s3.add(Rule::new(Fault::s3_error(503, "SlowDown")));
    archive.produce(0, 0..20);
    worker.wait_for_problem("503");
    crate::support::leave_alone(7);
    outage.lift();
    worker.wait_until("all is stored", || archive.has_reached(0, 20));
    worker.wait_for_readyz(200);
    assert_eq!(worker.stop().records_read, 20);
    assert_eq!(archive.stored(), all(0..1, 0..20));
}

#[test]
fn a_partition_revoked_after_its_first_part_aborts_the_upload() {
    let (archive, text) = (Archive::new(2), noise(100_000));
    (0..2).for_each(|partition| archive.produce_with(partition, 0..60, |_| text.clone()));
    let (top, sink) = ("memory = \"64MiB\"", "flush.count = 60");
    let held = archive.s3.add(Rule::new(Fault::Hold).when(|it| it.query.contains("partNumber=2")));
    let mut first = archive.worker(top, sink);
    first.wait_until("both uploads are under way", || held.hits() >= 2);

    let _second = super::spawn(&archive.file(top, sink), &Services::from_env().aws);
    let aborts = || archive.s3.requests(|it| it.is("DELETE") && it.query.contains("uploadId"));
    first.wait_until("an upload is aborted", || !aborts().is_empty());
    held.lift();
    first.wait_until("all is stored", || (0..2).all(|partition| archive.has_reached(partition, 60)));
    assert_eq!(archive.stored(), all(0..2, 0..60));
}
