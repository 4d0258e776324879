//! `ingest` from other formats, with other sizes of record, and with keys.

use std::time::Duration;

use super::{Scale, Trial, Workload};
use crate::contender::{Contender, Task};
use crate::dataset::Dataset;
use crate::drain::Drain;
use crate::packing::Packing;
use crate::sample::Metric;
use crate::target::Target;
use crate::warm_up::WarmUp;

const OBJECTS: u32 = 20;
const WARM_UP_OBJECTS: u32 = 4;
const LONGEST_WARM_UP: Duration = Duration::from_secs(10);

/// A case's name, its objects, and who takes part.
macro_rules! case {
    ($name:literal, $records:literal $packing:ident, $contenders:ident, keyed: $keyed:literal) => {
        Workload {
            name: $name,
            unit: "records",
            contenders: Contender::$contenders,
            targets: &[Target::best_peer(Metric::PerCpuSecond, 3.0)],
            prepare: |scale| {
                prepare(Task { keyed: $keyed, ..Task::new($name, Packing::$packing) }, $records, scale)
            },
        }
    };
}

pub const CSV: Workload = case!("formats-csv", 100_000 Csv, ALL, keyed: false);
pub const CLOUDTRAIL: Workload = case!("formats-cloudtrail", 100_000 CloudTrail, ALL, keyed: false);
pub const AVRO: Workload = case!("formats-avro", 100_000 Avro, WITH_SCHEMAS, keyed: false);
pub const PARQUET: Workload = case!("formats-parquet", 100_000 Parquet, WITH_SCHEMAS, keyed: false);
pub const XML: Workload = case!("formats-xml", 100_000 Xml, ALL, keyed: false);
pub const ZSTD: Workload = case!("formats-zstd", 100_000 Zstd, ALL, keyed: false);
pub const SHORT: Workload = case!("formats-50b", 200_000 Short, ALL, keyed: false);
pub const LONG: Workload = case!("formats-50kb", 800 Long, ALL, keyed: false);
pub const KEYED: Workload = case!("formats-keyed", 100_000 Gzip, ALL, keyed: true);

fn prepare(task: Task, lines_per_object: u32, scale: Scale) -> Trial {
    let backlog = Dataset::new(scale.of(OBJECTS), lines_per_object, task.packing);
    let warm_up = WarmUp {
        objects: WARM_UP_OBJECTS.min(scale.of(OBJECTS)),
        lines_per_object,
        packing: task.packing,
        longest: LONGEST_WARM_UP.mul_f64(scale.0),
    };
    Drain { task, work: backlog.records() as f64, backlog, warm_up, s3_fault: None }.trial()
}
