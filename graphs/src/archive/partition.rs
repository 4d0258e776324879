//! The graph for one partition, and what happens when it fails.

use std::sync::Arc;
use std::time::Duration;

use sluicebox_archive::{ArchiveError, Claim, Markers, Report};
use sluicebox_engine::{BoxError, Completion, Flow, Keep, RunnableGraph, Sink, StreamError};
use sluicebox_kafka::{Assignment, ConsumeError};
use sluicebox_record::{Backoff, Consumed};
use tokio::time::Instant;

use super::{Archiver, identity};
use crate::copy::count;

/// A partition that fails after running for this long starts again without delay.
const LONG_RUN: Duration = Duration::from_secs(60);

impl Archiver {
    async fn partition_graph(
        self: &Arc<Self>,
        assignment: &Assignment,
    ) -> Result<RunnableGraph<Completion<()>>, BoxError> {
        let claim = self.claim(assignment).await?;
        let manifest = match &self.manifests {
            Some(manifests) => manifests.keep(assignment.partition()).await?,
            None => Flow::identity(),
        };
        let ([shaping, counting], committing) = ([self.clone(), self.clone()], assignment.clone());
        Ok(assignment
            .source(claim.next_offset())
            .via(self.decoding.flow())
            .map(move |consumed| shaping.shape(consumed))
            .via(manifest)
            .via(claim.flow())
            .collect(move |report| counting.count(report))
            .to_mat(Sink::for_each(move |next_offset| committing.commit(next_offset)), Keep::right))
    }

    /// Archives the partition for as long as it is assigned, starting again from its marker after a failure.
    pub(super) async fn keep(self: Arc<Self>, assignment: Assignment) {
        let (pipeline, partition) = (&self.plan.consume.name, assignment.partition());
        let (mut backoff, mut trouble) = (Backoff::default(), None);
        loop {
            let started = Instant::now();
            let attempt = async {
                let Some(graph) = until_revoked(&assignment, self.partition_graph(&assignment)).await else {
                    return Ok(());
                };
                let graph = graph.map_err(StreamError::new)?;
                trouble = None;
                graph.run_scoped(&self.setting.workers).await
            };
            let error = tokio::select! {
                outcome = attempt => outcome.err(),
                () = assignment.lost() => None,
            };
            let Some(error) = error else { return };
            if matches!(error.downcast_ref(), Some(ArchiveError::Fenced(_))) {
                tracing::info!(pipeline, %partition, "another writer has taken the marker; open files are dropped");
            } else if trouble.replace(self.stopped.report(&error)).is_none() {
                tracing::error!(pipeline, %partition, %error, "partition stopped");
            }
            if started.elapsed() > LONG_RUN {
                backoff = Backoff::default();
            }
            if until_revoked(&assignment, self.pause(&assignment, &error, &mut backoff)).await.is_none() {
                return;
            }
        }
    }

    /// Archives the partition up to its end. It does not compete with a writer that takes it over.
    pub(super) async fn copy(self: Arc<Self>, assignment: Assignment) -> Result<(), StreamError> {
        loop {
            let graph = self.partition_graph(&assignment).await.map_err(StreamError::new)?;
            match graph.run_scoped(&self.setting.workers).await {
                // The disk is left alone for a while now.
                Err(error) if matches!(error.downcast_ref(), Some(ArchiveError::Scratch(_))) => {}
                outcome => return outcome,
            }
        }
    }

    async fn claim(&self, assignment: &Assignment) -> Result<Claim, BoxError> {
        let start = async || {
            let committed = if self.plan.exactly_once { None } else { assignment.committed().await };
            match committed {
                Some(offset) => Ok::<_, BoxError>(offset),
                None => Ok(assignment.resolve(&self.plan.consume.start).await?),
            }
        };
        let claim = self.archive.claim(assignment.partition(), &identity(assignment), start).await?;
        claim.check(&assignment.current_log().await?)?;
        assignment.commit(claim.next_offset());
        Ok(claim)
    }

    /// A log that was cut back may look whole again, so after that only a person's word will do.
    async fn pause(&self, assignment: &Assignment, error: &StreamError, backoff: &mut Backoff) {
        backoff.wait().await;
        if matches!(error.downcast_ref(), Some(ConsumeError::Truncated { .. })) {
            let markers = Markers::new(self.archive.destination().clone());
            let offset = async || Some(markers.show(assignment.partition()).await.ok()??.next_offset);
            let stopped_at = offset().await;
            while offset().await == stopped_at {
                backoff.wait().await;
            }
        }
    }

    fn shape(&self, Consumed { records, next_offset }: Consumed) -> Consumed {
        let Some(shaper) = &self.plan.consume.shaper else { return Consumed { records, next_offset } };
        let before: u64 = records.iter().map(count).sum();
        let records = Vec::from_iter(records.into_iter().flat_map(|it| shaper.apply_consumed(it)));
        let filtered = before.saturating_sub(records.iter().map(count).sum());
        self.setting.counters.records_read.add(filtered);
        self.setting.counters.records_filtered.add(filtered);
        Consumed { records, next_offset }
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

async fn until_revoked<T>(assignment: &Assignment, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = assignment.revoked() => None,
        outcome = work => Some(outcome),
    }
}
