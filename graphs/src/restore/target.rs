//! The topic that a backup goes into: creating it, and refusing one that would lose the records.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use sluicebox_kafka::{Administrator, TopicDescription, TopicError};

use crate::RunError;
use crate::backup::Manifest;

type Settings = BTreeMap<String, String>;

/// The starts of the settings that describe the old cluster's brokers and storage, and not the topic.
const OF_THE_CLUSTER: &[&str] = &[
    "leader.replication.",
    "follower.replication.",
    "min.insync.replicas",
    "message.format.version",
    "message.downconversion.",
    "remote.",
    "local.retention.",
    "confluent.",
    "redpanda.",
];
const TIMESTAMP_TYPE: &str = "message.timestamp.type";
const BROKERS_TIME: &str = "LogAppendTime";
/// Brokers before 3.6 have only the second.
const OLDEST_ACCEPTED: [&str; 2] = ["message.timestamp.before.max.ms", "message.timestamp.difference.max.ms"];

/// A topic, and what the backup that goes into it needs.
pub(super) struct Target<'a> {
    pub(super) name: String,
    pub(super) manifest: Option<&'a Manifest>,
    pub(super) partitions: u32,
    /// The earliest time that a partition starts with.
    pub(super) oldest: Option<i64>,
    /// The stored size of the largest partition.
    pub(super) largest: u64,
    /// What the user wants a new topic to have.
    pub(super) overrides: &'a Settings,
    pub(super) may_guess: bool,
}

impl Target<'_> {
    /// Finds what can be known to be wrong without changing anything.
    pub(super) async fn check(&self, admin: &Administrator) -> Result<(), RunError> {
        match admin.describe(&self.name).await {
            Some(existing) => self.fits(&existing),
            None if self.manifest.is_none() && !self.may_guess => {
                Err(TopicError::Missing(self.name.clone()).into())
            }
            None => self.keeps(&self.settings().0, |setting| {
                format!("add `--topic-settings {setting}` to create it with another")
            }),
        }
    }

    /// Creates the topic if it is missing. The brokers' defaults are known only then.
    pub(super) async fn prepare(&self, admin: &Administrator) -> Result<(), RunError> {
        let topic = &self.name;
        let description = match admin.describe(topic).await {
            Some(existing) => existing,
            None => {
                let (settings, withheld) = self.settings();
                for (name, value) in withheld {
                    tracing::warn!(
                        "topic `{topic}` is created without `{name}={value}`, so that it takes the records' \
                         own timestamps; set that after the restore"
                    );
                }
                admin.create(topic, self.partitions.max(1), &settings).await?
            }
        };
        self.fits(&description)?;
        self.warn(&description.effective);
        Ok(())
    }

    /// A new topic's settings, and those that have to wait until its records are back.
    fn settings(&self) -> (Settings, Settings) {
        let stored = self.manifest.iter().flat_map(|manifest| manifest.settings.clone());
        let of_topic = stored.filter(|(name, _)| {
            !OF_THE_CLUSTER.iter().any(|start| name.starts_with(start)) && !self.overrides.contains_key(name)
        });
        let (withheld, mut settings): (Settings, Settings) = of_topic.partition(|(name, value)| {
            (name == TIMESTAMP_TYPE && value == BROKERS_TIME) || OLDEST_ACCEPTED.contains(&name.as_str())
        });
        settings.extend(self.overrides.clone());
        (settings, withheld)
    }

    fn fits(&self, description: &TopicDescription) -> Result<(), RunError> {
        let Self { name, partitions, .. } = self;
        if description.partitions < *partitions {
            return Err(RunError::Input(format!(
                "topic `{name}` has {} partitions and the backup has {partitions}; add partitions, or restore \
                 into a topic that does not exist yet",
                description.partitions
            )));
        }
        self.keeps(&description.effective, |setting| {
            format!("run `kafka-configs --alter --topic {name} --add-config {setting}`, or raise it enough")
        })
    }

    fn keeps(&self, settings: &Settings, fix: impl Fn(&str) -> String) -> Result<(), RunError> {
        let Some(oldest) = self.oldest.filter(|_| !overwrites_times(settings)) else { return Ok(()) };
        let age = Timestamp::now().as_millisecond().saturating_sub(oldest);
        let exceeded = |name| number(settings, name).filter(|&limit| age >= limit).map(|limit| (name, limit));
        let expires = exceeded("retention.ms").filter(|_| deletes(settings));
        let (verb, (name, limit), unlimited) = match (expires, OLDEST_ACCEPTED.into_iter().find_map(exceeded))
        {
            (Some(setting), _) => ("expire", setting, -1),
            (None, Some(setting)) => ("refuse", setting, i64::MAX),
            (None, None) => return Ok(()),
        };
        Err(RunError::Input(format!(
            "topic `{}` would {verb} restored records at once: they keep their timestamps, the oldest is {:#} \
             old, and its `{name}` is {limit}; {}",
            self.name,
            SignedDuration::from_secs(age / 1000),
            fix(&format!("{name}={unlimited}")),
        )))
    }

    fn warn(&self, settings: &Settings) {
        let topic = &self.name;
        if settings.is_empty() {
            tracing::warn!("cannot check that topic `{topic}` will keep old records; allow DescribeConfigs");
        }
        if overwrites_times(settings) {
            tracing::warn!(
                "topic `{topic}` will overwrite the records' timestamps, because its `{TIMESTAMP_TYPE}` is \
                 {BROKERS_TIME}; set it to CreateTime to keep them"
            );
        }
        let limit = number(settings, "retention.bytes").filter(|_| deletes(settings));
        if let Some(limit) = limit.filter(|limit| limit.unsigned_abs() < self.largest) {
            tracing::warn!(
                "topic `{topic}` may delete restored records, because its `retention.bytes` is {limit} and a \
                 partition's files have {} bytes; raise it",
                self.largest
            );
        }
    }
}

/// A limit, unless there is none.
fn number(settings: &Settings, name: &str) -> Option<i64> {
    settings.get(name)?.parse().ok().filter(|&limit| limit >= 0)
}

fn deletes(settings: &Settings) -> bool {
    settings.get("cleanup.policy").is_none_or(|policy| policy.contains("delete"))
}

fn overwrites_times(settings: &Settings) -> bool {
    settings.get(TIMESTAMP_TYPE).is_some_and(|kind| kind == BROKERS_TIME)
}
