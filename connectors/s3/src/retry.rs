//! Tells an outage from an object that alone is refused, and waits accordingly.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use sluicebox_aws::Failure;
use sluicebox_record::{Backoff, Cause, Health, Impact, ObjectId, Rejection, ServiceHealth};
use tokio::time::Instant;

/// Failures in a row that are an ordinary hiccup, not yet an outage.
const HICCUPS: u32 = 2;

/// How the store has been answering all downloads.
pub(crate) struct Standing {
    successes: AtomicU64,
    reachable: ServiceHealth,
    permitted: ServiceHealth,
    patience: Duration,
}

impl Standing {
    pub(crate) fn new(health: &Health, patience: Duration) -> Self {
        Self {
            successes: AtomicU64::new(0),
            reachable: health.service("s3", Impact::Trickle),
            // Only a neighbour can show whether the refusal is of one object, so receiving goes on.
            permitted: health.service("s3 access", Impact::Report),
            patience,
        }
    }

    /// The store gave a real answer about some object.
    pub(crate) fn answered(&self) {
        self.successes.fetch_add(1, Relaxed);
        self.reachable.working();
        self.permitted.working();
    }

    pub(crate) fn successes(&self) -> u64 {
        self.successes.load(Relaxed)
    }
}

/// The failures of one request that is being repeated.
#[derive(Default)]
pub(crate) struct Retry {
    backoff: Backoff,
    failures: u32,
    /// The store's successes at the last failure.
    successes: u64,
    parked_since: Option<Instant>,
}

impl Retry {
    /// Reports `failure` and gives the time to wait, or gives up on an object that alone is refused.
    /// `neighbours` says whether other objects have been read since this one was announced.
    pub(crate) fn after(
        &mut self,
        failure: &Failure,
        object: &ObjectId,
        neighbours: bool,
        standing: &Standing,
    ) -> Result<Duration, Rejection> {
        tracing::debug!(%object, %failure, "request failed");
        let successes = standing.successes();
        let alone = std::mem::replace(&mut self.successes, successes) == successes;
        self.failures += 1;
        if failure.is_outage() {
            if alone && self.failures > HICCUPS {
                standing.reachable.failing(format_args!("{object}: {failure}"));
            }
            return Ok(self.backoff.next_delay());
        }
        standing.reachable.working();
        let since = *self.parked_since.get_or_insert_with(|| {
            tracing::warn!(%object, %failure, "object is refused; parking it");
            Instant::now()
        });
        if !neighbours {
            standing.permitted.failing(format_args!("{object}: {failure}"));
        } else if since.elapsed() >= standing.patience {
            let message = format!("the store kept refusing this object while it served others: {failure}");
            return Err(Rejection::new(Cause::AccessDenied, message));
        }
        // Thousands may be parked, so they ask more and more seldom.
        Ok(self.backoff.next_delay().max((since.elapsed() / 10).min(Duration::from_secs(60))))
    }
}
