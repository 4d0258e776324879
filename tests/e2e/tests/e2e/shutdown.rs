//! SIGTERM finishes what it can and releases the rest.

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{Depth, PrivateBroker, Worker};

use crate::support::{Job, leave_alone};

const SHORT_DRAIN: &str = r#"drain_timeout = "2s""#;

#[test]
fn work_in_hand_is_finished_and_acknowledged() {
    let job = Job::new();
    job.drop_logs(3, 1000);
    let hold = job.s3.add(Rule::new(Fault::Hold));
    let mut worker = job.start(&job.file());
    worker.wait_until("work has begun", || hold.hits() >= 3);

    worker.signal("TERM");
    worker.wait_for_problem("draining");
    hold.lift();

    assert_eq!(worker.stopped().records_delivered, 3000);
    assert!(job.queue.is_empty());
    job.expect_clean_delivery();
}

#[test]
fn unstarted_messages_are_released_while_the_others_drain() {
    let job = Job::new();
    job.drop_logs(600, 2);
    let hold = job.s3.add(Rule::new(Fault::Hold));
    let mut worker = job.start(&job.file().top(r#"drain_timeout = "10m""#));
    worker.wait_until("work has begun", || hold.hits() > 0);
    leave_alone(2);

    worker.signal("TERM");
    let started = || {
        let requests = job.s3.requests(|it| it.is("GET"));
        std::collections::HashSet::<String>::from_iter(requests.into_iter().map(|it| it.path)).len() as u64
    };
    worker.wait_until("only started messages are held", || job.queue.depth().in_flight <= started());
    hold.lift();
    worker.stopped();

    assert_eq!(job.queue.depth().in_flight, 0);
    job.run();
    job.expect_clean_delivery();
}

#[test]
fn work_that_misses_the_deadline_is_released() {
    let job = Job::new();
    job.drop_log("stuck", 100);
    job.drop_log("parked", 100);
    let hold = job.afflict("stuck", Fault::Hold);
    let denial = job.afflict("parked", Fault::s3_error(403, "AccessDenied"));
    let mut worker = job.start(&job.file().top(SHORT_DRAIN));
    worker.wait_until("work has begun", || hold.hits() > 0 && denial.hits() > 0);

    worker.stop();

    assert_eq!(job.queue.depth(), Depth { visible: 2, in_flight: 0 });
    hold.lift();
    denial.lift();
    job.run();
    job.expect_clean_delivery();
}

#[test]
fn a_message_that_a_last_long_poll_catches_is_not_left_hidden() {
    let job = Job::new();
    let object = job.put_log("late", 10);
    let mut worker = job.start(&job.file());
    worker.wait_until("it polls", || !job.sqs.requests(|it| it.is("ReceiveMessage")).is_empty());

    worker.signal("TERM");
    job.queue.announce([&object]);
    worker.stopped();

    assert_eq!(job.queue.depth().in_flight, 0);
}

#[test]
fn a_stalled_broker_does_not_keep_the_worker_from_stopping() {
    let broker = PrivateBroker::start();
    let job = Job::on(&broker);
    let mut worker = job.start(&job.file().top(SHORT_DRAIN));
    job.once_taken(&mut worker, 3, || drop(job.drop_logs(3, 1000)), || broker.proxy.stall());

    worker.stop();

    assert_eq!(job.queue.depth(), Depth { visible: 3, in_flight: 0 });
}

#[test]
fn an_unreachable_queue_does_not_keep_the_worker_from_stopping() {
    let job = Job::new();
    job.drop_log("log", 10);
    let hold =
        job.sqs.add(Rule::new(Fault::Hold).when(|it| it.is("DeleteMessage") || it.is("ChangeMessage")));
    let mut worker = job.start(&job.file().top(SHORT_DRAIN));
    worker.wait_until("it tries to delete", || hold.hits() > 0);

    worker.stop();
}

#[test]
fn a_worker_that_is_still_waiting_for_its_broker_stops_cleanly() {
    let job = Job::new();
    let hangs_up = sluicebox_harness::server::Server::start(|_| async {});
    let file = sluicebox_harness::PipelineFile::new(&hangs_up.address.to_string(), &job.queue.url, "logs");
    let mut worker = Worker::spawn(&file, &job.aws());
    worker.wait_for_readyz(503);

    worker.signal("TERM");

    assert_eq!(worker.wait().code(), Some(0));
}
