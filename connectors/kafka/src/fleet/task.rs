//! A piece of work in its owner's hands, and the steps by which it gets on.

use std::sync::Arc;

use sluicebox_record::{Decoded, RecordBatch};
use tokio::sync::oneshot;

use super::Work;
use super::holding::{Holding, Note};
use super::stored::{self, Taken};
use super::transactions::Callback;
use crate::Topic;

/// In place of a standing task's offset in the work topic.
const STANDING: u64 = u64::MAX;

/// The task may write no more. If it has not finished, it will be given out again, here or elsewhere,
/// with the progress that was last committed.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the task has passed to its next owner")]
pub struct Stopped;

/// Work that is ours until it is [`Stopped`]. No other task on its subject runs meanwhile, on any worker.
/// Clones are the same task.
#[derive(Clone)]
pub struct Task {
    holding: Arc<Holding>,
    taken: Arc<Taken>,
}

/// What is committed together or not at all.
#[derive(Default)]
#[must_use = "a step does nothing until a task writes it"]
pub struct Step {
    batches: Vec<(Topic, RecordBatch)>,
    entries: Vec<(String, Option<Vec<u8>>)>,
    work: Vec<Work>,
    progress: Option<Note>,
    finishes: bool,
    then: Vec<Callback>,
}

impl Step {
    /// Produces `batch`, which has passed [`Task::screen`], to one of the fleet's outputs.
    pub fn send(&mut self, topic: &Topic, batch: RecordBatch) {
        if !batch.is_empty() {
            self.batches.push((topic.clone(), batch));
        }
    }

    /// Sets the subject's entry `name`, until it expires.
    pub fn put(&mut self, name: String, text: &str) {
        self.entries.push((name, Some(stored::entry(Some(stored::now()), text))));
    }

    /// Sets the subject's entry `name`, until it is removed.
    pub fn put_lasting(&mut self, name: String, text: &str) {
        self.entries.push((name, Some(stored::entry(None, text))));
    }

    /// Removes the subject's entry `name`.
    pub fn remove(&mut self, name: String) {
        self.entries.push((name, None));
    }

    /// Queues further work.
    pub fn submit(&mut self, work: Work) {
        self.work.push(work);
    }

    /// Notes where the task is to go on after this step. A standing task has only its entries for that.
    /// `progress` is called only if the task is still unfinished at the commit.
    pub fn progress(&mut self, progress: impl FnOnce() -> String + Send + 'static) {
        self.progress = Some(Box::new(progress));
    }

    /// Makes this the task's last step.
    pub fn finish(&mut self) {
        self.finishes = true;
    }

    /// Has `then` called once the step is known to be committed.
    pub fn then(&mut self, then: impl FnOnce() + Send + 'static) {
        self.then.push(Box::new(then));
    }
}

impl Task {
    pub(super) fn new(holding: Arc<Holding>, taken: Arc<Taken>) -> Self {
        Self { holding, taken }
    }

    pub(super) fn standing(holding: Arc<Holding>, subject: String) -> Self {
        let work = Work { subject, order: String::new() };
        Self::new(holding, Taken { offset: STANDING, queued: 0, work, progress: String::new() }.into())
    }

    /// What to do.
    pub fn work(&self) -> &Work {
        &self.taken.work
    }

    /// Whether it is one of the fleet's standing tasks.
    pub fn is_standing(&self) -> bool {
        self.taken.offset == STANDING
    }

    /// What the last committed step had noted when the task was given out. Empty at first.
    pub fn progress(&self) -> &str {
        &self.taken.progress
    }

    /// Runs `work`, and drops it if the task is stopped first. All waiting with a task belongs in here.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, Stopped> {
        self.holding.stopped.run_until_cancelled(work).await.ok_or(Stopped)
    }

    /// The subject's entry `name`, as all steps written so far have left it.
    pub fn entry(&self, name: &str) -> Result<Option<String>, Stopped> {
        self.holding.read(|entries| entries.get(&self.work().subject, name)).ok_or(Stopped)
    }

    /// A page of the subject's entries whose names start with `prefix` and come `after` one, as names and
    /// texts in the order of the names' bytes. It is empty only at the end.
    pub fn entries(&self, prefix: &str, after: Option<&str>) -> Result<Vec<(String, String)>, Stopped> {
        self.holding.read(|entries| entries.page(&self.work().subject, prefix, after)).ok_or(Stopped)
    }

    /// Like [`Topic::screen`], and also for the records of this task that a broker has refused.
    pub fn screen(&self, topic: &Topic, decoded: Decoded) -> Vec<Decoded> {
        self.holding.refusals.apply(self.taken.offset, topic, topic.screen(decoded))
    }

    /// Whether `topic` has refused any record of this task.
    pub fn was_refused_by(&self, topic: &Topic) -> bool {
        self.holding.refusals.has_any(self.taken.offset, topic)
    }

    /// Adds `step` to the open transaction. It waits for the topics' memory, and for a commit in progress.
    pub async fn write(&self, step: Step) -> Result<(), Stopped> {
        let Step { mut batches, entries, work, progress, finishes, mut then } = step;
        let (Self { holding, taken }, shared) = (self, &self.holding.shared);
        if !work.is_empty() {
            batches.push((shared.work.clone(), shared.work_batch(&work)));
        }
        if finishes && holding.refusals.concern(taken.offset) {
            let (refusals, offset) = (holding.refusals.clone(), taken.offset);
            then.push(Box::new(move || refusals.forget(offset)));
        }
        let charged = Topic::charge_together(batches).await;
        let open = shared.transactions.enter().await;
        for (_, batch) in &charged.0 {
            open.producer().linger.sit_out_moment(batch).await;
        }
        if holding.stopped.is_cancelled() {
            return Err(Stopped);
        }
        let (changes, mut frees) = (entries.len(), false);
        holding.update(|state| {
            for (name, value) in entries {
                state.change(stored::entry_key(&taken.work.subject, &name), value);
            }
            match progress {
                _ if finishes => frees = state.finish(taken),
                Some(progress) => state.note(taken.offset, progress),
                None => {}
            }
        });
        open.add(charged, (&holding.refusals, taken.offset), changes, then);
        if frees {
            holding.freed.notify_one();
        }
        Ok(())
    }

    /// Writes `step`, and waits until it is committed.
    pub async fn commit(&self, mut step: Step) -> Result<(), Stopped> {
        let (done, committed) = oneshot::channel();
        step.then(move || _ = done.send(()));
        self.write(step).await?;
        committed.await.map_err(|_| Stopped)
    }
}
