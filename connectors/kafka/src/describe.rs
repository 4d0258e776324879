//! Describing and creating topics, for backups.

use std::collections::BTreeMap;

use sluicebox_record::Health;

use crate::{Cluster, TopicError};

/// A topic's shape and settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TopicDescription {
    /// How many partitions it has.
    pub partitions: u32,
    /// The settings that were set on the topic itself. Empty if we may not read them.
    pub explicit: BTreeMap<String, String>,
    /// Every setting that is in force, such as `retention.ms`. Empty if we may not read them.
    pub effective: BTreeMap<String, String>,
}

/// Asks a cluster about topics. Every call waits for as long as it is out of reach.
#[derive(Clone)]
pub struct Administrator;

impl Administrator {
    /// Outages are reported to `health`.
    pub fn new(_cluster: &Cluster, _health: &Health) -> Result<Self, TopicError> {
        todo!()
    }

    /// Describes `topic`, unless it does not exist.
    pub async fn describe(&self, _topic: &str) -> Option<TopicDescription> {
        todo!()
    }

    /// Creates `topic` unless it exists, and describes it as it then is.
    pub async fn create(
        &self,
        _topic: &str,
        _partitions: u32,
        _settings: &BTreeMap<String, String>,
    ) -> Result<TopicDescription, TopicError> {
        todo!()
    }
}
