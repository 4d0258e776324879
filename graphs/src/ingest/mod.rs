//! SQS → S3 → records → Kafka. The graph for each object is in `copy`, or in `exactly_once`.

mod announce;
mod job;

use std::sync::Arc;

use sluicebox_aws::Aws;
use sluicebox_engine::{Completion, Keep, RunnableGraph};
use sluicebox_s3::VendorShape;
use sluicebox_sqs::Queue;
use tokio_util::sync::CancellationToken;

use crate::RunError;
use crate::config::IngestPlan;
use crate::copy::{self, Copier, JOBS, Setting};
use crate::exactly_once::Owner;

/// The connectors of one pipeline.
pub(crate) struct Ingest {
    queue: Queue,
    shape: Option<VendorShape>,
    copier: Arc<Copier>,
    /// Present under exactly-once.
    owner: Option<Arc<Owner>>,
}

impl Ingest {
    /// Waits for as long as Kafka is out of reach.
    pub(crate) async fn connect(
        IngestPlan { queue, shape, plan }: &IngestPlan,
        setting: &Setting,
    ) -> Result<Self, RunError> {
        let aws = Aws::load(sluicebox_sqs::region_of(queue), plan.access.as_deref()).await?;
        let stores = copy::stores(plan, &aws, setting).await?;
        let copier = Arc::new(Copier::connect(plan, &stores, false, setting).await?);
        let mut owner = None;
        if let Some((kafka, fleet)) = plan.kafka.as_ref().zip(plan.fleet.as_ref()) {
            owner = Some(Owner::connect(kafka, fleet, &copier, None, setting).await?);
        }
        Ok(Self { queue: Queue::new(&aws, queue, &setting.health), shape: shape.clone(), copier, owner })
    }

    /// A message is deleted when each of its jobs has ended. At the `deadline` of a drain, the jobs
    /// that have not are dropped, which aborts their graphs and hands their messages back.
    pub(crate) fn graph(self: &Arc<Self>, deadline: CancellationToken) -> RunnableGraph<Completion<u64>> {
        let [planning, admitting, running] = [self.clone(), self.clone(), self.clone()];
        let jobs = self.queue.source().named("sqs").map_concat(move |message| planning.plan(message));
        let leases = match &self.owner {
            None => jobs
                .map_async(1, move |job| admitting.clone().admit(job))
                .named("admit")
                .map_async_unordered(JOBS, move |job| running.clone().run(job))
                .collect(|finished| finished)
                .named("copy"),
            Some(owner) => {
                self.announce(jobs, &owner.fleet).named("announce").merge(owner.work().collect(|()| None))
            }
        };
        leases
            .take_until(|| deadline.cancelled_owned())
            .to_mat(self.queue.ack_sink(), Keep::right)
            .named("acknowledge")
    }
}
