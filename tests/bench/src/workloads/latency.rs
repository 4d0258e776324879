//! One small object every 100 ms: from sending its notification to reading its last record.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::Message;
use sluicebox_harness::{Queue, TopicReader, logs};

use super::{Scale, Trial, Workload, small};
use crate::contender::{Contender, Task};
use crate::dataset::Dataset;
use crate::packing::Packing;
use crate::rig::Rig;
use crate::sample::{Metric, Sample, percentile};
use crate::target::Target;

const OBJECTS: u32 = 300;
/// Objects before those that count, which open the contender's connections and the reader's.
const LEAD_IN: u32 = 10;
const INTERVAL: Duration = Duration::from_millis(100);
/// The longest wait for a record.
const PATIENCE: Duration = Duration::from_secs(20);

pub const WORKLOAD: Workload = Workload {
    name: "latency",
    unit: "objects",
    contenders: Contender::WORKERS,
    targets: &[Target::best_peer(Metric::P99, 1.0)],
    prepare,
};

fn prepare(scale: Scale) -> Trial {
    let objects = LEAD_IN + scale.of(OBJECTS);
    let dataset = Dataset::new(objects, small::LINES_PER_OBJECT, Packing::Plain);
    Box::new(move |contender| run(contender, &dataset))
}

fn run(contender: Contender, dataset: &Dataset) -> Result<Sample> {
    let mut rig = Rig::start(contender, Task::new(WORKLOAD.name, Packing::Plain), None)?;
    small::WARM_UP.run(&mut rig)?;
    let mut seconds = Vec::new();
    let mut sample = rig.measure(|rig| {
        seconds = latencies(rig, dataset)?.split_off(LEAD_IN as usize);
        Ok(dataset.objects.len() as f64)
    })?;
    rig.stop_and_verify(dataset)?;
    for (metric, percent) in [(Metric::P50, 50), (Metric::P99, 99)] {
        let latency = percentile(seconds.clone(), percent).expect("at least one object");
        sample = sample.with(metric, latency);
    }
    Ok(sample)
}

/// Each object's latency in seconds.
fn latencies(rig: &Rig, dataset: &Dataset) -> Result<Vec<f64>> {
    let (queue, reader) = (&rig.queue, rig.topic.reader());
    thread::scope(|scope| {
        let sender = scope.spawn(|| send_on_schedule(queue, dataset));
        let readable = await_last_records(reader, dataset)?;
        let sent = sender.join().expect("send notifications");
        let pairs = sent.into_iter().zip(readable);
        Ok(pairs.map(|(from, to)| (to - from).as_secs_f64()).collect())
    })
}

/// Gives the moment at which each notification began to be sent.
fn send_on_schedule(queue: &Queue, dataset: &Dataset) -> Vec<Instant> {
    let mut due = Instant::now();
    let send = |object| {
        due += INTERVAL;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let sent = Instant::now();
        queue.announce([object]);
        sent
    };
    dataset.objects.iter().map(send).collect()
}

/// Gives the moment at which each object had been read whole.
fn await_last_records(mut reader: TopicReader, dataset: &Dataset) -> Result<Vec<Instant>> {
    let mut tally = dataset.tally();
    let mut last_progress = Instant::now();
    let mut readable = vec![last_progress; dataset.objects.len()];
    while tally.lost > 0 {
        ensure!(last_progress.elapsed() < PATIENCE, "{tally}");
        let Some(record) = reader.poll(INTERVAL) else {
            continue;
        };
        let (line, lost_before) = (record.payload().unwrap_or_default(), tally.lost);
        tally.add(line);
        if let Some((object, _)) = logs::identify(line).filter(|_| tally.lost < lost_before) {
            last_progress = Instant::now();
            readable[object as usize] = last_progress;
        }
    }
    Ok(readable)
}
