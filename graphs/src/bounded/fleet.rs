//! A fleet whose only worker is this process, for as long as a job takes.

use std::time::Duration;

use sluicebox_engine::{Materializer, Sink, Source};
use sluicebox_kafka::Fleet;
use tokio::time::timeout;

use crate::RunError;

/// Runs `tasks` until `feed` has submitted all that it has and all of that is committed. If `stop` comes
/// first, what is unfinished stays in the fleet's topics for the next run.
pub(crate) async fn work_through(
    (fleet, tasks): (&Fleet, Source<()>),
    feed: impl Future<Output = Result<(), RunError>>,
    (stop, drain_timeout): (impl Future<Output = ()>, Duration),
    control: &Materializer,
) -> Result<(), RunError> {
    let mut working = tasks.run_with(Sink::ignore(), control);
    let finish = async {
        feed.await?;
        fleet.settled().await;
        Ok(())
    };
    let outcome = tokio::select! {
        outcome = finish => outcome,
        outcome = &mut working => return Err(outcome.map_or_else(super::failure, |()| RunError::Interrupted)),
        () = stop => Err(RunError::Interrupted),
    };
    fleet.leave();
    let _ = timeout(drain_timeout, working).await;
    outcome
}
