//! One partition for as long as it is ours: takes it over, and turns its work into tasks. After an abort
//! it does the same again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use futures::stream::{self, LocalBoxStream, Stream, StreamExt, TryStreamExt};
use sluicebox_record::{Backoff, Consumed};
use tokio_util::sync::CancellationToken;

use super::fetched::Fetched;
use super::holding::{Holding, State};
use super::ledger::Replica;
use super::refusals::Refusals;
use super::stored::{self, HEADER, Header};
use super::{Shared, Task};
use crate::{Assignment, ConsumeError, FleetError};

struct Owner {
    shared: Arc<Shared>,
    assignment: Assignment,
    replica: Option<Replica>,
    refusals: Refusals,
    cache_failed: Arc<AtomicBool>,
    /// Cancelled once the last holding is gone, and so is in no open transaction.
    vacant: Option<CancellationToken>,
    backoff: Backoff,
    run: Option<Run>,
}

struct Run {
    holding: Arc<Holding>,
    standing: Vec<String>,
    work: LocalBoxStream<'static, Result<Consumed, ConsumeError>>,
    fetched: Fetched,
    fetched_to: u64,
}

pub(super) fn tasks(
    shared: Arc<Shared>,
    assignment: Assignment,
) -> impl Stream<Item = Result<Task, FleetError>> {
    let (replica, refusals, cache_failed, vacant, backoff, run) = Default::default();
    let owner = Owner { shared, assignment, replica, refusals, cache_failed, vacant, backoff, run };
    let assignment = owner.assignment.clone();
    stream::try_unfold(Box::new(owner), async |mut owner| Ok(Some((owner.next().await?, owner))))
        .take_until(async move { assignment.revoked().await })
}

impl Owner {
    async fn next(&mut self) -> Result<Task, FleetError> {
        loop {
            if let Some(run) = &mut self.run
                && let Some(task) = run.next().await?
            {
                return Ok(task);
            }
            self.run = None;
            if let Some(vacant) = self.vacant.take() {
                vacant.cancelled().await;
            }
            if self.cache_failed.swap(false, SeqCst) {
                self.replica = None;
                self.backoff.wait().await;
            }
            match Box::pin(self.take_over()).await {
                Err(FleetError::Scratch(error)) => {
                    self.shared.report_scratch(&error);
                    self.cache_failed.store(true, SeqCst);
                }
                run => self.run = Some(run?),
            }
        }
    }

    async fn take_over(&mut self) -> Result<Run, FleetError> {
        let (shared, assignment) = (self.shared.clone(), self.assignment.clone());
        let (partition, count) = (assignment.partition().partition, shared.header.partitions);
        if partition >= count.get().into() {
            return Err(shared.options.mismatch(format!("they had {count} partitions, and now have more")));
        }
        let (epoch, began) = (shared.transactions.epoch().await, Instant::now());
        // This waits for any transaction of an earlier owner that may still commit.
        let committed = assignment.committed().await;
        let replica = shared.catch_up(partition, self.replica.take()).await?;
        let cache = self.replica.insert(replica).cache.clone();
        let stored = shared.header_in(&cache)?;
        let (is_new, created) = (stored.is_none(), stored.map_or_else(stored::now, |header| header.created));
        if is_new && committed.is_some() {
            return Err(shared.options.mismatch("the ledger was deleted, or has lost records"));
        }
        let offset = match committed {
            Some(offset) => offset,
            None => assignment.current_log().await?.start,
        };
        let unfinished = shared.unfinished_in(&cache)?;
        let milliseconds = began.elapsed().as_millis();
        tracing::debug!(partition = %assignment.partition(), offset, unfinished = unfinished.len(), milliseconds, "taken over");
        shared.scratch_health.working();
        let holding = Arc::new(Holding {
            shared: shared.clone(),
            assignment: assignment.clone(),
            cache,
            created,
            refusals: self.refusals.clone(),
            stopped: epoch.child_token(),
            epoch,
            freed: Default::default(),
            cache_failed: self.cache_failed.clone(),
            state: State::resuming(offset, unfinished).into(),
            _alive: self.vacant.insert(CancellationToken::new()).clone().drop_guard(),
        });
        shared.transactions.watch(&holding);
        if is_new {
            let header = Header { created, ..shared.header.clone() };
            holding.update(|state| state.change(HEADER.to_vec(), Some(header.encode())));
        }
        let standing =
            shared.options.standing.iter().filter(|subject| shared.partition_of(subject) == partition);
        let (standing, work) = (standing.cloned().collect(), assignment.stream(offset, None).boxed_local());
        Ok(Run { holding, standing, work, fetched: Fetched::default(), fetched_to: offset })
    }
}

impl Run {
    /// Gives nothing once the holding has stopped.
    async fn next(&mut self) -> Result<Option<Task>, FleetError> {
        let holding = self.holding.clone();
        while !holding.stopped.is_cancelled() {
            if let Some(subject) = self.standing.pop() {
                return Ok(Some(Task::standing(holding, subject)));
            }
            let (ready, has_room, is_behind) = {
                let mut state = holding.state.lock();
                (state.next_ready(), state.has_room(), state.is_before(self.fetched_to))
            };
            if let Some(taken) = ready {
                return Ok(Some(Task::new(holding, taken)));
            }
            if has_room && let Some(taken) = self.fetched.start() {
                holding.update(|state| state.take(taken));
                continue;
            }
            if self.fetched.is_empty() && is_behind {
                holding.update(|state| state.skip_to(self.fetched_to));
            }
            tokio::select! {
                biased;
                stretch = self.work.try_next(), if self.fetched.is_empty() => match stretch {
                    Ok(Some(stretch)) => self.keep(stretch),
                    Ok(None) => break,
                    Err(error) if Box::pin(self.is_overtaken(&error)).await => holding.stopped.cancel(),
                    Err(error) => return Err(error.into()),
                },
                () = holding.freed.notified() => {}
                () = holding.stopped.cancelled() => {}
            }
        }
        Ok(None)
    }

    /// Whether the work that is missing was done and trimmed by a later owner, as a frozen worker may find
    /// before it hears from the group.
    async fn is_overtaken(&mut self, error: &ConsumeError) -> bool {
        let ConsumeError::OutsideLog { offset, log, .. } = error else { return false };
        *offset < log.start && self.holding.assignment.committed().await >= Some(log.start)
    }

    fn keep(&mut self, Consumed { records, next_offset }: Consumed) {
        records.iter().flatten().for_each(|batch| self.fetched.add(batch, &self.holding.shared.pace));
        self.fetched_to = next_offset;
    }
}

impl Shared {
    pub(super) fn report_scratch(&self, error: &redb::Error) {
        let folder = self.options.scratch.display();
        self.scratch_health
            .failing(format_args!("cannot keep its copy in the scratch folder {folder}: {error}"));
    }
}
