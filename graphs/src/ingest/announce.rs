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

/// Each partition of the work topic takes a request of its own, so work is gathered first.
const GATHERED: (usize, Duration) = (1000, Duration::from_millis(250));
/// Each may hold a whole message for its dead letter.
const JOBS: usize = 8;
const REQUESTS: usize = 4;

impl Ingest {
    /// Emits the leases whose work is stored.
    pub(super) fn announce(self: &Arc<Self>, jobs: Source<Job<Notified>>, fleet: &Fleet) -> Source<Lease> {
        let (ingest, [pacing, storing]) = (self.clone(), [fleet.clone(), fleet.clone()]);
        jobs.map_async(JOBS, move |job| ingest.clone().order(job, pacing.clone()))
            .collect(|started| started)
            .grouped_within(GATHERED.0, GATHERED.1)
            .map_async_unordered(REQUESTS, move |jobs| submit(storing.clone(), jobs))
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
                self.copier.dead_letters.reject(None, *rejection).await;
                return Some((lease, None));
            }
            job::Work::Nothing => return lease.start().then_some((lease, None)),
        };
        fleet.room().await;
        lease.start().then(|| (lease, Some(work_for(object))))
    }
}

async fn submit(fleet: Fleet, jobs: Vec<(Lease, Option<Work>)>) -> Vec<Lease> {
    let (leases, work): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    let Err(error) = fleet.submit(&Vec::from_iter(work.into_iter().flatten())).await else { return leases };
    tracing::error!(%error, "cannot store work; the queue will offer it again");
    leases.into_iter().for_each(Lease::leave);
    Vec::new()
}
