//! Fleets of 1, 2, 4 and 8 workers on one queue, each with a slow link of its own to S3.
//!
//! The links stand in for separate machines: they are so slow that this one has cores to spare.
//! What is left to measure is how well workers share a queue, from a full one to an empty one.

use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Result, ensure};
use sluicebox_harness::proxy::Throttle;
use sluicebox_harness::{AwsEndpoints, PATIENCE, PipelineFile, Services, Worker, holds_within};

use super::{Scale, Trial, Workload};
use crate::contender::Contender;
use crate::dataset::Dataset;
use crate::packing::Packing;
use crate::rig::PARTITIONS;
use crate::sample::{Metric, Sample};

const BYTES_PER_SECOND: u64 = 500_000;
/// About 25 s of one link.
const OBJECTS_PER_WORKER: u32 = 400;
const LINES_PER_OBJECT: u32 = 100;
/// The default would have a worker open more downloads than its link serves before they time out.
const MEMORY: &str = "memory = '64MiB'";

pub const ONE: Workload = Workload {
    name: "scaling-1",
    unit: "records",
    contenders: &[Contender::Sluicebox],
    targets: &[],
    prepare: |scale| prepare(scale, 1),
};
pub const TWO: Workload = Workload { name: "scaling-2", prepare: |scale| prepare(scale, 2), ..ONE };
pub const FOUR: Workload = Workload { name: "scaling-4", prepare: |scale| prepare(scale, 4), ..ONE };
pub const EIGHT: Workload = Workload { name: "scaling-8", prepare: |scale| prepare(scale, 8), ..ONE };

/// The rate of the first run of one worker.
static ALONE: OnceLock<f64> = OnceLock::new();

fn prepare(scale: Scale, workers: u32) -> Trial {
    Box::new(move |_| {
        let rate = records_per_second(scale, workers)?;
        let alone = match ALONE.get() {
            Some(alone) => *alone,
            None if workers == 1 => rate,
            None => records_per_second(scale, 1)?,
        };
        let linear = ALONE.get_or_init(|| alone) * f64::from(workers);
        Ok(Sample::default().with(Metric::PerSecond, rate).with(Metric::OfLinear, rate / linear))
    })
}

fn records_per_second(scale: Scale, workers: u32) -> Result<f64> {
    let backlog = Dataset::new(workers * scale.of(OBJECTS_PER_WORKER), LINES_PER_OBJECT, Packing::Plain);
    let services = Services::from_env();
    let (queue, topic) = (services.queue(30), services.kafka.topic(PARTITIONS));
    let _dead_letters = topic.dead_letter_topic();
    let file = PipelineFile::new(&services.kafka.brokers, &queue.url, &topic.name).top(MEMORY);
    let links = Vec::from_iter((0..workers).map(|_| Throttle::start(&services.aws.s3, BYTES_PER_SECOND)));
    let start =
        |link: &Throttle| Worker::start(&file, &AwsEndpoints { s3: link.url(), ..services.aws.clone() });
    let mut fleet = Vec::from_iter(links.iter().map(start));

    signal(&mut fleet, "STOP");
    queue.announce(&backlog.objects);
    let started = Instant::now();
    signal(&mut fleet, "CONT");
    ensure!(holds_within(PATIENCE, || queue.is_empty()), "it hung:\n{}", fleet[0].output());
    let elapsed = started.elapsed();

    signal(&mut fleet, "TERM");
    let shares = Vec::from_iter(fleet.iter_mut().map(|worker| worker.stopped().objects));
    eprintln!("  objects of each worker: {shares:?}");
    let tally = backlog.tally().read(&topic);
    ensure!(tally.lost + tally.duplicates + tally.foreign == 0, "{tally}");
    Ok(backlog.records() as f64 / elapsed.as_secs_f64())
}

fn signal(fleet: &mut [Worker], name: &str) {
    fleet.iter_mut().for_each(|worker| worker.signal(name));
}
