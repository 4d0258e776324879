//! Asking the cluster about a topic, and creating it. Every call of an [`Admin`] blocks.

#[allow(unsafe_code)]
mod native;

use std::sync::Arc;
use std::time::Duration;

use futures::executor::block_on;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, Producer};
use rdkafka::{Offset, TopicPartitionList};
use sluicebox_record::{Backoff, ServiceHealth};

pub(crate) use self::native::NewTopic;
use crate::client::{ClientConfig, SignedIn};
use crate::watch::Symptoms;
use crate::{Cluster, TopicError};

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// A topic that was just created takes a moment to reach every broker.
pub(crate) const PROPAGATION: Duration = Duration::from_secs(2);

pub(crate) type Answer<T> = Result<T, RDKafkaErrorCode>;

pub(crate) struct Admin {
    /// Sends no records. Unlike an admin client it can be polled, and so tells why connections fail.
    pub(crate) probe: SignedIn<BaseProducer<Symptoms>>,
    config: ClientConfig,
}

/// One setting of a topic.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) value: String,
    /// Whether it was set on the topic itself.
    pub(crate) is_explicit: bool,
}

/// The settings of a topic that bear on producing. Absent if we may not read them.
#[derive(Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) max_message_bytes: Option<usize>,
    pub(crate) compacted: bool,
    /// How many milliseconds a record's timestamp may be behind the broker's clock.
    pub(crate) max_behind: Option<i64>,
    /// And ahead of it.
    pub(crate) max_ahead: Option<i64>,
}

impl Admin {
    pub(crate) fn new(cluster: &Cluster, symptoms: Symptoms) -> KafkaResult<Self> {
        let config = cluster.admin_config();
        Ok(Self { probe: config.create_with_context(symptoms)?, config })
    }

    /// Waits, and notes the client's errors meanwhile.
    pub(crate) fn pause(&self, duration: Duration) {
        self.probe.poll(duration);
    }

    /// Notes the client's errors so far.
    pub(crate) fn take_events(&self) {
        (0..self.probe.in_flight_count()).for_each(|_| self.pause(Duration::ZERO));
    }

    /// Each partition's number, and whether it has a leader.
    pub(crate) fn leaders(&self, topic: &str) -> Answer<Vec<(i32, bool)>> {
        let metadata = self.probe.client().fetch_metadata(Some(topic), PROBE_TIMEOUT).map_err(code)?;
        let topic = metadata.topics().first().ok_or(RDKafkaErrorCode::UnknownTopicOrPartition)?;
        if let Some(error) = topic.error() {
            return Err(error.into());
        }
        Ok(topic.partitions().iter().map(|partition| (partition.id(), partition.leader() >= 0)).collect())
    }

    pub(crate) fn names(&self, start: &str) -> Answer<Vec<String>> {
        let metadata = self.probe.client().fetch_metadata(None, REQUEST_TIMEOUT).map_err(code)?;
        let names = metadata.topics().iter().map(|topic| topic.name());
        Ok(names.filter(|name| name.starts_with(start)).map(str::to_owned).collect())
    }

    pub(crate) fn matching(&self, pattern: &regex::Regex) -> Answer<Vec<String>> {
        let metadata = self.probe.client().fetch_metadata(None, REQUEST_TIMEOUT).map_err(code)?;
        Ok(crate::consumer::matching(&metadata, pattern))
    }

    /// The partitions that have a leader; at least one.
    pub(crate) fn partitions(&self, topic: &str) -> Answer<Vec<i32>> {
        let led: Vec<_> =
            self.leaders(topic)?.into_iter().filter_map(|(id, led)| led.then_some(id)).collect();
        if led.is_empty() { Err(RDKafkaErrorCode::LeaderNotAvailable) } else { Ok(led) }
    }

    /// The topic's settings, or none if we may not read them.
    pub(crate) fn entries(&self, topic: &str) -> Answer<Vec<Entry>> {
        match native::entries(&*self.probe, topic, PROBE_TIMEOUT)? {
            Err(error @ RDKafkaErrorCode::UnknownTopicOrPartition) => Err(error),
            entries => Ok(entries.unwrap_or_default()),
        }
    }

    pub(crate) fn settings(&self, topic: &str) -> Answer<Settings> {
        let entries = self.entries(topic)?;
        let value = |name| entries.iter().find(|entry| entry.name == name).map(|entry| &*entry.value);
        let checks_time = value("message.timestamp.type") != Some("LogAppendTime");
        // Brokers before 3.6 have one setting for both directions.
        let tolerance = |name| {
            let names = [name, "message.timestamp.difference.max.ms"].into_iter();
            names.filter_map(|name| value(name)?.parse().ok()).min().filter(|_| checks_time)
        };
        Ok(Settings {
            max_behind: tolerance("message.timestamp.before.max.ms"),
            max_ahead: tolerance("message.timestamp.after.max.ms"),
            max_message_bytes: value("max.message.bytes").and_then(|bytes| bytes.parse().ok()),
            compacted: value("cleanup.policy").is_some_and(|policy| policy.contains("compact")),
        })
    }

    /// Deletes the records before each partition's offset in `starts`.
    pub(crate) fn trim(&self, topic: &str, starts: &[u64]) -> Answer<()> {
        let mut offsets = TopicPartitionList::new();
        for (partition, &start) in (0..).zip(starts) {
            offsets.add_partition_offset(topic, partition, Offset::Offset(start as i64)).map_err(code)?;
        }
        let options = AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT));
        let client: SignedIn<AdminClient<_>> =
            self.config.create_with_context(DefaultClientContext).map_err(code)?;
        let trimmed = block_on(client.delete_records(&offsets, &options)).map_err(code)?;
        trimmed.elements().iter().try_for_each(|partition| partition.error().map_err(code))
    }

    /// The outer error is a failure to ask, the inner one the cluster's refusal.
    pub(crate) fn ask_to_create(&self, topic: &NewTopic<'_>) -> Answer<Answer<()>> {
        native::create(&*self.probe, topic, REQUEST_TIMEOUT)
    }

    /// The same, but a topic that exists is no refusal.
    pub(crate) fn create(
        &self,
        name: &str,
        partitions: Option<i32>,
        settings: &[(&str, &str)],
    ) -> Answer<Result<(), TopicError>> {
        match self.ask_to_create(&NewTopic { name, partitions, settings, is_trial: false })? {
            Ok(()) | Err(RDKafkaErrorCode::TopicAlreadyExists) => Ok(Ok(())),
            Err(error @ (RDKafkaErrorCode::RequestTimedOut | RDKafkaErrorCode::NotController)) => Err(error),
            Err(refusal) => Ok(Err(TopicError::NotCreated {
                topic: name.to_owned(),
                reason: refusal.to_string(),
                settings: settings.iter().map(|(name, value)| format!(" with `{name}={value}`")).collect(),
            })),
        }
    }
}

/// Repeats a blocking `question`, off this thread, until it is answered. `what` follows "cannot".
pub(crate) async fn persist<T: Send + 'static>(
    health: &ServiceHealth,
    symptoms: &Symptoms,
    what: &str,
    question: impl Fn() -> Answer<T> + Send + Sync + 'static,
) -> T {
    let (question, mut backoff) = (Arc::new(question), Backoff::default());
    loop {
        let question = question.clone();
        match tokio::task::spawn_blocking(move || question()).await.unwrap_or(Err(RDKafkaErrorCode::Fail)) {
            Ok(answer) => {
                health.working();
                return answer;
            }
            Err(error) => symptoms.report(health, what, error),
        }
        backoff.wait().await;
    }
}

pub(crate) fn or_default_if_missing<T: Default>(answer: Answer<T>) -> Answer<T> {
    match answer {
        Err(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(T::default()),
        answer => answer,
    }
}

pub(crate) fn code(error: KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown)
}
