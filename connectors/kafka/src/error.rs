//! What can be wrong with the settings or the topic. Outages are not errors: they are waited out.

use std::ops::Range;
use std::path::PathBuf;

use sluicebox_record::TopicPartition;

/// A librdkafka property that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PropertyError {
    /// It would let records be lost, repeated or misplaced.
    #[error("`{name}` cannot be set like this, because {reason}; remove it")]
    BreaksPromise {
        /// The property.
        name: String,
        /// What would go wrong.
        reason: &'static str,
    },
    /// librdkafka refuses it, in these words.
    #[error("{0}; see librdkafka's list of properties")]
    Invalid(String),
}

/// Why a topic cannot be produced to or consumed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TopicError {
    /// It does not exist, and is not to be created.
    #[error("topic `{0}` does not exist; create it, correct the name, or set `create_topic = true`")]
    Missing(String),
    /// It does not exist, so there is nothing to consume.
    #[error("topic `{0}` does not exist; create it, or correct the name")]
    MissingSource(String),
    /// A job's pattern finds nothing to consume.
    #[error("no topic's whole name matches `{0}`; correct `topic_pattern`")]
    NoMatch(String),
    /// The pattern is no regular expression.
    #[error("`topic_pattern` is no regular expression: {0}")]
    Pattern(String),
    /// It does not exist, and the cluster refuses to create it.
    #[error("topic `{topic}` does not exist and cannot be created ({reason}); create it{settings}")]
    NotCreated {
        /// Its name.
        topic: String,
        /// The cluster's answer.
        reason: String,
        /// The settings that it should have, as the end of a sentence.
        settings: String,
    },
    /// It would refuse every record.
    #[error(
        "topic `{0}` is compacted, so it refuses records without a key; set the sink's `key`, or use a topic with `cleanup.policy=delete`"
    )]
    Compacted(String),
    /// The properties do not work together.
    #[error("the Kafka client cannot start: {0}; check `tls` and `properties`")]
    Client(String),
}

/// Why a partition cannot be consumed. Trying again from the same offset would not help.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConsumeError {
    /// Records were deleted before they were read, or the log was cut back.
    #[error("offset {offset} lies outside the log of {partition}, which runs from {} to {}", log.start, log.end)]
    OutsideLog {
        /// The partition.
        partition: TopicPartition,
        /// The next offset to read.
        offset: u64,
        /// From the log's first offset to the one after its last.
        log: Range<u64>,
    },
    /// A new leader lacks records that have been read, and may have others in their place.
    #[error("the log of {partition} was cut back to before offset {offset}, which had been reached")]
    Truncated {
        /// The partition.
        partition: TopicPartition,
        /// The next offset to read.
        offset: u64,
    },
    /// The thread that fetches has failed.
    #[error("fetching {0} has stopped, which is a fault in Sluicebox")]
    Internal(TopicPartition),
    /// The topic was deleted, and may have been created again.
    #[error("the topic of {0} was deleted while it was being read")]
    Deleted(TopicPartition),
    /// The rows of a [`changelog`](crate::changelog) cannot be stored. A later run may find room.
    #[error("cannot keep the changelog's rows in {}: {reason}; make room there, or set `scratch`", folder.display())]
    Scratch {
        /// The scratch folder.
        folder: PathBuf,
        /// What went wrong.
        reason: String,
    },
    /// [`Start::Group`](crate::Start::Group) names a group with no offset in any of the topics.
    #[error("group `{group}` has committed no offset in topic `{topic}`; correct the name in `start`")]
    NoGroupOffset {
        /// The group.
        group: String,
        /// The topic.
        topic: String,
    },
}

/// Why a [`Fleet`](crate::Fleet) cannot go on. Trying again would not help.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FleetError {
    /// One of its topics cannot be used.
    #[error(transparent)]
    Topic(#[from] TopicError),
    /// One of its topics has lost records.
    #[error(transparent)]
    Consume(#[from] ConsumeError),
    /// One of its topics does not exist, and is not to be created.
    #[error("topic `{0}` does not exist, so no worker has run this pipeline exactly once yet")]
    NoLedger(String),
    /// One of its topics would forget what it has to keep.
    #[error(
        "topic `{topic}` needs `{name}={value}`, or it would lose records that are still needed; set that"
    )]
    Setting {
        /// Its name.
        topic: String,
        /// The setting.
        name: &'static str,
        /// What that has to be.
        value: &'static str,
    },
    /// Its topics no longer tell what has been done.
    #[error(
        "topics `{name}.work` and `{name}.ledger` no longer tell what has been delivered: {why}; \
         to start afresh, give `ledger.name` a new value"
    )]
    Mismatch {
        /// The fleet's name.
        name: String,
        /// What has changed.
        why: String,
    },
    /// It exists under another name.
    #[error(
        "ledger `{earlier}` holds what was taken from this queue, and may not be finished; to go on with it, \
         set `ledger.name = \"{earlier}\"`, or to start afresh, `ledger.name = \"{name}\"`"
    )]
    Renamed {
        /// The name that it had.
        earlier: String,
        /// The name that it would have.
        name: String,
    },
    /// Its ledger is not in a format that this release knows.
    #[error("topic `{0}` holds records that this release cannot read; upgrade it, or correct `ledger.name`")]
    Unreadable(String),
    /// The ledger's local copy failed. A worker reports this, and tries again.
    #[error("cannot keep a copy of the ledger in the scratch folder: {0}")]
    Scratch(#[from] redb::Error),
}
