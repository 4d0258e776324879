//! The job as a program of a user's own, built from the public API.

use std::process::Command;

use sluicebox_harness::proxy::{Fault, Rule};
use sluicebox_harness::{PrivateBroker, Process, Scratch, wait_until};

use crate::support::codecs::gzip;
use crate::support::{Job, leave_alone};

#[test]
fn a_custom_record_stage_leaves_acknowledgements_working() {
    let example = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples/redact");
    assert!(example.exists(), "run `cargo test --workspace --no-run` first");
    let (broker, dir) = (PrivateBroker::start(), Scratch::new("example"));
    let job = Job::on(&broker).with_visibility(6);
    let hold = job.s3.add(Rule::new(Fault::Hold));
    job.drop_object("calls", gzip(b"call 555 0100\nno number\n"));
    let mut command = Command::new(example);
    job.aws().apply_to(command.args([&job.queue.url, &job.brokers, &job.topic.name]));
    let mut program = Process::spawn(&mut command, &dir.path().join("log"));

    wait_until("the object is asked for", || hold.hits() > 0);
    broker.proxy.stall();
    hold.lift();
    leave_alone(7);
    assert_eq!(job.queue.depth().in_flight, 1, "the message is held until Kafka acknowledges");
    broker.proxy.restore();
    wait_until("the message is deleted", || job.queue.is_empty());

    program.signal("INT");
    assert!(program.wait().success());
    assert_eq!(program.output(), "1 messages done\n");
    job.expect_records(["call ### ####", "no number"]);
}
