//! The main job: 64 gzip objects of 100,000 lines.

use std::time::Duration;

use super::{Scale, Workload};
use crate::contender::{Contender, Task};
use crate::dataset::Dataset;
use crate::drain::Drain;
use crate::packing::Packing;
use crate::sample::Metric;
use crate::target::{Baseline, Target};
use crate::warm_up::WarmUp;

const OBJECTS: u32 = 64;
const LINES_PER_OBJECT: u32 = 100_000;

pub const WORKLOAD: Workload = Workload {
    name: "ingest",
    unit: "records",
    contenders: Contender::ALL,
    targets: &[
        Target::best_peer(Metric::PerCpuSecond, 3.0),
        Target::best_peer(Metric::PerSecond, 1.0),
        Target { metric: Metric::PerCpuSecond, baseline: Baseline::Floor, ratio: 0.6 },
    ],
    prepare: |scale| drain(scale).trial(),
};

/// Enough objects for a JVM to compile the work on each line.
pub fn warm_up(packing: Packing) -> WarmUp {
    WarmUp { objects: 16, lines_per_object: LINES_PER_OBJECT, packing, longest: Duration::from_secs(20) }
}

pub fn drain(scale: Scale) -> Drain {
    let backlog = Dataset::new(scale.of(OBJECTS), LINES_PER_OBJECT, Packing::Gzip);
    Drain {
        task: Task::new(WORKLOAD.name, Packing::Gzip),
        work: backlog.records() as f64,
        backlog,
        warm_up: warm_up(Packing::Gzip),
        s3_fault: None,
    }
}
