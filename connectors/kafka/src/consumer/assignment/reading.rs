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
            let Some(last) = self.inbox.last_seen().filter(|last| last.offset >= log.start) else {
                return Ok(());
            };
            if last.offset >= log.end {
                return Err(ConsumeError::Truncated { partition, offset });
            }
            let again = Self::start(assignment.clone(), last.offset, Some(offset.max(last.offset + 1)));
            let ending = loop {
                if let Err(ending) = again.receive().await {
                    break ending;
                }
            };
            match ending {
                End::Finished if again.inbox.last_seen() == Some(last) => return Ok(()),
                End::Finished => return Err(ConsumeError::Truncated { partition, offset }),
                End::Broken(_) => {}
                End::Abandoned => return Err(ConsumeError::Internal(partition)),
            }
        }
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        self.inbox.close();
    }
}
