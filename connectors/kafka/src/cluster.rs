//! Client settings: our defaults, and the user's properties on top.

use std::collections::BTreeMap;
use std::fmt;

use rdkafka::error::KafkaError;

use crate::client::ClientConfig;
use crate::security::system_authorities;
use crate::{PropertyError, Security, Tokens};

const PRODUCER_DEFAULTS: &[(&str, &str)] = &[
    ("acks", "all"),
    ("enable.idempotence", "true"),
    ("compression.type", "lz4"),
    ("partitioner", "murmur2_random"),
    // Only under load: what is sent to an idle topic does not linger.
    ("linger.ms", "20"),
    ("batch.num.messages", "100000"),
    // An outage is waited out, so a record never expires.
    ("message.timeout.ms", "0"),
    // The byte budget bounds the queue.
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "2147483647"),
];

const CONSUMER_DEFAULTS: &[(&str, &str)] = &[
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    // It shows how far transaction markers and aborted records have moved the end.
    ("enable.partition.eof", "true"),
    // Fetch only into an empty queue, and look often whether it is.
    ("queued.min.messages", "1"),
    ("fetch.queue.backoff.ms", "2"),
    // A partition that starts has to wait for the fetch in progress.
    ("fetch.wait.max.ms", "50"),
];

/// The brokers set these under the newer group protocol.
const CLASSIC_GROUP_DEFAULTS: &[(&str, &str)] = &[
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "20000"),
    ("heartbeat.interval.ms", "1000"),
];

/// A request to join that is lost with its broker is waited for this long, where librdkafka would wait 5 minutes.
const JOIN_PATIENCE_MS: u32 = 60_000;

const CLIENT_DEFAULTS: &[(&str, &str)] = &[
    ("client.id", "sluicebox"),
    ("allow.auto.create.topics", "false"),
    ("socket.keepalive.enable", "true"),
    ("socket.nagle.disable", "true"),
    ("reconnect.backoff.max.ms", "2000"),
    // It allocates histograms for each broker, anew at each attempt during an outage.
    ("enable.metrics.push", "false"),
];

/// librdkafka's second names. Without this, ours and the user's would apply in any order.
const ALIASES: &[(&str, &str)] = &[
    ("request.required.acks", "acks"),
    ("compression.codec", "compression.type"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("auto.commit.enable", "enable.auto.commit"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.mechanism", "sasl.mechanisms"),
];

/// A property, the only values that it may have, and why.
const GUARDED: &[(&str, &[&str], &str)] = &[
    ("acks", &["all", "-1"], "an acknowledged record could then be lost"),
    ("enable.idempotence", &["true"], "a retry could then repeat or reorder records"),
    ("delivery.report.only.error", &["false"], "a message is deleted only after a report of success"),
    ("allow.auto.create.topics", &["false"], "a mistyped topic would then swallow data"),
    ("transactional.id", &[], "this producer opens no transactions"),
    ("bootstrap.servers", &[], "`brokers` sets it"),
    ("group.id", &[], "the source's `group` sets it"),
    ("isolation.level", &["read_committed"], "aborted records would then be read"),
    ("enable.auto.commit", &["false"], "an offset is committed only once its records are stored"),
    (
        "auto.offset.reset",
        &["error"],
        "records could then be skipped, and the source's `start` says where to begin",
    ),
    ("enable.partition.eof", &["true"], "a job could then not tell the end of a partition"),
    ("partition.assignment.strategy", &["cooperative-sticky"], "partitions are handed over one by one"),
    ("queued.min.messages", &[], "`memory` bounds what is fetched"),
    ("fetch.max.bytes", &[], "`memory` bounds what is fetched"),
];

/// How to reach a cluster.
#[derive(Clone)]
pub struct Cluster {
    brokers: String,
    properties: BTreeMap<String, String>,
    tokens: Option<Tokens>,
}

impl Cluster {
    /// `brokers` is a comma-separated list of `host:port`; `properties` go to librdkafka.
    pub fn new(
        brokers: &str,
        properties: impl IntoIterator<Item = (String, String)>,
    ) -> Result<Self, PropertyError> {
        let checked = properties.into_iter().map(|(name, value)| {
            check_property(&name, &value)?;
            Ok((canonical(&name).to_owned(), value))
        });
        Ok(Self { brokers: brokers.to_owned(), properties: checked.collect::<Result<_, _>>()?, tokens: None })
    }

    /// Has every connection encrypted and signed in as `security` says. No property may say otherwise.
    pub fn secured(mut self, security: &Security) -> Result<Self, PropertyError> {
        for (name, value) in security.properties() {
            if value.contains('\0') {
                return Err(PropertyError::Invalid(format!("`{name}` cannot hold a zero byte")));
            }
            if self.properties.insert(name.clone(), value).is_some() {
                return Err(PropertyError::BreaksPromise { name, reason: "`auth` and `tls` set it" });
            }
        }
        // Else a client that is refused makes ten handshakes a second, and a fleet wears the brokers out.
        if !self.properties.keys().any(|name| name.starts_with("reconnect.backoff")) {
            self.properties.insert("reconnect.backoff.ms".into(), "1000".into());
        }
        Ok(Self { tokens: security.tokens(), ..self })
    }

    /// The addresses that clients start from.
    pub fn brokers(&self) -> &str {
        &self.brokers
    }

    /// A property that would send keys elsewhere than Java's producer does, or let their records overtake each other.
    pub fn threat_to_keys(&self) -> Option<&str> {
        let is_threat = |(name, value): &(&String, &String)| match name.as_str() {
            "partitioner" => !value.starts_with("murmur2"),
            "enable.gapless.guarantee" => !value.eq_ignore_ascii_case("true"),
            _ => false,
        };
        self.properties.iter().find(is_threat).map(|(name, _)| name.as_str())
    }

    pub(crate) fn without(mut self, property: &str) -> Self {
        self.properties.remove(property);
        self
    }

    /// Sets `property`, unless the user has.
    pub(crate) fn preferring(mut self, property: &str, value: &str) -> Self {
        self.properties.entry(property.to_owned()).or_insert_with(|| value.to_owned());
        self
    }

    pub(crate) fn admin_config(&self) -> ClientConfig {
        self.config(CLIENT_DEFAULTS.iter().copied())
    }

    /// `tuning` holds further defaults, which the user's properties override too.
    pub(crate) fn producer_config<'a>(
        &self,
        tuning: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> ClientConfig {
        self.config(CLIENT_DEFAULTS.iter().chain(PRODUCER_DEFAULTS).copied().chain(tuning))
    }

    /// For a client that is in no group.
    pub(crate) fn fetcher_config(&self) -> ClientConfig {
        let mut config = self.config(CLIENT_DEFAULTS.iter().chain(CONSUMER_DEFAULTS).copied());
        config.remove("group.instance.id").remove("max.poll.interval.ms").remove("session.timeout.ms");
        config
    }

    pub(crate) fn member_config(&self, group: &str) -> ClientConfig {
        let is_classic =
            self.properties.get("group.protocol").is_none_or(|it| it.eq_ignore_ascii_case("classic"));
        let classic = CLASSIC_GROUP_DEFAULTS.iter().filter(|_| is_classic);
        let defaults = CLIENT_DEFAULTS.iter().chain(CONSUMER_DEFAULTS).chain(classic).copied();
        let mut config = self.config(defaults.chain([("group.id", group)]));
        // librdkafka refuses a session that outlasts the time between polls.
        let millis = |name| config.get(name).and_then(|value| value.parse::<u32>().ok());
        match (millis("session.timeout.ms"), millis("max.poll.interval.ms")) {
            (Some(session), Some(poll)) => {
                _ = config.set("session.timeout.ms", session.min(poll).to_string())
            }
            (Some(session), None) => {
                _ = config.set("max.poll.interval.ms", session.max(JOIN_PATIENCE_MS).to_string())
            }
            (None, _) => {}
        }
        config
    }

    fn config<'a>(&self, defaults: impl Iterator<Item = (&'a str, &'a str)>) -> ClientConfig {
        let mut config: rdkafka::ClientConfig =
            defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        config.extend(self.properties.clone());
        config.set("bootstrap.servers", &self.brokers);
        if config.get("ssl.ca.location").or(config.get("ssl.ca.pem")).is_none() {
            config.set("ssl.ca.location", system_authorities());
        }
        ClientConfig::new(config, self.tokens.clone())
    }
}

// Properties may hold secrets.
impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Cluster").field("brokers", &self.brokers).finish_non_exhaustive()
    }
}

/// Checks that librdkafka knows a property, and that it breaks no delivery promise.
pub fn check_property(name: &str, value: &str) -> Result<(), PropertyError> {
    let broken = GUARDED.iter().find(|(guarded, allowed, _)| {
        *guarded == canonical(name) && !allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(value))
    });
    if let Some(&(_, _, reason)) = broken {
        return Err(PropertyError::BreaksPromise { name: name.to_owned(), reason });
    }
    let native = rdkafka::ClientConfig::new().set(name, value).create_native_config();
    native.map(drop).map_err(|error| PropertyError::Invalid(without_value(error)))
}

/// rdkafka's own message for a bad property repeats its value, which may be a secret.
pub(crate) fn without_value(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, description, ..) => description.trim().to_owned(),
        KafkaError::ClientCreation(problem) => problem,
        other => other.to_string(),
    }
}

fn canonical(name: &str) -> &str {
    // librdkafka also takes a topic's property behind this prefix.
    let bare =
        name.strip_prefix("topic.").filter(|bare| !bare.starts_with("metadata.") && *bare != "blacklist");
    let name = bare.unwrap_or(name);
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, canonical)| canonical)
}
