//! Connectors wait outages out. A person should not have to, before a service has answered once.

use std::time::Duration;

use sluicebox_record::Health;
use sluicebox_schema_registry::Registry;
use tokio::time::{sleep, timeout};

use crate::RunError;

/// Until it has answered once, a service's address is more likely wrong than the service down.
const PATIENCE: Duration = Duration::from_secs(20);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

/// Gives up on `connect`, whose connectors report to `health`, after 20 s or as soon as a service refuses.
pub async fn first_contact<T>(health: &Health, connect: impl Future<Output = T>) -> Result<T, RunError> {
    let silence = || format!("no answer within {} s; check the address", PATIENCE.as_secs());
    match timeout(PATIENCE, unless(|| health.refusal(), connect)).await {
        Ok(outcome) => outcome.map_err(RunError::Refused),
        Err(_) => Err(RunError::Unreachable(first_problem(health).unwrap_or_else(silence))),
    }
}

/// Gives up on `work` if the registry denies it. That may be first asked at any record, long after the start.
pub(crate) async fn unless_denied<T>(health: &Health, work: impl Future<Output = T>) -> Result<T, RunError> {
    unless(|| health.refusal_by(Registry::SERVICE), work).await.map_err(RunError::Refused)
}

/// Gives up on `work` at the first outage that `health` hears of.
pub(crate) async fn until_failing<T>(health: &Health, work: impl Future<Output = T>) -> Result<T, String> {
    unless(|| first_problem(health), work).await
}

/// Every client of a failing service reports much the same.
fn first_problem(health: &Health) -> Option<String> {
    health.reports().into_iter().filter(|report| report.essential).find_map(|report| Some(report.problem?.0))
}

async fn unless<T>(problem: impl Fn() -> Option<String>, work: impl Future<Output = T>) -> Result<T, String> {
    let mut work = Box::pin(work);
    loop {
        tokio::select! {
            done = &mut work => return Ok(done),
            () = sleep(LOOK_INTERVAL) => problem().map_or(Ok(()), Err)?,
        }
    }
}
