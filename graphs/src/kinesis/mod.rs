//! A Kinesis stream → records → Kafka. One worker at a time follows the stream's shards (`lineage`), and
//! queues each as work for the fleet once its parents are committed. The graph for a shard is in `shard`.

mod bounded;
mod draft;
mod lineage;
mod outlet;
mod shard;
mod stored;

use std::sync::Arc;

pub(crate) use bounded::job;
use lineage::Lineage;
use outlet::Outlet;
use shard::Reading;
use sluicebox_aws::Aws;
use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink, StreamError};
use sluicebox_kafka::{Fleet, Start, Step, Stopped, Task};
use sluicebox_kinesis::{KinesisError, Position, Stream};
use stored::{Checkpoint, Identity, Order};
use tokio_util::sync::CancellationToken;

use crate::RunError;
use crate::config::StreamPlan;
use crate::copy::{Copier, Setting, Stores};

/// A partition of the ledger runs 4,096 tasks, and a shard that had to wait for a place would wait for ever.
const SHARDS_PER_PARTITION: u64 = 2048;

/// The connectors of one pipeline or job.
struct Connectors {
    plan: StreamPlan,
    stream: Stream,
    copier: Copier,
    /// Where the plan says to start, as of now.
    beginning: Position,
}

/// One worker's part in a pipeline.
struct Follower {
    connectors: Arc<Connectors>,
    fleet: Fleet,
    lineage: Lineage,
}

/// Why a task has not come to its end.
#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error(transparent)]
    Stopped(#[from] Stopped),
    #[error("{0}; to read it from its `start`, set a new `ledger.name`")]
    OtherStream(String),
    #[error("the ledger holds what is not of a stream, or is of a later release; set another `ledger.name`")]
    Unreadable,
    #[error(transparent)]
    Failed(StreamError),
}

impl From<KinesisError> for Halt {
    fn from(error: KinesisError) -> Self {
        match error {
            KinesisError::Recreated(_) => Self::OtherStream(error.to_string()),
            error => Self::Failed(StreamError::new(error)),
        }
    }
}

impl From<StreamError> for Halt {
    fn from(error: StreamError) -> Self {
        match error.downcast_ref::<KinesisError>() {
            Some(error) => error.clone().into(),
            None if error.downcast_ref::<Stopped>().is_some() => Stopped.into(),
            None => Self::Failed(error),
        }
    }
}

impl From<KinesisError> for RunError {
    fn from(error: KinesisError) -> Self {
        match error {
            KinesisError::Missing(_) => Self::Input(error.to_string()),
            _ => Self::Refused(error.to_string()),
        }
    }
}

/// The graph that runs this worker's tasks until it is drained. It waits for as long as a service is out of reach.
pub(crate) async fn pipeline(
    plan: &StreamPlan,
    setting: &Setting,
    deadline: CancellationToken,
) -> Result<RunnableGraph<Completion<u64>>, RunError> {
    let follower = Arc::new(Follower::connect(plan, setting).await?);
    // A shard's task may never end, so none may have to wait for another.
    Ok((follower.fleet.tasks())
        .named("shards")
        .try_map_async_unordered(usize::MAX, move |task| follower.clone().run(task))
        .take_until(|| deadline.cancelled_owned())
        .to_mat(Sink::fold(0, |tasks, ()| tasks + 1), Keep::right)
        .named("read"))
}

impl Connectors {
    /// Printed records are in an `envelope` or bare.
    async fn connect(plan: &StreamPlan, envelope: bool, setting: &Setting) -> Result<Arc<Self>, RunError> {
        let Setting { budget, health, attended, .. } = setting;
        let aws = Aws::load(plan.region.as_deref(), plan.plan.access.as_deref()).await?;
        let stream = Stream::open(&aws, &plan.stream, &budget.downloads, health, *attended).await?;
        let now = stream.opened().time;
        let since = match plan.start {
            Start::Time(time) if time.as_second() * 1000 > now => {
                return Err(RunError::Input(format!(
                    "`start` is {time}, and a stream cannot be read from the future"
                )));
            }
            Start::Time(time) => Some(time.as_millisecond().max(0)),
            Start::Latest => Some(now),
            _ => None,
        };
        let copier = Copier::connect(&plan.plan, &Stores::new(), envelope, setting).await?;
        Ok(Arc::new(Self { plan: plan.clone(), beginning: stream.beginning(since), stream, copier }))
    }

    fn identity(&self) -> Identity {
        Identity::new(self.stream.name(), self.stream.opened().created)
    }

    /// Fails unless what the ledger holds is about this very stream.
    fn recognise(&self, stored: &Identity) -> Result<(), Halt> {
        let own = self.identity();
        match () {
            () if stored.version != own.version => Err(Halt::Unreadable),
            () if stored.name != own.name => Err(Halt::OtherStream(format!(
                "the ledger is of stream `{}`, not of `{}`",
                stored.name, own.name
            ))),
            () if stored.created != own.created => Err(KinesisError::Recreated(own.name).into()),
            () => Ok(()),
        }
    }
}

impl Follower {
    async fn connect(plan: &StreamPlan, setting: &Setting) -> Result<Self, RunError> {
        let connectors = Connectors::connect(plan, false, setting).await?;
        let (Some(kafka), Some(options)) = (&plan.plan.kafka, &plan.plan.fleet) else {
            unreachable!("a stream is followed into Kafka, through a fleet")
        };
        let shards = connectors.stream.opened().open_shards;
        let needed = shards.div_ceil(SHARDS_PER_PARTITION);
        if options.create_with.is_some_and(|partitions| u64::from(partitions.get()) < needed) {
            return Err(RunError::Input(format!(
                "{shards} shards need `ledger.partitions` of {needed} or more"
            )));
        }
        let fleet =
            Fleet::open(&kafka.cluster, options.clone(), connectors.copier.topics(), &setting.health).await?;
        Ok(Self { lineage: Lineage::new(connectors.clone()), connectors, fleet })
    }

    async fn run(self: Arc<Self>, task: Task) -> Result<(), Halt> {
        match task.run(Box::pin(self.work(&task))).await {
            Err(Stopped) | Ok(Err(Halt::Stopped(_))) => Ok(()),
            Ok(outcome) => outcome,
        }
    }

    async fn work(&self, task: &Task) -> Result<(), Halt> {
        if task.is_standing() {
            return self.lineage.follow(task).await;
        }
        match stored::read(&task.work().order)? {
            Order::Ended { shard, through } => Ok(self.lineage.note_end(task, &shard, through).await?),
            Order::Read { stream, from } => {
                self.connectors.recognise(&stream)?;
                let (shard, stored) = (&task.work().subject, task.entry(stored::CHECKPOINT)?);
                let checkpoint = stored.map_or(Ok(Checkpoint::at(from)), |entry| stored::read(&entry))?;
                if checkpoint.ended {
                    // A group that has lost its offsets does old work again.
                    let mut step = Step::default();
                    checkpoint.add_to(&mut step, shard);
                    return Ok(task.write(step).await?);
                }
                let reading = Reading::new(&self.connectors, shard, checkpoint, Outlet::Fleet(task.clone()));
                Ok(reading.run(None).await.map(drop)?)
            }
        }
    }
}
