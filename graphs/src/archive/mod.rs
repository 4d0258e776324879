//! Kafka → files in S3 or a folder, exactly once.

use std::sync::Arc;

use sluicebox_engine::{Completion, RunnableGraph};
use tokio_util::sync::CancellationToken;

use crate::RunError;
use crate::config::ArchivePlan;
use crate::copy::Setting;

/// The connectors of one pipeline.
pub(crate) struct Archiver;

impl Archiver {
    /// Waits for as long as Kafka or the store is out of reach.
    pub(crate) async fn connect(_: &ArchivePlan, _: &Setting) -> Result<Self, RunError> {
        todo!()
    }

    /// Archives what the group assigns, until it is drained. At the `deadline`, open files are dropped.
    pub(crate) fn graph(self: &Arc<Self>, _deadline: CancellationToken) -> RunnableGraph<Completion<u64>> {
        todo!()
    }

    /// Archives every partition up to its present end, and sets the job's total in records.
    pub(crate) fn bounded(self: &Arc<Self>) -> RunnableGraph<Completion<()>> {
        todo!()
    }
}
