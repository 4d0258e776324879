//! Watches a topic from a thread of its own: keeps its partitions current and reports outages.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use sluicebox_record::ServiceHealth;

use crate::admin::Admin;
use crate::security::{advice, refusal};
use crate::topic::Shared;

const TICK: Duration = Duration::from_millis(500);
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// Batches in flight and none acknowledged for this long is an outage.
const STALL: Duration = Duration::from_secs(5);

/// What the clients and deliveries of one topic have seen.
#[derive(Clone, Default)]
pub(crate) struct Symptoms(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    last_error: Option<String>,
    probe_wanted: bool,
    in_flight: usize,
    /// The last acknowledgement, or when there was first something to acknowledge.
    last_progress: Option<Instant>,
}

/// A batch on its way, until this is dropped.
pub(crate) struct Pending(Symptoms);

impl Symptoms {
    pub(crate) fn pending(&self) -> Pending {
        let mut seen = self.0.lock();
        seen.in_flight += 1;
        seen.last_progress.get_or_insert_with(Instant::now);
        Pending(self.clone())
    }

    pub(crate) fn note(&self, error: String) {
        tracing::debug!(error, "Kafka client error");
        let mut seen = self.0.lock();
        (seen.last_error, seen.probe_wanted) = (Some(error), true);
    }

    /// The last error is over.
    pub(crate) fn forget(&self) {
        self.0.lock().last_error = None;
    }

    /// `what` went wrong, followed by the last error that might say why. A refusal comes first, as `what`
    /// is then a timeout that would mislead.
    pub(crate) fn explain(&self, what: String) -> String {
        let Some(error) = &self.0.lock().last_error else { return what };
        match (refusal(error), advice(error)) {
            (Some(refusal), _) => format!("{refusal}; last error: {error}; so {what}"),
            (_, Some(advice)) => format!("{what}; {advice}; last error: {error}"),
            (None, None) => format!("{what}; last error: {error}"),
        }
    }

    /// Tells `health` of a request's `error`. `what` follows "cannot".
    pub(crate) fn report(&self, health: &ServiceHealth, what: &str, error: RDKafkaErrorCode) {
        use RDKafkaErrorCode::{GroupAuthorizationFailed, TopicAuthorizationFailed};
        let problem = format!("cannot {what}: {error}");
        if matches!(error, TopicAuthorizationFailed | GroupAuthorizationFailed) {
            health.refused(format_args!("{problem}; check the ACLs"));
        } else if self.is_refused() {
            health.refused(self.explain(problem));
        } else {
            health.failing(self.explain(problem));
        }
    }

    fn is_refused(&self) -> bool {
        self.0.lock().last_error.as_deref().and_then(refusal).is_some()
    }

    pub(crate) fn has_error(&self) -> bool {
        self.0.lock().last_error.is_some()
    }

    fn stalled_for(&self) -> Option<Duration> {
        self.0.lock().last_progress.map(|since| since.elapsed()).filter(|&waited| waited >= STALL)
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        let mut seen = self.0.0.lock();
        seen.in_flight -= 1;
        seen.last_progress = (seen.in_flight > 0).then(Instant::now);
        seen.last_error = None;
    }
}

/// librdkafka complains at every attempt to reconnect; the health report says it once.
impl ClientContext for Symptoms {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message, "librdkafka");
        // A broker that hangs up is no error to librdkafka. The message starts with its thread's name.
        let is_no_error = matches!(level, RDKafkaLogLevel::Warning | RDKafkaLogLevel::Info);
        if facility == "FAIL" && is_no_error && advice(message).is_some() {
            self.note(message.split_once("]: ").map_or(message, |(_, failure)| failure).to_owned());
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // The error before this one named the broker and the cause.
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            self.note(reason.to_owned());
        }
    }
}

/// Runs until the topic is dropped.
pub(crate) fn watch(topic: &Weak<Shared>, admin: &Admin) {
    let (mut probed, mut unreachable) = (Instant::now(), None);
    loop {
        admin.pause(TICK);
        let Some(topic) = topic.upgrade() else { return };
        let (symptoms, name) = (&topic.symptoms, &topic.name);
        let wanted = std::mem::take(&mut symptoms.0.lock().probe_wanted);
        if wanted || unreachable.is_some() || probed.elapsed() >= PROBE_INTERVAL {
            unreachable =
                admin.partitions(name).map(|partitions| topic.rotation.lock().update(partitions)).err();
            probed = Instant::now();
        }
        match (unreachable, symptoms.stalled_for()) {
            (Some(error), _) => {
                topic.health.failing(symptoms.explain(format!("topic `{name}` is out of reach: {error}")))
            }
            (_, Some(waited)) => {
                let what = format!("topic `{name}` has acknowledged nothing for {} s", waited.as_secs());
                topic.health.failing(symptoms.explain(what));
            }
            (None, None) => topic.health.working(),
        }
    }
}
