//! Three workers on one queue, replaced while they work.

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{PrivateBroker, Worker};

use crate::support::Job;

const ROUNDS: usize = 6;
const OBJECTS_PER_ROUND: u32 = 30;
const LINES: u32 = 2000;

/// Keeps three workers busy, and each round hands one to `disturb` to be ended, then replaces it.
fn churn(job: &Job, mut disturb: impl FnMut(usize, Worker)) {
    // An object takes about two seconds, so a worker is nearly always in the middle of some.
    job.s3.add(Rule::new(Fault::RateCap(60_000)));
    let mut workers: Vec<_> = (0..3).map(|_| job.start(&job.file())).collect();
    for round in 0..ROUNDS {
        let before = job.topic.count();
        job.drop_logs(OBJECTS_PER_ROUND, LINES);
        let mut oldest = workers.remove(0);
        oldest.wait_until("records are flowing", || job.topic.count() > before);
        disturb(round, oldest);
        workers.push(job.start(&job.file()));
    }
    job.wait_until_empty(&mut workers[0]);
    for worker in &mut workers {
        worker.signal("TERM");
    }
    for worker in &mut workers {
        worker.stopped();
    }
}

#[test]
fn kills_and_a_broker_restart_lose_nothing() {
    let mut broker = PrivateBroker::start();
    let job = Job::on(&broker).with_visibility(4);

    churn(&job, |round, mut worker| {
        worker.signal("KILL");
        if round == ROUNDS / 2 {
            broker.restart();
        }
    });

    job.expect_dead_letters(&[]);
    job.tally().assert_at_least_once();
}

#[test]
fn sigterm_alone_duplicates_nothing() {
    let job = Job::new();

    churn(&job, |_, mut worker| {
        let counters = worker.stop();
        assert_eq!(counters.records_read, counters.records_delivered);
    });

    job.expect_clean_delivery();
}

#[test]
fn a_frozen_workers_messages_pass_to_another_and_it_wakes_unharmed() {
    let job = Job::new().with_visibility(6);
    job.drop_logs(5, 100);
    let hold = job.s3.add(Rule::new(Fault::Hold));
    let mut frozen = job.start(&job.file());
    frozen.wait_until("work has begun", || hold.hits() >= 5);
    frozen.signal("STOP");
    hold.lift();

    job.run();
    job.tally().assert_exactly_once();

    // Its receipt handles are stale now, and the queue refuses them.
    frozen.signal("CONT");
    job.drop_logs(5, 100);
    job.finish(frozen);
    job.tally().assert_at_least_once();
}
