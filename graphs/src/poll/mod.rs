//! A polled bucket → records → Kafka. One worker at a time lists it (`lister`), and queues each difference
//! from the last listing (`compare`) as work for the fleet. The graph for each object is in `exactly_once`.

mod compare;
mod lister;
mod stored;

use std::sync::Arc;

use lister::Lister;
use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink};
use sluicebox_kafka::{Stopped, Task};
pub(crate) use stored::{Listed, last_listed};
use tokio_util::sync::CancellationToken;

use crate::RunError;
use crate::bounded::Listing;
use crate::config::{Objects, PollPlan};
use crate::copy::{Copier, JOBS, Setting};
use crate::exactly_once::{Owner, PolledJob};

/// The connectors of one pipeline.
pub(crate) struct Poller {
    plan: Arc<PollPlan>,
    lister: Arc<Lister>,
    owner: Arc<Owner>,
}

enum Job {
    List(Task),
    Doubt(Task),
    Object(PolledJob),
}

impl Poller {
    /// Waits for as long as Kafka is out of reach.
    pub(crate) async fn connect(poll: &PollPlan, setting: &Setting) -> Result<Self, RunError> {
        let (plan, from) = (&poll.plan, Objects::S3(poll.prefix.clone()));
        let (stores, listing) = Listing::connect(&from, plan, setting).await?;
        let (Listing::S3(s3, _), Some(kafka), Some(fleet)) = (listing, &plan.kafka, &plan.fleet) else {
            unreachable!("a polled bucket goes into Kafka, through a fleet")
        };
        let copier = Arc::new(Copier::connect(plan, &stores, false, setting).await?);
        let (owner, plan) =
            (Owner::connect(kafka, fleet, &copier, None, setting).await?, Arc::new(poll.clone()));
        let lister = Arc::new(Lister::new(plan.clone(), s3, owner.fleet.clone(), setting));
        Ok(Self { plan, lister, owner })
    }

    /// Runs this worker's tasks, of which one may be the listing, until it is drained.
    pub(crate) fn graph(self: &Arc<Self>, deadline: CancellationToken) -> RunnableGraph<Completion<u64>> {
        let [admitting, running] = [self.clone(), self.clone()];
        (self.owner.fleet.tasks())
            .named("tasks")
            .map_async(1, move |task| admitting.clone().admit(task))
            .named("admit")
            .collect(Result::ok)
            .map_async_unordered(JOBS, move |job| running.clone().run(job))
            .take_until(|| deadline.cancelled_owned())
            .to_mat(Sink::fold(0, |tasks, _| tasks + 1), Keep::right)
            .named("copy")
    }

    async fn admit(self: Arc<Self>, task: Task) -> Result<Job, Stopped> {
        Ok(if task.is_standing() {
            Job::List(task)
        } else if task.work().subject == self.plan.subject() {
            Job::Doubt(task)
        } else {
            Job::Object(self.owner.admit_polled(task, &self.plan).await?)
        })
    }

    async fn run(self: Arc<Self>, job: Job) -> Result<(), Stopped> {
        match job {
            Job::List(task) => task.run(Box::pin(self.lister.run(&task))).await?,
            Job::Doubt(task) => task.run(task.write(stored::note_doubt(task.work()))).await?,
            Job::Object(job) => self.owner.run_polled(job).await,
        }
    }
}
