//! Tells an outage from an object that alone is refused, and waits accordingly.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use sluicebox_aws::Failure;
use sluicebox_record::{Backoff, Cause, Health, Impact, ObjectId, Rejection, ServiceHealth};
use tokio::time::Instant;

/// Failures in a row that are an ordinary hiccup, not yet an outage.
pub(crate) const HICCUPS: u32 = 2;
/// When this many objects in a row are refused, the permissions are taken to be at fault.
const REFUSALS_IN_AN_OUTAGE: u64 = 2000;
const LONGEST_PARKING: Duration = Duration::from_secs(60);

/// How the store has been answering all downloads.
pub(crate) struct Standing {
    answers: AtomicU64,
    refused_in_a_row: AtomicU64,
    reachable: ServiceHealth,
    some_permitted: ServiceHealth,
    any_permitted: ServiceHealth,
    patience: Option<Duration>,
}

impl Standing {
    pub(crate) fn new(health: &Health, patience: Option<Duration>) -> Self {
        Self {
            answers: AtomicU64::new(0),
            refused_in_a_row: AtomicU64::new(0),
            reachable: health.service("s3", Impact::Trickle),
            // Only a neighbour can show whether the refusal is of one object, so receiving goes on.
            some_permitted: health.service("s3 access", Impact::Report),
            any_permitted: health.service("s3 permissions", Impact::Trickle),
            patience,
        }
    }

    /// The store gave a real answer to a request about some object.
    pub(crate) fn answered(&self) {
        self.answers.fetch_add(1, Relaxed);
        self.refused_in_a_row.store(0, Relaxed);
        [&self.reachable, &self.some_permitted, &self.any_permitted]
            .into_iter()
            .for_each(ServiceHealth::working);
    }

    pub(crate) fn listing_failed(&self, prefix: &crate::Prefix, failure: &Failure, failures: u32) {
        if failures > HICCUPS {
            self.reachable.failing(format_args!("listing {prefix}: {failure}"));
        }
    }

    pub(crate) fn listed(&self) {
        self.reachable.working();
    }

    pub(crate) fn answers(&self) -> u64 {
        self.answers.load(Relaxed)
    }
}

/// The failures of one request that is being repeated.
#[derive(Default)]
pub(crate) struct Retry {
    backoff: Backoff,
    failures: u32,
    /// The answers about other objects, at the last failure.
    neighbours: u64,
    parked_since: Option<Instant>,
    /// Since when others are known to be served while this one is refused.
    singled_out_since: Option<Instant>,
}

impl Retry {
    /// Reports `failure` and gives the time to wait, or gives up on an object that alone is refused.
    /// `neighbours` counts the store's answers about other objects.
    pub(crate) fn after(
        &mut self,
        failure: &Failure,
        object: &ObjectId,
        neighbours: u64,
        standing: &Standing,
    ) -> Result<Duration, Rejection> {
        tracing::debug!(%object, %failure, "request failed");
        let alone = std::mem::replace(&mut self.neighbours, neighbours) == neighbours;
        self.failures += 1;
        if failure.is_outage() {
            if alone && self.failures > HICCUPS {
                standing.reachable.failing(format_args!("{object}: {failure}"));
            }
            return Ok(self.backoff.next_delay());
        }
        standing.reachable.working();
        let Some(patience) = standing.patience else {
            let refused =
                || Rejection::new(Cause::AccessDenied, format!("the store refused this object: {failure}"));
            return (self.failures <= HICCUPS).then(|| self.backoff.next_delay()).ok_or_else(refused);
        };
        if self.parked_since.is_some() && !alone {
            self.singled_out_since.get_or_insert_with(Instant::now);
        }
        let parked = self.parked_since.get_or_insert_with(|| park(failure, object, standing)).elapsed();
        match self.singled_out_since {
            Some(since) if since.elapsed() >= patience => {
                let message =
                    format!("the store kept refusing this object while it served others: {failure}");
                return Err(Rejection::new(Cause::AccessDenied, message));
            }
            None if self.failures > HICCUPS => {
                standing.some_permitted.failing(format_args!("{object}: {failure}"))
            }
            _ => {}
        }
        // Thousands may be parked, so they ask more and more seldom.
        Ok(self.backoff.next_delay().max((parked / 10).min(LONGEST_PARKING)))
    }

    /// Whether the failures have gone on for too long to keep others waiting.
    pub(crate) fn is_lasting(&self) -> bool {
        self.parked_since.is_some() || self.failures > HICCUPS
    }
}

fn park(failure: &Failure, object: &ObjectId, standing: &Standing) -> Instant {
    tracing::warn!(%object, %failure, "object is refused; parking it");
    if standing.refused_in_a_row.fetch_add(1, Relaxed) + 1 >= REFUSALS_IN_AN_OUTAGE {
        standing
            .any_permitted
            .failing(format_args!("every object is refused, the last being {object}: {failure}"));
    }
    Instant::now()
}
