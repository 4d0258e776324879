//! Under exactly-once, a message only hands its objects to their owners, and is deleted once they are in the
//! work topic.

use std::sync::Arc;
use std::time::Duration;

use sluicebox_engine::Source;
use sluicebox_kafka::{Fleet, Work};
use sluicebox_s3::Notified;
use sluicebox_sqs::Lease;

use super::Ingest;
use super::job::{self, Job};
use crate::exactly_once::work_for;

/// Each partition of the work topic takes a request of its own, so work gathers while the last is stored, and
/// for a rest after it. The rest grows with the work, so a trickle is not held up.
const MOST_GATHERED: usize = 2000;
const REST_FOR_EACH: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_millis(500);
/// Each may hold a whole message for its dead letter.
const JOBS: usize = 8;

impl Ingest {
    /// Emits the leases whose work is stored.
    pub(super) fn announce(self: &Arc<Self>, jobs: Source<Job<Notified>>, fleet: &Fleet) -> Source<Lease> {
        let (ingest, [pacing, storing]) = (self.clone(), [fleet.clone(), fleet.clone()]);
        jobs.map_async(JOBS, move |job| ingest.clone().order(job, pacing.clone()))
            .collect(|started| started)
            .batch(MOST_GATHERED as u64, |job| vec![job], gather)
            .map_async(1, move |jobs| submit(storing.clone(), jobs))
            .map_concat(|leases| leases)
    }

    async fn order(
        self: Arc<Self>,
        Job { lease, work }: Job<Notified>,
        fleet: Fleet,
    ) -> Option<(Lease, Option<Work>)> {
        let object = match work {
            job::Work::Copy(_, object) => object,
            // Its owner rejects it, once.
            job::Work::Reject(Some(id), ..) => Notified { id, ..Notified::default() },
            job::Work::Reject(None, rejection, _) => {
                lease.start().then_some(())?;
                Box::pin(self.copier.dead_letters.reject(None, *rejection)).await;
                return Some((lease, None));
            }
            job::Work::Nothing => return lease.start().then_some((lease, None)),
        };
        fleet.room().await;
        lease.start().then(|| (lease, Some(work_for(object))))
    }
}

fn gather<T>(mut jobs: Vec<T>, job: T) -> Vec<T> {
    jobs.push(job);
    jobs
}

async fn submit(fleet: Fleet, jobs: Vec<(Lease, Option<Work>)>) -> Vec<Lease> {
    let (leases, work): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    let work = Vec::from_iter(work.into_iter().flatten());
    let rest = if leases.len() < MOST_GATHERED { REST_FOR_EACH * work.len() as u32 } else { Duration::ZERO };
    let (stored, ()) = tokio::join!(fleet.submit(&work), tokio::time::sleep(rest.min(LONGEST_REST)));
    let Err(error) = stored else { return leases };
    tracing::error!(%error, "cannot store work; the queue will offer it again");
    leases.into_iter().for_each(Lease::leave);
    Vec::new()
}
