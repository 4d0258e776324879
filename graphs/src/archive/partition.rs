//! The graph for one partition, where it starts, and what its failures mean.

use std::ops::Range;
use std::sync::Arc;

use sluicebox_archive::{ArchiveError, Beginning, Claim, Markers, Report};
use sluicebox_engine::{BoxError, Completion, Flow, Keep, RunnableGraph, Sink, StreamError};
use sluicebox_kafka::{Assignment, ConsumeError, Start};

use super::{Archiver, identity};
use crate::consume::{PartitionWriter, Setback, Subscription, cut, until_revoked};

impl PartitionWriter for Archiver {
    fn subscription(&self) -> &Subscription {
        &self.subscription
    }

    async fn write(
        self: &Arc<Self>,
        assignment: &Assignment,
        started: impl FnOnce(),
    ) -> Result<(), StreamError> {
        let Some(graph) = until_revoked(assignment, self.partition_graph(assignment)).await else {
            return Ok(());
        };
        let graph = graph.map_err(StreamError::new)?;
        started();
        self.run(assignment, graph).await
    }

    fn setback(&self, error: &StreamError) -> Setback {
        match error.downcast_ref() {
            Some(ArchiveError::Fenced(_)) => Setback::Fenced,
            // Kafka lets nobody reset the offsets of a group that has members.
            _ => self.group_stop(error).map_or(Setback::Failed, Setback::Final),
        }
    }

    async fn renew(&self, assignment: &Assignment) -> Assignment {
        // Only a marker can tell a topic from its successor.
        if self.plan.exactly_once { assignment.renewed().await } else { assignment.clone() }
    }

    /// Dropped uploads are being aborted.
    async fn settled(&self) {
        self.archive.destination().settled().await;
    }
}

impl Archiver {
    async fn partition_graph(
        self: &Arc<Self>,
        assignment: &Assignment,
    ) -> Result<RunnableGraph<Completion<()>>, BoxError> {
        let (claim, log) = self.claim(assignment).await?;
        // A job that has nothing left to read needs no rows.
        let first = if self.setting.attended && claim.next_offset() >= log.end { log.end } else { log.start };
        let manifest = match &self.manifests {
            Some(manifests) => manifests.keep(assignment.partition()).await?,
            None => Flow::identity(),
        };
        let (counting, committing) = (self.clone(), assignment.clone());
        Ok((self.subscription.records(assignment, first, claim.next_offset()))
            .via(manifest)
            .via(claim.flow())
            .collect(move |report| counting.count(report))
            .named("archive")
            .to_mat(Sink::for_each(move |next_offset| committing.commit(next_offset)), Keep::right)
            .named("commit"))
    }

    /// Archives the partition up to its end. It does not compete with a writer that takes it over.
    pub(super) async fn copy(self: Arc<Self>, assignment: Assignment) -> Result<(), StreamError> {
        loop {
            let graph = self.partition_graph(&assignment).await.map_err(StreamError::new)?;
            match self.run(&assignment, graph).await {
                // The disk is left alone for a while now.
                Err(error) if matches!(error.downcast_ref(), Some(ArchiveError::Scratch(_))) => {}
                outcome => return outcome,
            }
        }
    }

    /// Runs a partition's graph. A log that was cut back may soon look whole again, so the marker is told.
    async fn run(
        &self,
        assignment: &Assignment,
        graph: RunnableGraph<Completion<()>>,
    ) -> Result<(), StreamError> {
        let Err(error) = graph.run_scoped(&self.setting.workers).await else { return Ok(()) };
        if let Some(offset) = cut(&error).filter(|_| self.plan.exactly_once) {
            let markers = Markers::new(self.archive.destination().clone());
            let recorded = markers.record_cut(assignment.partition(), &identity(assignment), offset).await;
            recorded.map_err(StreamError::new)?;
        }
        Err(error)
    }

    async fn claim(&self, assignment: &Assignment) -> Result<(Claim, Range<u64>), BoxError> {
        let start = async || self.start(assignment).await;
        let claim = self.archive.claim_from(assignment.partition(), &identity(assignment), start).await?;
        let log = assignment.current_log().await?;
        let claim = claim.check(&log).await?.with_shared_offsets(self.plan.consume.changelog.is_some());
        assignment.commit(claim.next_offset());
        Ok((claim, log))
    }

    /// Where a partition without a marker begins.
    async fn start(&self, assignment: &Assignment) -> Result<Beginning, BoxError> {
        if !self.plan.exactly_once
            && let Some(offset) = assignment.committed().await
        {
            return Ok(Beginning::at(offset));
        }
        let inherited = match &self.predecessor {
            Some(predecessor) => predecessor.next_offset(assignment).await?,
            None => None,
        };
        let offset = match inherited {
            Some(offset) => offset,
            None => self.first_offset(assignment).await?,
        };
        self.beginning(assignment, offset).await
    }

    /// Where the source's `start` says.
    async fn first_offset(&self, assignment: &Assignment) -> Result<u64, ConsumeError> {
        let start = &self.plan.consume.start;
        let offset = assignment.resolve(start).await?;
        // The group may have delivered at least once until now, and what it had not reached is owed.
        let may_skip = matches!(start, Start::Latest | Start::Time(_)) && !self.setting.attended;
        let committed = if may_skip { assignment.committed().await } else { None };
        Ok(committed.map_or(offset, |committed| committed.min(offset)))
    }

    /// What to tell the user, if `error` means that the offset of a pipeline without markers does not
    /// fit its log.
    fn group_stop(&self, error: &StreamError) -> Option<String> {
        let problem = match (error.downcast_ref(), error.downcast_ref()) {
            _ if self.plan.exactly_once => return None,
            (Some(ArchiveError::Stopped(partition, problem)), _) => {
                format!("{partition} is stopped: {problem}")
            }
            (
                _,
                Some(
                    ConsumeError::Truncated { .. }
                    | ConsumeError::OutsideLog { .. }
                    | ConsumeError::Deleted(_),
                ),
            ) => error.to_string(),
            _ => return None,
        };
        let group = &self.plan.consume.group;
        Some(format!(
            "{problem}; stop the workers, reset the offset of consumer group `{group}`, and start them"
        ))
    }

    /// Gives the offset that a commit has reached.
    fn count(&self, report: Report) -> Option<u64> {
        let counters = &self.setting.counters;
        match report {
            Report::Taken { records, tombstones } => {
                counters.records_read.add(records);
                counters.skipped.add(tombstones);
                None
            }
            Report::Committed(committed) => {
                counters.objects.add(committed.files);
                counters.bytes_written.add(committed.bytes);
                counters.records_delivered.add(committed.records);
                counters.records_dead_lettered.add(committed.dead_letters);
                counters.dead_letters.add(committed.dead_letters);
                Some(committed.next_offset)
            }
        }
    }
}
