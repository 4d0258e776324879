//! The work that a message calls for, from the message to its lease's end.

use std::sync::Arc;

use sluicebox_engine::StreamError;
use sluicebox_record::{Rejection, Reservation};
use sluicebox_s3::{Download, Notified, parse_notification};
use sluicebox_sqs::{Lease, Message};

use super::Ingest;

/// One piece of work, holding its message's lease.
pub(super) struct Job<Object> {
    lease: Lease,
    work: Work<Object>,
}

enum Work<Object> {
    Copy(Object),
    /// With the room that the message's body takes, once admitted.
    Reject(Rejection, Option<Reservation>),
    /// The message names nothing to read, and is only deleted.
    Nothing,
}

impl Ingest {
    /// At least one job for each message, so that its lease reaches the ack sink.
    pub(super) fn plan(&self, Message { body, lease }: Message) -> Vec<Job<Notified>> {
        self.counters.messages.add(1);
        let mut work: Vec<_> = match parse_notification(&body) {
            Ok(mut notification) => {
                let copies =
                    notification.objects.extract_if(.., |object| self.after.made(&object.id)).count();
                self.counters.ignored_events.add(notification.ignored + copies as u64);
                let malformed = notification.malformed.map(|rejection| Work::Reject(rejection, None));
                notification.objects.into_iter().map(Work::Copy).chain(malformed).collect()
            }
            Err(rejection) => vec![Work::Reject(rejection, None)],
        };
        if work.is_empty() {
            work.push(Work::Nothing);
        }
        std::iter::repeat_n(lease, work.len()).zip(work).map(|(lease, work)| Job { lease, work }).collect()
    }

    pub(super) async fn admit(self: Arc<Self>, Job { lease, work }: Job<Notified>) -> Job<Download> {
        let work = match work {
            Work::Copy(object) => Work::Copy(self.s3.admit(object).await),
            Work::Reject(rejection, _) => {
                let room =
                    self.budget.downloads.reserve(rejection.data.as_ref().map_or(0, |body| body.len())).await;
                Work::Reject(rejection, Some(room))
            }
            Work::Nothing => Work::Nothing,
        };
        Job { lease, work }
    }

    /// Returns the lease if the message may be deleted as far as this job goes.
    pub(super) async fn run(self: Arc<Self>, Job { lease, work }: Job<Download>) -> Option<Lease> {
        if !lease.start() {
            return None;
        }
        let clean = match work {
            Work::Nothing => true,
            Work::Reject(rejection, _room) => {
                self.clone().reject(None, rejection).await;
                false
            }
            Work::Copy(download) => match self.copy_and_finish(&download).await {
                Ok(clean) => clean,
                Err(error) => {
                    tracing::error!(pipeline = self.name, object = %download.object(), %error, "copy failed; the queue will offer it again");
                    lease.leave();
                    return None;
                }
            },
        };
        if clean || self.dead_letters.is_some() {
            return Some(lease);
        }
        lease.leave();
        None
    }

    /// Returns whether nothing was rejected.
    async fn copy_and_finish(self: &Arc<Self>, download: &Download) -> Result<bool, StreamError> {
        let dead_letters = self.copy(download).run_scoped(&self.workers).await?;
        self.counters.objects.add(1);
        tracing::debug!(pipeline = self.name, object = %download.object(), dead_letters, "object read");
        if dead_letters > 0 {
            return Ok(false);
        }
        let Err(rejection) = download.finish().await else { return Ok(true) };
        self.clone().reject(Some(download.object()), rejection).await;
        Ok(false)
    }
}
