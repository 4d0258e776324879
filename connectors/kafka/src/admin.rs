//! Asking the cluster about a topic, and creating it. Every call here blocks.

use std::time::Duration;

use futures::executor::block_on;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, Producer};

use crate::Cluster;
use crate::watch::Symptoms;

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// The broker's own choice, for a new topic's partitions and replicas.
const BROKER_DEFAULT: i32 = -1;

pub(crate) struct Admin {
    /// Sends nothing. Unlike an admin client it can be polled, and so tells why connections fail.
    probe: BaseProducer<Symptoms>,
    config: ClientConfig,
    topic: String,
}

/// The settings of a topic that bear on producing. Absent if we may not read them.
#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) max_message_bytes: Option<usize>,
    pub(crate) compacted: bool,
    /// How many milliseconds a record's timestamp may be behind the broker's clock.
    pub(crate) max_behind: Option<i64>,
    /// And ahead of it.
    pub(crate) max_ahead: Option<i64>,
}

impl Admin {
    pub(crate) fn new(cluster: &Cluster, topic: &str, symptoms: Symptoms) -> KafkaResult<Self> {
        let config = cluster.admin_config();
        Ok(Self { probe: config.create_with_context(symptoms)?, config, topic: topic.to_owned() })
    }

    /// Waits, and notes the client's errors meanwhile.
    pub(crate) fn pause(&self, duration: Duration) {
        self.probe.poll(duration);
    }

    fn client(&self) -> Result<AdminClient<DefaultClientContext>, RDKafkaErrorCode> {
        self.config.create().map_err(code)
    }

    /// The partitions that have a leader; at least one.
    pub(crate) fn partitions(&self) -> Result<Vec<i32>, RDKafkaErrorCode> {
        let metadata = self.probe.client().fetch_metadata(Some(&self.topic), PROBE_TIMEOUT).map_err(code)?;
        let topic = metadata.topics().first().ok_or(RDKafkaErrorCode::UnknownTopicOrPartition)?;
        if let Some(error) = topic.error() {
            return Err(error.into());
        }
        let led: Vec<_> = topic
            .partitions()
            .iter()
            .filter(|partition| partition.leader() >= 0)
            .map(|led| led.id())
            .collect();
        if led.is_empty() { Err(RDKafkaErrorCode::LeaderNotAvailable) } else { Ok(led) }
    }

    pub(crate) fn settings(&self) -> Result<Settings, RDKafkaErrorCode> {
        let options = AdminOptions::new().request_timeout(Some(PROBE_TIMEOUT));
        let topic = [ResourceSpecifier::Topic(&self.topic)];
        let described = block_on(self.client()?.describe_configs(&topic, &options)).map_err(code)?;
        let Some(Ok(resource)) = described.first() else { return Ok(Settings::default()) };
        let value = |name| resource.get(name).and_then(|entry| entry.value.as_deref());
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

    /// The outer error is a failure to ask, the inner one the cluster's refusal.
    pub(crate) fn create(
        &self,
        settings: &[(&str, &str)],
    ) -> Result<Result<(), RDKafkaErrorCode>, RDKafkaErrorCode> {
        let mut topic = NewTopic::new(&self.topic, BROKER_DEFAULT, TopicReplication::Fixed(BROKER_DEFAULT));
        topic.config = settings.to_vec();
        let options =
            AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(PROBE_TIMEOUT));
        match block_on(self.client()?.create_topics([&topic], &options)).map_err(code)?.pop() {
            None | Some(Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists))) => Ok(Ok(())),
            Some(Err((_, error @ (RDKafkaErrorCode::RequestTimedOut | RDKafkaErrorCode::NotController)))) => {
                Err(error)
            }
            Some(Err((_, refusal))) => Ok(Err(refusal)),
        }
    }
}

fn code(error: KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown)
}
