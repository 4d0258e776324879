//! The open transaction, which tasks on any thread add to between commits.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sluicebox_record::{Health, Impact, RecordBatch, Reservation, ServiceHealth};
use tokio::sync::{Notify, RwLock, RwLockReadGuard, watch};
use tokio_util::sync::CancellationToken;

use super::FleetOptions;
use super::holding::Holding;
use super::refusals::{Refusals, Suspect};
use crate::client::ClientConfig;
use crate::cluster::without_value;
use crate::native::{Producer, Report};
use crate::watch::Symptoms;
use crate::{Cluster, Topic, TopicError};

/// Entries and callbacks wait in memory for the commit.
const MOST_CHANGES: usize = 8192;

pub(super) type Callback = Box<dyn FnOnce() + Send>;

pub(super) struct Transactions {
    pub(super) config: ClientConfig,
    pub(super) outputs: Vec<Topic>,
    pub(super) symptoms: Symptoms,
    pub(super) health: ServiceHealth,
    /// Tasks share it to write, and a commit holds it alone.
    pub(super) gate: RwLock<Option<Session>>,
    pub(super) contents: Mutex<Contents>,
    /// Rings when a transaction has ended.
    pub(super) ended: Notify,
    /// Absent until there is a session, and cancelled when that ends.
    pub(super) epoch: watch::Sender<Option<CancellationToken>>,
    holdings: Mutex<Vec<Weak<Holding>>>,
}

/// A producer, until the first of its transactions fails.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) producer: Arc<Producer>,
    pub(super) failures: Arc<Mutex<Failures>>,
    /// How much one transaction may hold, so that a slow broker still takes it in time.
    pub(super) most_bytes: usize,
}

#[derive(Default)]
pub(super) struct Failures {
    /// Once there is one, the transaction must not commit.
    pub(super) first: Option<String>,
    pub(super) suspects: Vec<Suspect>,
}

#[derive(Default)]
pub(super) struct Contents {
    pub(super) holdings: Vec<Arc<Holding>>,
    pub(super) then: Vec<Callback>,
    pub(super) steps: usize,
    pub(super) bytes: usize,
    changes: usize,
}

impl Contents {
    pub(super) fn is_full(&self, session: &Session) -> bool {
        self.bytes >= session.most_bytes || self.changes >= MOST_CHANGES
    }
}

/// Keeps a commit from starting.
pub(super) struct Open<'a> {
    session: RwLockReadGuard<'a, Session>,
    transactions: &'a Transactions,
}

impl Transactions {
    pub(super) fn new(
        cluster: &Cluster,
        options: &FleetOptions,
        outputs: Vec<Topic>,
        health: &Health,
    ) -> Result<Self, TopicError> {
        let largest = outputs.iter().map(Topic::message_limit).max().unwrap_or_default().to_string();
        let tuning = [
            ("transaction.timeout.ms", "10000"),
            ("message.max.bytes", &*largest),
            // After starting over, librdkafka waits for a coordinator that it has retired. A failed
            // transaction brings a new producer anyway.
            ("metadata.recovery.strategy", "none"),
        ];
        let mut config = cluster.producer_config(tuning);
        // The group's generation fences a worker, so the id only has to be this process's own.
        config.set("transactional.id", format!("{}.{:016x}", options.name, fastrand::u64(..)));
        config.remove("message.timeout.ms");
        let symptoms = Symptoms::default();
        Producer::new(&config, symptoms.clone()).map_err(|error| TopicError::Client(without_value(error)))?;
        let (gate, contents, ended, epoch, holdings) = Default::default();
        let health = health.service("kafka transactions", Impact::Halt);
        Ok(Self { config, outputs, symptoms, health, gate, contents, ended, epoch, holdings })
    }

    /// Waits for a session, and gives what its end cancels.
    pub(super) async fn epoch(&self) -> CancellationToken {
        let mut epochs = self.epoch.subscribe();
        let epoch = epochs.wait_for(|epoch| epoch.as_ref().is_some_and(|it| !it.is_cancelled())).await;
        epoch.ok().and_then(|epoch| epoch.clone()).expect("the sender lives in self")
    }

    /// Has `holding` stopped when it is revoked.
    pub(super) fn watch(&self, holding: &Arc<Holding>) {
        let mut holdings = self.holdings.lock();
        holdings.retain(|holding| holding.strong_count() > 0);
        holdings.push(Arc::downgrade(holding));
    }

    /// Those whose partitions have not been handed back.
    pub(super) fn holdings(&self) -> Vec<Arc<Holding>> {
        let holdings = self.holdings.lock();
        holdings.iter().filter_map(Weak::upgrade).filter(|it| !it.assignment.is_released()).collect()
    }

    pub(super) fn include(&self, holding: Arc<Holding>) {
        self.contents.lock().holdings.push(holding);
    }

    /// Waits until a transaction is open and has room.
    pub(super) async fn enter(&self) -> Open<'_> {
        loop {
            let ended = self.ended.notified();
            if let Ok(session) = RwLockReadGuard::try_map(self.gate.read().await, Option::as_ref)
                && !self.contents.lock().is_full(&session)
            {
                return Open { session, transactions: self };
            }
            ended.await;
        }
    }
}

impl Open<'_> {
    pub(super) fn producer(&self) -> &Producer {
        &self.session.producer
    }

    /// Queues the batches of a task's step, and frees their room once all are acknowledged.
    pub(super) fn add(
        &self,
        (batches, rooms): (Vec<(Topic, RecordBatch)>, Vec<Reservation>),
        (refusals, task): (&Refusals, u64),
        changes: usize,
        then: Vec<Callback>,
    ) {
        let (rooms, mut bytes) = (Arc::new(rooms), 0);
        for (topic, batch) in batches {
            bytes += batch.buffer_size();
            let (rooms, failures, refusals) =
                (rooms.clone(), self.session.failures.clone(), refusals.clone());
            let (partition, to) = (topic.0.rotation.lock().next(batch.buffer_size()), topic.clone());
            self.session.producer.send(&topic.0.name, batch, partition, move |report| {
                if !report.1.is_empty() {
                    let mut failures = failures.lock();
                    failures.note(&to.0.name, &report);
                    failures.suspects.extend(Suspect::among(report, to, refusals, task));
                }
                drop(rooms);
            });
        }
        let mut contents = self.transactions.contents.lock();
        contents.changes += changes.max(then.len());
        contents.then.extend(then);
        (contents.steps, contents.bytes) = (contents.steps + 1, contents.bytes + bytes);
    }
}

impl Failures {
    pub(super) fn note(&mut self, topic: &str, (_, failed): &Report) {
        if let Some((_, error)) = failed.first() {
            self.first.get_or_insert_with(|| format!("topic `{topic}`: {error}"));
        }
    }
}
