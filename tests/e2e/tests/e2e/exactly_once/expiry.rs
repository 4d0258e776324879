//! When the ledger forgets: through the library, because a pipeline file allows no less than 15 days.

use std::num::NonZeroU16;
use std::time::Duration;

use futures::StreamExt;
use sluicebox_harness::{Ledger, PATIENCE, Services, block_on};
use sluicebox_kafka::{Cluster, Fleet, FleetOptions, Step, Task, Work};
use sluicebox_record::Health;

use crate::support::leave_alone;

fn soon<T>(future: impl Future<Output = T>) -> T {
    block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("it happens in time")
}

fn finish(task: Task, mut step: Step) {
    step.finish();
    soon(task.commit(step)).unwrap();
}

#[test]
fn an_entry_outlasts_all_work_that_was_queued_within_its_retention() {
    let topic = Services::from_env().kafka.topic(1);
    let ledger = Ledger::of(&topic);
    let options = FleetOptions {
        name: ledger.name.clone(),
        create_with: Some(NonZeroU16::MIN),
        retention: Duration::from_secs(1),
        scratch: std::env::temp_dir(),
        standing: Vec::new(),
        feeder: None,
        family: None,
    };
    let cluster = Cluster::new(&topic.kafka.brokers, []).unwrap();
    let fleet = soon(Fleet::open(&cluster, options, Vec::new(), &Health::new("test"))).unwrap();
    let mut tasks = fleet.tasks().into_stream();
    let mut start = |subject: &str| {
        soon(fleet.submit(&[Work { subject: subject.into(), order: String::new() }])).unwrap();
        soon(tasks.next()).unwrap().unwrap()
    };
    let entries = |task: &Task| ["done", "lasting"].map(|name| task.entry(name).unwrap().is_some());

    let (slow, mut step) = (start("slow"), Step::default());
    step.put("done".into(), "");
    step.put_lasting("lasting".into(), "");
    finish(start("object"), step);
    leave_alone(2);
    finish(start("other"), Step::default());
    let early = start("object");
    assert_eq!(entries(&early), [true, true], "`slow` could have been a duplicate");

    finish(early, Step::default());
    finish(slow, Step::default());
    assert_eq!(entries(&start("object")), [false, true]);

    fleet.leave();
    soon(tasks.count());
    assert!(soon(fleet.snapshot()).unwrap().expired_before.is_some());
}
