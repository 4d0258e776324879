//! Records that a broker refuses. One fails its whole request and its transaction, so it has to be found
//! and remembered, for its task to reject it when it comes again.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::Producer as _;
use sluicebox_record::{Decoded, RecordBatch};

use super::Shared;
use super::commit::{REQUEST_TIMEOUT, connect, flush, off_thread};
use super::transactions::Session;
use crate::Topic;
use crate::client::ClientConfig;
use crate::deliver::blames_record;
use crate::native::Report;

/// A topic, and a record's archive member, line, offset and size.
type Mark = (String, Option<String>, u64, u64, usize);

/// What has been refused of one partition's tasks, by their offsets. Clones share it.
#[derive(Clone, Default)]
pub(super) struct Refusals(Arc<Mutex<HashMap<u64, HashMap<Mark, RDKafkaErrorCode>>>>);

fn mark(topic: &Topic, batch: &RecordBatch, index: usize) -> Mark {
    let (position, member) = (batch.position(index), batch.member().map(str::to_owned));
    (topic.0.name.clone(), member, position.line, position.offset, batch.record(index).len())
}

impl Refusals {
    pub(super) fn concern(&self, task: u64) -> bool {
        self.0.lock().contains_key(&task)
    }

    pub(super) fn has_any(&self, task: u64, topic: &Topic) -> bool {
        self.0.lock().get(&task).is_some_and(|marks| marks.keys().any(|mark| mark.0 == topic.0.name))
    }

    pub(super) fn forget(&self, task: u64) {
        self.0.lock().remove(&task);
    }

    /// Puts a rejection in the place of each record that was refused.
    pub(super) fn apply(&self, task: u64, topic: &Topic, elements: Vec<Decoded>) -> Vec<Decoded> {
        let tasks = self.0.lock();
        let Some(marks) = tasks.get(&task) else { return elements };
        let screen = |decoded: Decoded| {
            let Ok(batch) = decoded else { return vec![decoded] };
            let refused = (0..batch.len()).filter_map(|index| {
                Some((index, topic.refusal(&batch, index, *marks.get(&mark(topic, &batch, index))?)))
            });
            let refused = refused.collect();
            batch.interleave(refused)
        };
        elements.into_iter().flat_map(screen).collect()
    }
}

/// Records of one task whose request was refused.
pub(super) struct Suspect {
    batch: RecordBatch,
    topic: Topic,
    refusals: Refusals,
    task: u64,
}

impl Suspect {
    pub(super) fn among(
        (batch, failed): Report,
        topic: Topic,
        refusals: Refusals,
        task: u64,
    ) -> Option<Self> {
        let blamed = failed.into_iter().filter(|&(index, error)| blames_record(&batch, index, error));
        let batch = batch.select(blamed.map(|(index, _)| index));
        (!batch.is_empty()).then_some(Self { batch, topic, refusals, task })
    }

    /// Sends each record in a request of its own, up to the first that fails, and aborts. Returns whether
    /// that was a refusal that was not known.
    fn try_out(&mut self, session: &Session) -> bool {
        let (sender, report) = std::sync::mpsc::channel();
        let (name, partition) = (&self.topic.0.name, self.topic.0.rotation.lock().next(0));
        session.producer.send(name, self.batch.clone(), partition, move |report| drop(sender.send(report)));
        drop(flush(session));
        drop(session.producer.transactional().abort_transaction(REQUEST_TIMEOUT));
        let Ok((batch, failed)) = report.recv_timeout(REQUEST_TIMEOUT) else { return false };
        let (refused, untried): (Vec<_>, Vec<_>) =
            failed.into_iter().partition(|&(index, error)| blames_record(&batch, index, error));
        let marks = refused.iter().map(|&(index, error)| (mark(&self.topic, &batch, index), error));
        let (mut tasks, mut is_new) = (self.refusals.0.lock(), false);
        marks.for_each(|(mark, error)| {
            is_new |= tasks.entry(self.task).or_default().insert(mark, error).is_none()
        });
        self.batch = batch.select(untried.into_iter().map(|(index, _)| index));
        is_new
    }
}

/// Finds the records at fault, in transactions that are never committed. Returns whether there were any.
pub(super) async fn find(shared: &Shared, mut config: ClientConfig, mut suspects: Vec<Suspect>) -> bool {
    // Most likely a setting has changed, and then the screen catches every such record from now on.
    let mut changed = false;
    for topic in &shared.transactions.outputs {
        changed |= topic.learn(shared.administrator.settings(&topic.0.name).await);
    }
    if changed {
        return true;
    }
    config.set("batch.num.messages", "1");
    let (mut found, mut session) = (false, None::<Session>);
    while let Some(mut suspect) = suspects.pop() {
        let producer = match session.take() {
            Some(session) => session.producer,
            None => connect(shared, &config).await,
        };
        let used = Session { producer, failures: Arc::default(), most_bytes: usize::MAX };
        let (refused, rest);
        (refused, rest, session) = off_thread(move || {
            let refused = suspect.try_out(&used);
            let is_usable = used.producer.transactional().begin_transaction().is_ok();
            (refused, suspect, is_usable.then_some(used))
        })
        .await;
        found |= refused;
        if refused && !rest.batch.is_empty() {
            suspects.push(rest);
        }
    }
    found
}
