//! Why work stopped short.

use std::io;

use sluicebox_archive::ArchiveError;
use sluicebox_aws::NoRegion;
use sluicebox_engine::StreamError;
use sluicebox_kafka::{FleetError, TopicError};
use sluicebox_s3::ListError;
use sluicebox_schema_registry::InvalidRegistry;

/// Why a worker stopped by itself, or a job before its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// AWS is not configured.
    #[error(transparent)]
    Region(#[from] NoRegion),
    /// A topic cannot be used as the settings say.
    #[error(transparent)]
    Topic(#[from] TopicError),
    /// The topics that exactly-once delivery rests on cannot be used.
    #[error(transparent)]
    Fleet(#[from] FleetError),
    /// The Schema Registry's settings cannot be used.
    #[error(transparent)]
    Registry(#[from] InvalidRegistry),
    /// A backup's manifest cannot be kept or used.
    #[error(transparent)]
    Manifest(#[from] crate::ManifestError),
    /// The place for files cannot be used as the settings say.
    #[error(transparent)]
    Destination(ArchiveError),
    /// A job could not archive a partition to its end.
    #[error(transparent)]
    Partition(StreamError),
    /// A job's input cannot be read, or restored, as the settings say.
    #[error("{0}")]
    Input(String),
    /// A job's objects cannot be listed.
    #[error(transparent)]
    Listing(#[from] ListError),
    /// A service refuses a request that a job needs.
    #[error("{0}")]
    Refused(String),
    /// A job's folder or standard output failed.
    #[error("{0}")]
    Local(String),
    /// A job's cluster never answered.
    #[error("gave up connecting: {0}")]
    Unreachable(String),
    /// A job was told to stop.
    #[error("interrupted before the end")]
    Interrupted,
    /// The system refused a thread.
    #[error("cannot start the engine: {0}")]
    Threads(#[from] io::Error),
    /// A pipeline's graph failed, which is a fault in Sluicebox.
    #[error("a pipeline failed: {0}")]
    Failed(#[from] StreamError),
}

impl RunError {
    /// Whether the user has to change a setting.
    pub fn is_configuration(&self) -> bool {
        use RunError::{Destination, Fleet, Input, Listing, Region, Registry, Topic};
        matches!(
            self,
            Destination(_)
                | Fleet(_)
                | Region(_)
                | Topic(_)
                | Registry(_)
                | Input(_)
                | Listing(ListError::Nothing(_) | ListError::OnlyStart(_))
        )
    }
}
