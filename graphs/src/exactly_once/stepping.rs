//! The graph that makes a task's steps from an object's frames.

use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use sluicebox_engine::{
    Context, GraphStage, Inlet, Keep, Materializer, Promise, Sink, Source, StageResult, StreamError,
};
use sluicebox_kafka::{Step, Stopped, Topic};
use sluicebox_record::{Decoded, RecordBatch, Rejection};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::Counters;
use crate::copy::internal;

pub(crate) trait Stepper: Send + 'static {
    /// Returns whether reading goes on.
    async fn step(&mut self, frame: Decoded) -> Result<bool, Stopped>;

    /// Follows the last frame's step, on the thread that has the object in its cache.
    async fn finish(&mut self) -> Result<(), Stopped> {
        Ok(())
    }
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
    let steps = Sink::from_stage_mat("steps", move || {
        let ((promise, completion), stepper) = (Promise::new(), shared.clone());
        (move |input| Steps { input, stepper, making: None, promise }, completion)
    });
    let fault = match frames.to_mat(steps, Keep::right).named("transaction").run_scoped(workers).await {
        Err(error) if error.downcast_ref::<Stopped>().is_some() => return Err(Stopped),
        outcome => outcome.err().map(|error| internal(&error)),
    };
    Ok((stepper.lock_owned().await, fault))
}

struct Steps<S> {
    input: Inlet<Decoded>,
    stepper: Arc<Mutex<Box<S>>>,
    /// Gives whether more may follow.
    making: Option<LocalBoxFuture<'static, Result<bool, Stopped>>>,
    promise: Promise<()>,
}

impl<S: Stepper> GraphStage for Steps<S> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.set_keep_going(true);
        self.input.pull();
        Ok(())
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let (stepper, frame) = (self.stepper.clone(), self.input.grab());
        self.making = Some(async move { stepper.lock().await.step(frame).await }.boxed_local());
        self.on_wake(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if let Some(making) = &mut self.making {
            let Poll::Ready(goes_on) = making.poll_unpin(&mut ctx.task()) else { return Ok(()) };
            self.making = None;
            if !goes_on? {
                ctx.complete_stage();
                return Ok(());
            }
        }
        if !self.input.is_exhausted() {
            self.input.pull_if_idle();
            return Ok(());
        }
        let stepper = self.stepper.clone();
        self.making = Some(async move { stepper.lock().await.finish().await.map(|()| false) }.boxed_local());
        self.on_wake(ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        self.promise.settle(outcome);
    }
}
