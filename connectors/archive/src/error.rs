//! Why archiving stops.

use std::fmt;
use std::ops::Range;

use sluicebox_record::{StoreError, TopicPartition};

/// Why an archive cannot be opened, or a partition cannot go on. Nothing is lost by any of these.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArchiveError {
    /// The store refused a request for good.
    #[error("cannot {action} {url}: {cause}")]
    Store {
        /// What was asked for.
        action: &'static str,
        /// Of which object.
        url: String,
        /// The answer.
        cause: StoreError,
    },
    /// The store cannot fence a worker.
    #[error(
        "{0} does not honour conditional writes (If-None-Match and If-Match), which exactly-once delivery \
         needs; use another store, or set `delivery = \"at-least-once\"`"
    )]
    NoConditions(String),
    /// Someone else has taken the partition's marker.
    #[error("{0} was taken over by another worker or by `sluicebox offsets`")]
    Fenced(TopicPartition),
    /// An object in the index of the connector that is taken over from is damaged.
    #[error("the connector's lock {0} cannot be read ({1}); remove it, or run `sluicebox offsets set`")]
    Index(String, String),
    /// The scratch disk did not give back what was written to it.
    #[error("cannot read from the scratch folder: {0}")]
    Scratch(String),
    /// Going on would skip or repeat records, so a person has to decide.
    #[error("{0} is stopped: {1}; {fix}", fix = .1.fix())]
    Stopped(TopicPartition, Problem),
    /// A repair cannot replay records that the log no longer has.
    #[error("{0} cannot replay {1}, which the log no longer holds; accept the gap instead")]
    Expired(TopicPartition, Gap),
    /// An offset was asked for that the log does not reach.
    #[error("{0} has no offset {1}; its log starts at {start} and ends at {end}", start = .2.start, end = .2.end)]
    NoSuchOffset(TopicPartition, u64, Range<u64>),
}

impl ArchiveError {
    /// The store's answer, if that is what this is.
    pub(crate) fn answer(&self) -> Option<&StoreError> {
        if let Self::Store { cause, .. } = self { Some(cause) } else { None }
    }
}

/// What stops one partition.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// Uploads that the marker has committed are gone, and their objects are absent or hold other bytes.
    #[error("the upload of {} has vanished{}", .0[0], others(.0.len()))]
    Vanished(Vec<Gap>),
    /// The log has dropped records that are not stored.
    #[error("{0} were deleted from the log before they were stored")]
    Behind(Gap),
    /// The log was cut back below what is stored.
    #[error("offsets up to {stored} are stored, but the log ends at {end}")]
    Ahead {
        /// The offset after the last one stored.
        stored: u64,
        /// The offset after the log's last.
        end: u64,
    },
    /// The log was once cut back below what is stored, so it may have used those offsets again.
    #[error("its log was cut back to offset {0} or further, below what is stored")]
    Cut(u64),
    /// The marker is of another cluster, or of an earlier topic of this name.
    #[error("its marker, at offset {offset}, belongs to {what} {stored}, not {found}")]
    OtherLog {
        /// `cluster` or `topic`.
        what: &'static str,
        /// The id in the marker.
        stored: String,
        /// The id that the broker gives.
        found: String,
        /// The marker's offset.
        offset: u64,
    },
    /// The marker is damaged.
    #[error("its marker cannot be read: {0}")]
    Unreadable(String),
    /// The marker is of a later release.
    #[error("its marker has version {0}")]
    TooNew(u32),
}

impl Problem {
    fn fix(&self) -> &'static str {
        match self {
            Self::Vanished(_) | Self::Ahead { .. } | Self::Cut(_) => {
                "run `sluicebox offsets repair` to replay or accept them"
            }
            Self::Behind(_) => "run `sluicebox offsets repair` to accept the gap",
            Self::OtherLog { .. } => {
                "write to another prefix, or run `sluicebox offsets repair` to start again"
            }
            Self::Unreadable(_) => "run `sluicebox offsets set` to replace it",
            Self::TooNew(_) => "upgrade Sluicebox",
        }
    }
}

fn others(count: usize) -> String {
    if count > 1 { format!(", as have {} more", count - 1) } else { String::new() }
}

/// Offsets that are not stored, though later ones may be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The first.
    pub first: u64,
    /// The last.
    pub last: u64,
    /// The object that was to hold them, or some of them.
    pub key: Option<String>,
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "offsets {} to {}", self.first, self.last)?;
        self.key.iter().try_for_each(|key| write!(formatter, " ({})", key.escape_debug()))
    }
}
