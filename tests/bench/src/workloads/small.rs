//! The cost of an object: 20,000 plain ones of 4 KB, from an S3 that takes 20 ms to reply.

use std::time::Duration;

use sluicebox_harness::proxy::Fault;

use super::{Scale, Workload};
use crate::contender::{Contender, Task};
use crate::dataset::Dataset;
use crate::drain::Drain;
use crate::packing::Packing;
use crate::sample::Metric;
use crate::target::Target;
use crate::warm_up::WarmUp;

const OBJECTS: u32 = 20_000;
/// Makes an object of 4 KB.
pub const LINES_PER_OBJECT: u32 = 13;
const S3_DELAY: Duration = Duration::from_millis(20);

/// Enough objects for a JVM to compile the work on each object.
pub const WARM_UP: WarmUp = WarmUp {
    objects: 5000,
    lines_per_object: LINES_PER_OBJECT,
    packing: Packing::Plain,
    longest: Duration::from_secs(75),
};

pub const WORKLOAD: Workload = Workload {
    name: "small",
    unit: "objects",
    contenders: Contender::WORKERS,
    targets: &[Target::best_peer(Metric::PerCpuSecond, 3.0), Target::best_peer(Metric::PerSecond, 2.0)],
    prepare: |scale| drain(scale).trial(),
};

pub fn drain(scale: Scale) -> Drain {
    let objects = scale.of(OBJECTS);
    Drain {
        task: Task::new(WORKLOAD.name, Packing::Plain),
        backlog: Dataset::new(objects, LINES_PER_OBJECT, Packing::Plain),
        work: objects.into(),
        warm_up: WARM_UP,
        s3_fault: Some(Fault::Delay(S3_DELAY)),
    }
}
