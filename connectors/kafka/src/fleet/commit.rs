//! Committing about once a second, and starting afresh when that fails.
//!
//! Every failure is met in one way, because a commit that timed out may yet succeed: all tasks stop, a new
//! producer with the same id settles the old one's transaction, and each partition reads its ledger again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::Producer as _;
use rdkafka::{Offset, TopicPartitionList};
use sluicebox_record::Backoff;
use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::holding::Holding;
use super::transactions::{Contents, Session};
use super::{Shared, refusals, stored};
use crate::Topic;
use crate::client::ClientConfig;
use crate::cluster::without_value;
use crate::linger::MOMENT;
use crate::native::Producer;

/// A transaction that nothing has been added to for this long is committed.
pub(super) const TICK: Duration = Duration::from_millis(50);
const INTERVAL: Duration = Duration::from_secs(1);
/// But not before it is this old for each of its steps: under load, a pause is no reason to pay for a commit.
const PATIENCE: Duration = Duration::from_millis(2);
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than records and transactions take to time out by default.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(60);
const LEAST_BYTES: usize = 256 << 10;
const LEAST_BATCH: usize = 1 << 10;

/// What earlier failures have taught.
struct Limits {
    transaction: usize,
    batch: usize,
}

/// Runs until the consumer is drained and every partition has been handed back.
pub(super) async fn run(shared: &Arc<Shared>) {
    let transactions = &shared.transactions;
    let (mut limits, mut backoff) = (Limits { transaction: usize::MAX, batch: usize::MAX }, None::<Backoff>);
    loop {
        let config = config(shared, limits.batch);
        let producer = tokio::select! {
            producer = connect(shared, &config) => producer,
            () = shared.consumer.drained() => return,
        };
        let epoch = Epoch(shared, CancellationToken::new());
        let session = Session { producer, failures: Arc::default(), most_bytes: limits.transaction };
        *transactions.gate.write().await = Some(session.clone());
        transactions.epoch.send_replace(Some(epoch.1.clone()));
        transactions.ended.notify_waiters();
        let Err(problem) = commit_while_possible(shared, &epoch.1, &mut limits, &mut backoff).await else {
            return;
        };
        drop(epoch);
        tracing::warn!(
            group = shared.options.name,
            problem,
            "a transaction failed; resuming from the ledger"
        );
        let Session { producer, failures, .. } = session;
        off_thread(move || {
            drop(producer.transactional().abort_transaction(REQUEST_TIMEOUT));
            producer.abandon();
        })
        .await;
        let suspects = mem::take(&mut failures.lock().suspects);
        if !suspects.is_empty() {
            let found = tokio::select! {
                found = refusals::find(shared, config, suspects) => found,
                () = shared.consumer.drained() => return,
            };
            if found {
                continue;
            }
            // No record is at fault by itself, so they were too much for one request.
            limits.batch = (batch_size(shared, limits.batch) / 2).max(LEAST_BATCH);
        }
        match &mut backoff {
            None => backoff = Some(Backoff::default()),
            Some(backoff) => {
                transactions
                    .health
                    .failing(transactions.symptoms.explain(format!("cannot commit: {problem}")));
                tokio::select! {
                    () = backoff.wait() => {}
                    () = shared.consumer.drained() => return,
                }
            }
        }
    }
}

fn batch_size(shared: &Shared, most: usize) -> usize {
    shared.transactions.outputs.iter().map(Topic::batch_limit).fold(most, usize::min)
}

fn config(shared: &Shared, most: usize) -> ClientConfig {
    let mut config = shared.transactions.config.clone();
    let chosen = config.get("batch.size").and_then(|bytes| bytes.parse().ok()).unwrap_or(usize::MAX);
    config.set("batch.size", batch_size(shared, most.min(chosen)).to_string());
    config
}

/// A producer that has fenced its predecessor and begun a transaction.
pub(super) async fn connect(shared: &Shared, config: &ClientConfig) -> Arc<Producer> {
    let (transactions, mut backoff) = (&shared.transactions, Backoff::default());
    loop {
        let (config, symptoms) = (config.clone(), transactions.symptoms.clone());
        let outputs = transactions.outputs.iter().map(|topic| topic.0.name.clone());
        let topics = BTreeSet::from_iter(outputs.chain([shared.options.ledger_topic()]));
        let attempt = off_thread(move || {
            let producer = Producer::new(&config, symptoms)?;
            producer.transactional().init_transactions(REQUEST_TIMEOUT)?;
            topics.iter().try_for_each(|topic| producer.look_up(topic, REQUEST_TIMEOUT))?;
            producer.transactional().begin_transaction().map(|()| producer)
        });
        match attempt.await {
            Ok(producer) => {
                transactions.symptoms.forget();
                transactions.health.working();
                return producer;
            }
            Err(error) => {
                let (prefix, error) = (&shared.options.name, without_value(error));
                let what =
                    format!("cannot begin a transaction with an id that starts with `{prefix}`: {error}");
                transactions.health.failing(transactions.symptoms.explain(what));
            }
        }
        backoff.wait().await;
    }
}

/// Stops every task when a session ends, in whatever way, and lets go of what they have changed.
struct Epoch<'a>(&'a Shared, CancellationToken);

impl Drop for Epoch<'_> {
    fn drop(&mut self) {
        self.1.cancel();
        let contents = mem::take(&mut *self.0.transactions.contents.lock());
        drop(contents);
    }
}

/// When this fails, the session has ended.
async fn commit_while_possible(
    shared: &Arc<Shared>,
    epoch: &CancellationToken,
    limits: &mut Limits,
    backoff: &mut Option<Backoff>,
) -> Result<(), String> {
    let transactions = &shared.transactions;
    let (mut began, mut steps) = (Instant::now(), 0);
    loop {
        sleep(TICK).await;
        let mut revoked = transactions.holdings();
        if revoked.is_empty() && shared.consumer.is_draining() {
            return Ok(());
        }
        revoked.retain(|holding| holding.assignment.revocation().is_some());
        revoked.iter().for_each(|holding| holding.stopped.cancel());
        let is_urgent = !revoked.is_empty();
        let Some(session) = transactions.gate.read().await.clone() else { return Ok(()) };
        let has_failed = session.failures.lock().first.is_some();
        let is_due = {
            let contents = transactions.contents.lock();
            if contents.holdings.is_empty() && !is_urgent {
                began = Instant::now();
                continue;
            }
            let is_quiet = mem::replace(&mut steps, contents.steps) == contents.steps;
            (is_quiet && began.elapsed() >= PATIENCE * steps as u32) || contents.is_full(&session)
        };
        if !(is_due || is_urgent || has_failed || began.elapsed() >= INTERVAL) {
            continue;
        }
        let mut gate = transactions.gate.write().await;
        let Contents { mut holdings, then, bytes, .. } = mem::take(&mut *transactions.contents.lock());
        holdings.retain(|holding| !holding.epoch.is_cancelled());
        let (committing, used, started) = (shared.clone(), session.clone(), Instant::now());
        let outcome = off_thread(move || commit(&committing, &used, &holdings)).await;
        if started.elapsed() >= REQUEST_TIMEOUT / 2 {
            limits.transaction = (bytes / 4).max(LEAST_BYTES);
        } else if started.elapsed() < INTERVAL {
            limits.transaction = limits.transaction.saturating_mul(2);
        }
        *gate = outcome.is_ok().then_some(Session { most_bytes: limits.transaction, ..session });
        outcome.inspect_err(|_| epoch.cancel())?;
        drop(gate);
        // A task that waits behind another partition's would otherwise keep the whole group waiting.
        revoked.iter().for_each(|holding| holding.assignment.release());
        transactions.ended.notify_waiters();
        transactions.health.working();
        then.into_iter().for_each(|then| then());
        (began, steps, *backoff) = (Instant::now(), 0, None);
    }
}

/// Commits the open transaction with the holdings' changes, and begins the next.
fn commit(shared: &Shared, session: &Session, holdings: &[Arc<Holding>]) -> Result<(), String> {
    if holdings.is_empty() {
        return Ok(());
    }
    let sealed: Vec<_> = holdings.iter().map(|holding| (holding, holding.seal())).collect();
    let records = sealed.iter().flat_map(|(holding, (_, changes))| {
        // The header comes first.
        let (header, rest) = (changes.get_key_value(stored::HEADER), changes.iter());
        let changes = header.into_iter().chain(rest.filter(|(key, _)| *key != stored::HEADER));
        changes.map(|(key, value)| (holding.partition(), &key[..], value.as_deref()))
    });
    let (ledger, failures) = (shared.options.ledger_topic(), session.failures.clone());
    let noted = move |report| failures.lock().note(&ledger, &report);
    session.producer.send(&shared.options.ledger_topic(), stored::batch(records), 0, noted);
    flush(session)?;

    // The offset of every partition that was written to, moved or not, is what gets a stale owner fenced.
    let (work, mut offsets) = (shared.options.work_topic(), TopicPartitionList::new());
    for (holding, (offset, _)) in &sealed {
        let offset = Offset::Offset(*offset as i64);
        offsets.add_partition_offset(&work, holding.partition(), offset).map_err(without_value)?;
    }
    // In this order: a member learns of a loss before it joins again, so what passes the check is a
    // generation in which it had all these partitions.
    let group = shared.consumer.group_metadata().ok_or("this worker is not in the group")?;
    if let Some(holding) = holdings.iter().find(|holding| holding.is_lost()) {
        return Err(format!("{} has passed to another worker", holding.assignment.partition()));
    }
    ask(session, move |it| {
        it.transactional().send_offsets_to_transaction(&offsets, &group, REQUEST_TIMEOUT)
    })?;
    ask(session, |it| it.transactional().commit_transaction(REQUEST_TIMEOUT))?;
    sealed.into_iter().for_each(|(holding, (_, changes))| holding.committed(changes));
    session.producer.transactional().begin_transaction().map_err(without_value)
}

/// Waits until every record is acknowledged. The client's own flush sleeps in steps of 100 ms.
pub(super) fn flush(Session { producer, failures, .. }: &Session) -> Result<(), String> {
    let deadline = Instant::now() + FLUSH_TIMEOUT;
    loop {
        let is_empty = producer.transactional().in_flight_count() == 0 && !producer.is_reporting();
        if let Some(problem) = failures.lock().first.clone() {
            return Err(problem);
        }
        match () {
            () if is_empty => return Ok(()),
            () if producer.is_dead() => return Err("the producer has been fenced, or has failed".into()),
            () if Instant::now() >= deadline => return Err("the brokers do not acknowledge".into()),
            () => producer.hurry(MOMENT),
        }
        thread::sleep(2 * MOMENT);
    }
}

/// Makes a call, twice if need be. After a broker's restart librdkafka may wait for ever, whatever its timeout,
/// so the call has a thread that can be left behind. The next producer fences whatever it does later.
fn ask(
    session: &Session,
    call: impl Fn(&Producer) -> KafkaResult<()> + Send + 'static,
) -> Result<(), String> {
    let (producer, (sender, outcome)) = (session.producer.clone(), std::sync::mpsc::channel());
    thread::spawn(move || {
        let outcome = match call(&producer) {
            Err(KafkaError::Transaction(error)) if error.is_retriable() => call(&producer),
            outcome => outcome,
        };
        drop(sender.send(outcome.map_err(without_value)));
    });
    outcome.recv_timeout(2 * REQUEST_TIMEOUT).map_err(|_| "the coordinator does not answer")?
}

/// Runs a blocking call. Unlike `spawn_blocking`, it does not keep the process from ending.
pub(super) async fn off_thread<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, outcome) = oneshot::channel();
    thread::spawn(move || drop(sender.send(call())));
    outcome.await.expect("the call does not panic")
}
