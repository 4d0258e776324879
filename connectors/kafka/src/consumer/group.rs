//! Membership of the group, on a thread and a client of its own.
//!
//! This client fetches nothing, so no backpressure can keep it from polling, and no rebalance
//! disturbs the partitions that stay.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use futures::channel::mpsc::UnboundedSender;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use sluicebox_record::{Backoff, ServiceHealth, TopicPartition};

use super::Shared;
use super::tenure::{Hold, Revocation, Tenure};
use crate::client::{ClientConfig, SignedIn};
use crate::cluster::without_value;

const TICK: Duration = Duration::from_millis(50);
const COMMIT_INTERVAL: Duration = Duration::from_millis(500);
/// An offset is sent again this often, in case a rebalance or an outage swallowed it.
const REPEAT_INTERVAL: Duration = Duration::from_secs(5);
/// How long the group waits for a revoked partition's holder, unless its own patience is shorter.
const GRACE: Duration = Duration::from_secs(30);

struct Held {
    tenure: Arc<Tenure>,
    sent: Option<u64>,
}

pub(super) struct Member {
    shared: Arc<Shared>,
    held: Mutex<BTreeMap<TopicPartition, Held>>,
    assigned: UnboundedSender<Vec<Hold>>,
    grace: Duration,
    health: ServiceHealth,
}

/// Stays in the group until the consumer is drained and every partition has been handed back.
pub(super) fn run(shared: &Arc<Shared>, config: &ClientConfig, assigned: &UnboundedSender<Vec<Hold>>) {
    let patience = config.get("max.poll.interval.ms").and_then(|millis| millis.parse().ok());
    let grace = patience.map_or(GRACE, |millis| GRACE.min(Duration::from_millis(millis) * 2 / 3));
    let (health, mut backoff) = (&shared.group_health, Backoff::default());
    while !shared.is_draining() {
        let (shared, assigned) = (shared.clone(), assigned.clone());
        let member = Member { shared, held: Mutex::default(), assigned, grace, health: health.clone() };
        match config
            .create_with_context(member)
            .map_err(without_value)
            .and_then(|client| take_part(&Arc::new(client)))
        {
            Ok(()) => return,
            Err(problem) => health.failing(format!("cannot stay in the group: {problem}")),
        }
        thread::sleep(backoff.next_delay());
    }
}

/// Fails if the client is of no more use.
fn take_part(client: &Arc<SignedIn<BaseConsumer<Member>>>) -> Result<(), String> {
    let member = client.context();
    *member.shared.member.lock() = Arc::downgrade(client);
    let (mut subscribed, mut committed, mut repeated) = (Vec::new(), Instant::now(), Instant::now());
    loop {
        if member.shared.is_draining() {
            if member.held.lock().values().all(|held| held.tenure.is_released()) {
                member.hand_back(client, member.all(), Revocation::Clean);
                return Ok(());
            }
        } else if let names = member.shared.lookup.names.lock().clone()
            && names != subscribed
        {
            match &names.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                [] => client.unsubscribe(),
                names => client.subscribe(names).map_err(without_value)?,
            }
            subscribed = names;
        }
        if let Some(Err(error)) = client.poll(TICK) {
            member.note(&error);
        }
        if let Some((_, reason)) = client.client().fatal_error() {
            member.hand_back(client, member.all(), Revocation::Lost);
            return Err(reason);
        }
        if repeated.elapsed() >= REPEAT_INTERVAL {
            member.held.lock().values_mut().for_each(|held| held.sent = None);
            repeated = Instant::now();
        }
        if committed.elapsed() >= COMMIT_INTERVAL && !member.shared.survey_health.is_failing() {
            commit(client, member.held.lock().values_mut());
            committed = Instant::now();
        }
    }
}

/// librdkafka waits for the answer before it leaves the group.
fn commit<'a>(client: &BaseConsumer<Member>, partitions: impl Iterator<Item = &'a mut Held>) {
    let mut offsets = TopicPartitionList::new();
    for Held { tenure, sent } in partitions {
        let Some(offset) = tenure.offset.lock().filter(|&offset| *sent != Some(offset)) else { continue };
        let mut element = offsets.add_partition(&tenure.partition.topic, tenure.partition.partition);
        *sent = element.set_offset(Offset::Offset(offset as i64)).ok().map(|()| offset);
    }
    if offsets.count() > 0
        && let Err(error) = client.commit(&offsets, CommitMode::Async)
    {
        tracing::debug!(%error, "cannot commit offsets");
    }
}

impl Member {
    fn all(&self) -> Vec<TopicPartition> {
        self.held.lock().keys().cloned().collect()
    }

    fn take_on(&self, partitions: Vec<TopicPartition>) {
        self.health.working();
        let holds: Vec<_> = partitions.into_iter().map(|partition| self.shared.begin(partition)).collect();
        for Hold(tenure) in &holds {
            tracing::debug!(partition = %tenure.partition, "assigned");
            self.held.lock().insert(tenure.partition.clone(), Held { tenure: tenure.clone(), sent: None });
        }
        // If nobody listens, the consumer is being drained.
        drop(self.assigned.unbounded_send(holds));
    }

    fn hand_back(&self, client: &BaseConsumer<Self>, partitions: Vec<TopicPartition>, how: Revocation) {
        let mut leaving: Vec<_> = partitions.iter().filter_map(|it| self.held.lock().remove(it)).collect();
        for held in &mut leaving {
            tracing::debug!(partition = %held.tenure.partition, ?how, "revoked");
            held.tenure.revoke(how);
            held.sent = None;
        }
        if how == Revocation::Lost {
            return;
        }
        let deadline = Instant::now() + self.grace;
        while Instant::now() < deadline && !leaving.iter().all(|held| held.tenure.is_released()) {
            thread::sleep(TICK / 5);
        }
        leaving.iter().for_each(|held| held.tenure.revoke(Revocation::Lost));
        if !self.shared.survey_health.is_failing() {
            commit(client, leaving.iter_mut());
        }
    }

    /// Reports what the coordinator refuses. Outages and missing topics show in the survey.
    fn note(&self, error: &KafkaError) {
        let is_refusal = |code| code as i32 > 0 && code != RDKafkaErrorCode::UnknownTopicOrPartition;
        if let Some(code) = error.rdkafka_error_code().filter(|&code| is_refusal(code)) {
            self.health.failing(format!("cannot join group `{}`: {code}", self.shared.group));
        }
    }
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.shared.lookup.symptoms.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.shared.lookup.symptoms.error(error, reason);
    }
}

impl ConsumerContext for Member {
    fn rebalance(&self, client: &BaseConsumer<Self>, event: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let elements = list.elements();
        let partitions =
            elements.iter().map(|it| TopicPartition { topic: it.topic().into(), partition: it.partition() });
        // librdkafka keeps the group's assignment apart from what it is told to fetch.
        let nothing = TopicPartitionList::new();
        let outcome = if event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            self.take_on(partitions.collect());
            client.incremental_assign(&nothing)
        } else {
            let how = if client.assignment_lost() { Revocation::Lost } else { Revocation::Clean };
            self.hand_back(client, partitions.collect(), how);
            client.incremental_unassign(&nothing)
        };
        if let Err(error) = outcome {
            tracing::debug!(%error, "cannot finish a rebalance");
        }
    }
}
