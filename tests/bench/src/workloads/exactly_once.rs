//! What exactly-once costs: `ingest` and `small` against our own at-least-once.

use super::{Scale, Trial, Workload, ingest, small};
use crate::contender::{Contender, Task};
use crate::drain::Drain;
use crate::rig::Rig;
use crate::sample::Metric;
use crate::target::{Baseline, Target};

/// From when the worker owns every partition until its last commit.
pub const INGEST: Workload = Workload {
    name: "exactly-once-ingest",
    unit: ingest::WORKLOAD.unit,
    contenders: &[Contender::Sluicebox, Contender::AtLeastOnce],
    targets: &[Target { metric: Metric::PerCpuSecond, baseline: Baseline::AtLeastOnce, ratio: 0.85 }],
    prepare: |scale| exactly_once(ingest::drain(scale)).trial(),
};

/// In steady state: the middle half of a backlog of twice the size.
pub const SMALL: Workload = Workload {
    name: "exactly-once-small",
    unit: small::WORKLOAD.unit,
    prepare: |Scale(factor)| middle_half(exactly_once(small::drain(Scale(2.0 * factor)))),
    ..INGEST
};

/// The same for an idle worker, with the time that it takes to gather speed and to finish.
pub const BURST: Workload = Workload {
    name: "exactly-once-burst",
    targets: &[],
    prepare: |scale| exactly_once(small::drain(scale)).trial(),
    ..SMALL
};

fn exactly_once(drain: Drain) -> Drain {
    Drain { task: Task { exactly_once: true, ..drain.task }, ..drain }
}

/// Each object takes one request.
fn middle_half(drain: Drain) -> Trial {
    let quarter = drain.work as u64 / 4;
    Box::new(move |contender| {
        let mut rig = Rig::start(contender, drain.task, drain.s3_fault.clone())?;
        rig.enqueue_while_paused(&drain.backlog);
        rig.process.signal("CONT");
        rig.requests(quarter)?;
        let sample = rig.measure(|rig| {
            let before = rig.requests(quarter)?;
            Ok((rig.requests(3 * quarter)? - before) as f64)
        })?;
        rig.work_off_queue()?;
        rig.stop_and_verify(&drain.backlog)?;
        Ok(sample)
    })
}
