//! Describing and creating topics, for backups.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rdkafka::error::RDKafkaErrorCode;
use sluicebox_record::{Backoff, Health, Impact, ServiceHealth};

use crate::admin::{Admin, Answer, Entry, Settings, or_default_if_missing, persist};
use crate::cluster::without_value;
use crate::consumer::whole_names;
use crate::watch::Symptoms;
use crate::{Cluster, TopicError, Topics};

/// Between questions, an outage's errors would pile up in the client.
const TENDING_INTERVAL: Duration = Duration::from_secs(5);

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
pub struct Administrator {
    admin: Arc<Admin>,
    brokers: String,
    symptoms: Symptoms,
    health: ServiceHealth,
}

impl Administrator {
    /// Outages are reported to `health`.
    pub fn new(cluster: &Cluster, health: &Health) -> Result<Self, TopicError> {
        let symptoms = Symptoms::default();
        let admin = Admin::new(cluster, symptoms.clone())
            .map_err(|error| TopicError::Client(without_value(error)))?;
        let admin = Arc::new(admin);
        let tended = Arc::downgrade(&admin);
        let tend = move || {
            while tended.upgrade().map(|admin| admin.take_events()).is_some() {
                thread::sleep(TENDING_INTERVAL);
            }
        };
        let spawned = thread::Builder::new().name("kafka-admin".into()).spawn(tend);
        spawned.map_err(|error| TopicError::Client(error.to_string()))?;
        let health = health.service("kafka", Impact::Report);
        Ok(Self { admin, brokers: cluster.brokers().to_owned(), symptoms, health })
    }

    /// Describes `topic`, unless it does not exist.
    pub async fn describe(&self, topic: &str) -> Option<TopicDescription> {
        let describe = |admin: &Admin, topic: &str| {
            let partitions = match admin.leaders(topic) {
                Err(RDKafkaErrorCode::UnknownTopicOrPartition) => return Ok(None),
                leaders => leaders?.len() as u32,
            };
            let entries = or_default_if_missing(admin.entries(topic))?;
            let pair = |entry: &Entry| (entry.name.clone(), entry.value.clone());
            let explicit = entries.iter().filter(|entry| entry.is_explicit);
            let (explicit, effective) = (explicit.map(pair).collect(), entries.iter().map(pair).collect());
            Ok(Some(TopicDescription { partitions, explicit, effective }))
        };
        self.ask("describe", topic, describe).await
    }

    /// The names that start with `start`, of the topics that we may describe.
    pub async fn names(&self, start: &str) -> Vec<String> {
        self.ask("list", start, Admin::names).await
    }

    /// The names that `topics` stands for at present.
    pub async fn resolve(&self, topics: &Topics) -> Result<Vec<String>, TopicError> {
        match topics {
            Topics::Named(names) => Ok(names.clone()),
            Topics::Matching(text) => {
                let pattern = whole_names(text)?;
                Ok(self.ask("list", text, move |admin, _| admin.matching(&pattern)).await)
            }
        }
    }

    /// Creates `topic` unless it exists, and describes it as it then is.
    pub async fn create(
        &self,
        topic: &str,
        partitions: u32,
        settings: &BTreeMap<String, String>,
    ) -> Result<TopicDescription, TopicError> {
        let (settings, partitions) = (settings.clone(), i32::try_from(partitions).unwrap_or(i32::MAX));
        let create = move |admin: &Admin, topic: &str| {
            let settings: Vec<_> = settings.iter().map(|(name, value)| (&**name, &**value)).collect();
            admin.create(topic, Some(partitions), &settings)
        };
        self.ask("create", topic, create).await?;
        // It takes a moment to reach every broker, and one that lacks it shows no settings.
        let (mut backoff, mut retries) = (Backoff::default(), 0..3);
        loop {
            match self.describe(topic).await {
                Some(described) if !described.effective.is_empty() || retries.next().is_none() => {
                    return Ok(described);
                }
                _ => backoff.wait().await,
            }
        }
    }

    pub(crate) async fn settings(&self, topic: &str) -> Settings {
        self.ask("describe", topic, |admin, topic| or_default_if_missing(admin.settings(topic))).await
    }

    /// Tries once to delete the records before each partition's offset in `starts`.
    pub(crate) async fn trim(&self, topic: &str, starts: Vec<u64>) -> Answer<()> {
        self.ask("trim", topic, move |admin, topic| Ok(admin.trim(topic, &starts))).await
    }

    async fn ask<T: Send + 'static>(
        &self,
        verb: &str,
        topic: &str,
        question: impl Fn(&Admin, &str) -> Answer<T> + Send + Sync + 'static,
    ) -> T {
        let what = format!("{verb} topic `{topic}` at {}", self.brokers);
        let (admin, topic) = (self.admin.clone(), topic.to_owned());
        // The pause picks up the cause.
        let question =
            move || question(&admin, &topic).inspect_err(|_| admin.pause(Duration::from_millis(50)));
        persist(&self.health, &self.symptoms, &what, question).await
    }
}
