//! SQS → S3 → records → Kafka, at least once. The graph for each object is in `copy`.

mod job;

use std::sync::Arc;

use sluicebox_aws::Aws;
use sluicebox_engine::{Completion, Keep, RunnableGraph};
use sluicebox_s3::VendorShape;
use sluicebox_sqs::Queue;
use tokio_util::sync::CancellationToken;

use crate::RunError;
use crate::config::IngestPlan;
use crate::copy::{self, Copier, Setting};

/// The budget limits the objects being read; this also bounds those that are parked.
const JOBS: usize = 4096;

/// The connectors of one pipeline.
pub(crate) struct Ingest {
    queue: Queue,
    shape: Option<VendorShape>,
    copier: Arc<Copier>,
}

impl Ingest {
    /// Waits for as long as Kafka is out of reach.
    pub(crate) async fn connect(
        IngestPlan { queue, shape, plan }: &IngestPlan,
        setting: &Setting,
    ) -> Result<Self, RunError> {
        let aws = Aws::load(sluicebox_sqs::region_of(queue), plan.role.as_deref()).await?;
        let stores = copy::stores(plan, &aws, setting).await?;
        let copier = Arc::new(Copier::connect(plan, &stores, false, setting).await?);
        Ok(Self { queue: Queue::new(&aws, queue, &setting.health), shape: shape.clone(), copier })
    }

    /// A message is deleted when each of its jobs has ended. At the `deadline` of a drain, the jobs
    /// that have not are dropped, which aborts their graphs and hands their messages back.
    pub(crate) fn graph(self: &Arc<Self>, deadline: CancellationToken) -> RunnableGraph<Completion<u64>> {
        let [planning, admitting, running] = [self.clone(), self.clone(), self.clone()];
        self.queue
            .source()
            .map_concat(move |message| planning.plan(message))
            .map_async(1, move |job| admitting.clone().admit(job))
            .map_async_unordered(JOBS, move |job| running.clone().run(job))
            .collect(|finished| finished)
            .take_until(|| deadline.cancelled_owned())
            .to_mat(self.queue.ack_sink(), Keep::right)
    }
}
