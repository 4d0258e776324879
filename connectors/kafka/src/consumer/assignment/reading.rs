//! One run of a partition's source.

use std::future::poll_fn;
use std::sync::Arc;

use sluicebox_record::Consumed;

use super::Assignment;
use crate::ConsumeError;
use crate::consumer::describe;
use crate::consumer::fetch::{End, Inbox};

pub(super) struct Reading {
    assignment: Assignment,
    end: Option<u64>,
    inbox: Arc<Inbox>,
}

impl Reading {
    pub(super) fn start(assignment: Assignment, offset: u64, end: Option<u64>) -> Self {
        let inbox = assignment.0.shared.fetcher.fetch(assignment.partition().clone(), offset, end);
        Self { assignment, end, inbox }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Consumed>, ConsumeError> {
        let assignment = self.assignment.clone();
        tokio::select! {
            biased;
            _ = assignment.revoked() => Ok(None),
            error = assignment.deleted() => Err(error),
            fetched = self.fetched() => fetched,
        }
    }

    async fn fetched(&mut self) -> Result<Option<Consumed>, ConsumeError> {
        loop {
            match self.receive().await {
                Ok(consumed) => {
                    self.assignment.0.hold.0.reach.read_to(consumed.next_offset);
                    return Ok(Some(consumed));
                }
                Err(End::Finished) => return Ok(None),
                Err(End::Broken(offset)) => {
                    Box::pin(self.check_log(offset)).await?;
                    *self = Self::start(self.assignment.clone(), offset, self.end);
                }
                Err(End::Abandoned) => {
                    return Err(ConsumeError::Internal(self.assignment.partition().clone()));
                }
            }
        }
    }

    async fn receive(&self) -> Result<Consumed, End> {
        poll_fn(|task| self.inbox.poll(task)).await
    }

    /// Passes if the log does go on from `offset`. librdkafka's word is not enough: it may be about an earlier
    /// run, or about another position than the one that it asked the leader about.
    async fn check_log(&self, offset: u64) -> Result<(), ConsumeError> {
        let (assignment, partition) = (&self.assignment, self.assignment.partition().clone());
        loop {
            let (life, log) = assignment.ask(describe).await?;
            if life.id != assignment.topic_id() {
                return Err(ConsumeError::Deleted(partition));
            }
            if !(log.start..=log.end).contains(&offset) {
                return Err(ConsumeError::OutsideLog { partition, offset, log });
            }
            let Some(last) = self.inbox.seen().map(|seen| seen.last).filter(|last| last.offset >= log.start)
            else {
                return Ok(());
            };
            if last.offset >= log.end {
                return Err(ConsumeError::Truncated { partition, offset });
            }
            // If that record is compacted away, a later one by the same leader proves as much.
            match Self::start(assignment.clone(), last.offset, Some(log.end)).first_epoch().await {
                Ok(epoch) if epoch == last.epoch => return Ok(()),
                Ok(_) | Err(End::Finished) => return Err(ConsumeError::Truncated { partition, offset }),
                Err(End::Broken(_)) => {}
                Err(End::Abandoned) => return Err(ConsumeError::Internal(partition)),
            }
        }
    }

    /// The epoch of the leader that wrote the first record.
    async fn first_epoch(self) -> Result<i32, End> {
        loop {
            self.receive().await?;
            if let Some(seen) = self.inbox.seen() {
                return Ok(seen.first.epoch);
            }
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.inbox.close();
    }
}
