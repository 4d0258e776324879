//! One object of 5 GB unpacked, from an S3 that gives each connection 80 MB a second.

use sluicebox_harness::logs;
use sluicebox_harness::proxy::Fault;

use super::{Scale, Trial, Workload, ingest};
use crate::contender::{Contender, Task};
use crate::dataset::Dataset;
use crate::drain::Drain;
use crate::packing::Packing;
use crate::sample::Metric;
use crate::target::Target;

const UNPACKED_BYTES: u64 = 5_000_000_000;
const BYTES_PER_SECOND: u64 = 80_000_000;

pub const PLAIN: Workload = Workload {
    name: "huge-plain",
    unit: "records",
    contenders: Contender::WORKERS,
    targets: &[Target::best_peer(Metric::PerSecond, 2.0)],
    prepare: |scale| prepare(scale, Packing::Plain),
};

pub const GZIP: Workload =
    Workload { name: "huge-gzip", prepare: |scale| prepare(scale, Packing::Gzip), ..PLAIN };

fn prepare(scale: Scale, packing: Packing) -> Trial {
    let bytes_per_thousand_lines = logs::lines(0, 1000).len() as u64;
    let lines = scale.of((UNPACKED_BYTES * 1000 / bytes_per_thousand_lines) as u32);
    let drain = Drain {
        task: Task::new("huge", packing),
        backlog: Dataset::new(1, lines, packing),
        work: lines.into(),
        warm_up: ingest::warm_up(packing),
        s3_fault: Some(Fault::RateCap(BYTES_PER_SECOND)),
    };
    drain.trial()
}
