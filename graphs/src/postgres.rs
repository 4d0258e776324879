//! Kafka → a PostgreSQL table, exactly once.

use std::sync::Arc;

use sluicebox_engine::{BoxError, Completion, Keep, RunnableGraph, Sink, Source, StreamError};
use sluicebox_kafka::{Assignment, ConsumeError};
use sluicebox_postgres::{Claim, Database, Log, PostgresError, Written};
use sluicebox_record::TopicPartition;

use crate::RunError;
use crate::config::PostgresPlan;
use crate::consume::{PartitionWriter, Setback, Subscription, cut, draining, until_revoked};
use crate::copy::Setting;
use crate::decode::Decoding;

/// After this many dead letters, a transaction's are logged only if they pass a multiple of it.
const LOGGED_IN_FULL: u64 = 1000;

/// The connectors of one pipeline.
pub(crate) struct Loader {
    plan: PostgresPlan,
    setting: Setting,
    subscription: Subscription,
    database: Database,
}

impl Loader {
    /// Waits for as long as Kafka or the database is out of reach. The budget's `decoding` pool has to be
    /// this pipeline's alone.
    pub(crate) async fn connect(plan: &PostgresPlan, setting: &Setting) -> Result<Self, RunError> {
        let memory = Decoding::memory_left(&plan.consume, setting);
        let subscription = Subscription::connect(&plan.consume, setting).await?;
        let database = Database::open(plan.settings.clone(), memory, &setting.health).await;
        let database = database.map_err(|error| RunError::Input(error.to_string()))?;
        Ok(Self { plan: plan.clone(), setting: setting.clone(), subscription, database })
    }

    /// Writes every partition up to its present end. One that fails stops the job.
    pub(crate) async fn bounded(self: Arc<Self>) -> Result<RunnableGraph<Completion<()>>, RunError> {
        let consumer = self.subscription.consumer.clone();
        let partitions = consumer.partitions().await?;
        self.setting.total.get_or_init(|| partitions.iter().map(|it| it.log().end - it.log().start).sum());
        let at_once = 2 * self.plan.settings.connections;
        Ok(Source::from_iter(partitions)
            .map_async_unordered(at_once, move |assignment| self.clone().copy(assignment))
            .via(draining(consumer))
            .try_map_async(1, std::future::ready)
            .to_mat(Sink::ignore(), Keep::right))
    }

    /// `first` is where the log begins.
    fn partition_graph(
        self: &Arc<Self>,
        assignment: &Assignment,
        claim: &Claim,
        first: u64,
    ) -> RunnableGraph<Completion<()>> {
        let (counting, committing) = (self.clone(), assignment.clone());
        let partition = assignment.partition().clone();
        (self.subscription.records(assignment, first, claim.next_offset()))
            .via(claim.flow())
            .map(move |written| counting.count(&partition, written))
            .named("postgres")
            .to_mat(Sink::for_each(move |next_offset| committing.commit(next_offset)), Keep::right)
            .named("commit")
    }

    async fn copy(self: Arc<Self>, assignment: Assignment) -> Result<(), StreamError> {
        self.write(&assignment, || {}).await
    }

    async fn claim(&self, assignment: &Assignment, log: &Log) -> Result<Claim, BoxError> {
        let mut start = None;
        loop {
            if let Some(claim) = self.database.claim(log, start).await? {
                return Ok(claim);
            }
            start = Some(assignment.resolve(&self.plan.consume.start).await?);
        }
    }

    /// Gives the offset that a commit has reached.
    fn count(&self, partition: &TopicPartition, written: Written) -> u64 {
        let (counters, Written { delivered, stale, skipped, dead_letters, .. }) =
            (&self.setting.counters, &written);
        let before = counters.dead_letters.get();
        counters.records_read.add(delivered + stale + dead_letters);
        counters.records_delivered.add(*delivered);
        counters.records_filtered.add(*stale);
        counters.records_dead_lettered.add(*dead_letters);
        counters.dead_letters.add(*dead_letters);
        counters.skipped.add(*skipped);
        let is_logged = before < LOGGED_IN_FULL || before % LOGGED_IN_FULL + dead_letters >= LOGGED_IN_FULL;
        // The database's message may quote the record, so only the table has it.
        if let Some(first) = written.first_dead_letter.as_ref().filter(|_| is_logged) {
            let (offset, cause) = (first.position.map_or(0, |position| position.offset), first.cause);
            tracing::warn!(
                pipeline = self.plan.consume.name,
                "{dead_letters} more in table sluicebox_dead_letters, the first from {partition}, offset {offset} [{cause}]"
            );
        }
        written.next_offset
    }
}

impl PartitionWriter for Loader {
    fn subscription(&self) -> &Subscription {
        &self.subscription
    }

    async fn write(
        self: &Arc<Self>,
        assignment: &Assignment,
        started: impl FnOnce(),
    ) -> Result<(), StreamError> {
        let (cluster_id, topic_id) = (assignment.cluster_id().into(), assignment.topic_id().into());
        let log = Log { partition: assignment.partition().clone(), cluster_id, topic_id };
        let Some(claim) = until_revoked(assignment, self.claim(assignment, &log)).await else {
            return Ok(());
        };
        let claim = claim.map_err(StreamError::new)?;
        let outcome = async {
            let (offset, partition) = (claim.next_offset(), log.partition.clone());
            let log = assignment.current_log().await.map_err(StreamError::new)?;
            if !(log.start..=log.end).contains(&offset) {
                return Err(StreamError::new(ConsumeError::OutsideLog { partition, offset, log }));
            }
            started();
            assignment.commit(offset);
            self.partition_graph(assignment, &claim, log.start).run_scoped(&self.setting.workers).await
        };
        let Err(error) = outcome.await else { return Ok(()) };
        if let Some(offset) = cut(&error) {
            self.database.note_cut(&log, offset).await.map_err(StreamError::new)?;
        }
        match error.downcast_ref() {
            Some(ConsumeError::OutsideLog { .. }) => {
                let fix =
                    format!("set its `next_offset` in {} to where to go on", self.database.offsets_table());
                let remedy = sluicebox_postgres::Remedy { problem: error.to_string(), fix };
                Err(StreamError::new(PostgresError::Stopped(log.partition, remedy)))
            }
            _ => Err(error),
        }
    }

    fn setback(&self, error: &StreamError) -> Setback {
        match error.downcast_ref() {
            Some(PostgresError::Fenced(_)) => Setback::Fenced,
            _ => Setback::Failed,
        }
    }
}
