//! What exactly-once costs: `ingest` and `small` against our own at-least-once. A run starts once the worker
//! owns every partition, and ends when the last transaction is committed.

use super::{Trial, Workload, ingest, small};
use crate::contender::{Contender, Task};
use crate::drain::Drain;
use crate::sample::Metric;
use crate::target::{Baseline, Target};

pub const INGEST: Workload = Workload {
    name: "exactly-once-ingest",
    unit: ingest::WORKLOAD.unit,
    contenders: &[Contender::Sluicebox, Contender::AtLeastOnce],
    targets: &[Target { metric: Metric::PerCpuSecond, baseline: Baseline::AtLeastOnce, ratio: 0.85 }],
    prepare: |scale| exactly_once(ingest::drain(scale)),
};

pub const SMALL: Workload = Workload {
    name: "exactly-once-small",
    unit: small::WORKLOAD.unit,
    prepare: |scale| exactly_once(small::drain(scale)),
    ..INGEST
};

fn exactly_once(drain: Drain) -> Trial {
    Drain { task: Task { exactly_once: true, ..drain.task }, ..drain }.trial()
}
