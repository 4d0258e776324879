//! The graph that makes a task's steps from an object's frames.

use std::sync::Arc;

use sluicebox_engine::{Keep, Materializer, Sink, Source};
use sluicebox_kafka::{Step, Stopped, Topic};
use sluicebox_record::{Decoded, RecordBatch, Rejection};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::Counters;
use crate::copy::internal;

pub(crate) trait Stepper: Send + 'static {
    /// Returns whether reading goes on.
    async fn step(&mut self, frame: Decoded) -> Result<bool, Stopped>;
}

/// A step that is being given its records.
#[derive(Default)]
pub(crate) struct Sending {
    step: Step,
    records: u64,
    skipped: u64,
}

impl Sending {
    pub(crate) fn add(&mut self, topic: &Topic, batch: RecordBatch) {
        self.records += batch.len() as u64;
        self.skipped += batch.skipped();
        self.step.send(topic, batch);
    }

    pub(crate) fn records(&self) -> u64 {
        self.records
    }

    /// Its records, and the `filtered` ones that were read with them, are counted once the step is committed.
    pub(crate) fn into_step(self, counters: &Arc<Counters>, filtered: u64) -> Step {
        let (Self { mut step, records, skipped }, counters) = (self, counters.clone());
        step.then(move || {
            counters.records_read.add(records);
            counters.records_delivered.add(records);
            counters.add_filtered(filtered);
            counters.skipped.add(skipped);
        });
        step
    }
}

/// Gives `stepper` back when the frames or its steps have ended, with any fault of ours that ended them. Such a
/// fault drops the step that was being made, and must not bring the object back for ever.
pub(crate) async fn step_through<S: Stepper>(
    frames: Source<Decoded>,
    stepper: Box<S>,
    workers: &Materializer,
) -> Result<(OwnedMutexGuard<Box<S>>, Option<Rejection>), Stopped> {
    let stepper = Arc::new(Mutex::new(stepper));
    let shared = stepper.clone();
    let step = move |frame| {
        let stepper = shared.clone();
        async move { stepper.lock().await.step(frame).await }
    };
    let steps = frames.try_map_async(1, step).take_while(|goes_on| *goes_on);
    let fault = match steps.to_mat(Sink::ignore(), Keep::right).named("transaction").run_scoped(workers).await
    {
        Err(error) if error.downcast_ref::<Stopped>().is_some() => return Err(Stopped),
        outcome => outcome.err().map(|error| internal(&error)),
    };
    Ok((stepper.lock_owned().await, fault))
}
