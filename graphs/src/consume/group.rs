//! The graph over a group's assignments, and what happens when a partition fails.

use std::sync::Arc;
use std::time::Duration;

use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink, StreamError};
use sluicebox_kafka::Assignment;
use sluicebox_record::Backoff;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Subscription;

/// A group may assign any number; the budget bounds what they hold together.
const PARTITIONS: usize = 1 << 20;
/// A partition that fails after running for this long starts again without delay.
const LONG_RUN: Duration = Duration::from_secs(60);

/// The sink of a pipeline from Kafka.
pub(crate) trait PartitionWriter: Send + Sync + 'static {
    fn subscription(&self) -> &Subscription;

    /// Claims the partition, calls `started`, and writes from the stored offset until its source ends.
    async fn write(
        self: &Arc<Self>,
        assignment: &Assignment,
        started: impl FnOnce(),
    ) -> Result<(), StreamError>;

    /// What an error of [`write`](Self::write) means.
    fn setback(&self, error: &StreamError) -> Setback;

    /// The assignment for the next attempt. By default it follows a topic that was created again, which
    /// the stored offset has to tell from the old one.
    async fn renew(&self, assignment: &Assignment) -> Assignment {
        assignment.renewed().await
    }

    /// Waits for whatever outlasts the partitions' graphs.
    async fn settled(&self) {}
}

pub(crate) enum Setback {
    /// Another writer has claimed the partition, as happens in a rebalance.
    Fenced,
    /// It is reported until an attempt starts.
    Failed,
    /// No attempt can succeed before the user has done as this says.
    Final(String),
}

/// Writes what the group assigns, until it is drained. At the `deadline`, what is not committed is dropped.
pub(crate) fn group_graph<W: PartitionWriter>(
    writer: W,
    deadline: CancellationToken,
) -> RunnableGraph<Completion<u64>> {
    let writer = Arc::new(writer);
    let [keeping, leaving] = [writer.clone(), writer.clone()];
    (writer.subscription().consumer.assignments())
        .named("group")
        .map_async_unordered(PARTITIONS, move |assignment| keep(keeping.clone(), assignment))
        .take_until(|| deadline.cancelled_owned())
        .named("partitions")
        .fold(0, |count, ()| count + 1)
        .map_async(1, move |count| leave(leaving.clone(), count))
        .to_mat(Sink::head(), Keep::right)
        .named("leave")
}

/// Writes the partition for as long as it is assigned, starting again from its stored offset after a failure.
async fn keep<W: PartitionWriter>(writer: Arc<W>, mut assignment: Assignment) {
    let Subscription { plan, stopped, .. } = writer.subscription();
    let (pipeline, partition) = (&plan.name, assignment.partition().clone());
    let (mut backoff, mut trouble) = (Backoff::default(), None);
    loop {
        let began = Instant::now();
        let error = tokio::select! {
            outcome = writer.write(&assignment, || trouble = None) => outcome.err(),
            () = assignment.lost() => None,
        };
        let Some(error) = error else { return };
        match writer.setback(&error) {
            Setback::Fenced => tracing::info!(pipeline, %partition, "{error}"),
            Setback::Failed => {
                if trouble.replace(stopped.report(&error)).is_none() {
                    tracing::error!(pipeline, %partition, %error, "partition stopped");
                }
            }
            Setback::Final(error) => {
                let _trouble = stopped.report(&error);
                tracing::error!(pipeline, %partition, %error, "partition stopped");
                assignment.revoked().await;
                return;
            }
        }
        if began.elapsed() > LONG_RUN {
            backoff = Backoff::default();
        }
        let pause = async {
            backoff.wait().await;
            writer.renew(&assignment).await
        };
        let Some(renewed) = until_revoked(&assignment, pause).await else { return };
        assignment = renewed;
    }
}

/// Passes `outcome` on once the group is left.
pub(crate) async fn leave<W: PartitionWriter, T>(writer: Arc<W>, outcome: T) -> T {
    writer.subscription().consumer.closed().await;
    writer.settled().await;
    outcome
}

pub(crate) async fn until_revoked<T>(assignment: &Assignment, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = assignment.revoked() => None,
        outcome = work => Some(outcome),
    }
}
