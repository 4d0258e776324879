//! The graph that makes a task's steps from an object's frames.

use std::sync::Arc;

use sluicebox_engine::{Keep, Materializer, Sink, Source};
use sluicebox_kafka::Stopped;
use sluicebox_record::{Cause, Decoded, Rejection};
use tokio::sync::{Mutex, OwnedMutexGuard};

pub(crate) trait Stepper: Send + 'static {
    /// Returns whether reading goes on.
    async fn step(&mut self, frame: Decoded) -> Result<bool, Stopped>;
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
        outcome => outcome.err().map(|error| Rejection::new(Cause::Internal, error.to_string())),
    };
    Ok((stepper.lock_owned().await, fault))
}
