//! The work that a message calls for, from the message to its lease's end.

use std::sync::Arc;

use sluicebox_record::{ObjectId, Rejection, Reservation};
use sluicebox_s3::{Download, Notified, parse_notification_with};
use sluicebox_sqs::{Lease, Message};

use super::Ingest;
use crate::copy::{Origin, Route, Routed, Store};
use crate::restore::is_aside;

/// One piece of work, holding its message's lease.
pub(super) struct Job<Object> {
    pub(super) lease: Lease,
    pub(super) work: Work<Object>,
}

pub(super) enum Work<Object> {
    Copy(Arc<Route>, Object),
    /// With the room that the message's body takes, once admitted.
    Reject(Option<ObjectId>, Box<Rejection>, Option<Reservation>),
    /// The message names nothing to read, and is only deleted.
    Nothing,
}

impl Ingest {
    /// At least one job for each message, so that its lease reaches the ack sink.
    pub(super) fn plan(&self, Message { body, lease }: Message) -> Vec<Job<Notified>> {
        self.copier.counters.messages.add(1);
        let reject = |rejection| Work::Reject(None, Box::new(rejection), None);
        let mut work: Vec<_> = match parse_notification_with(&body, self.shape.as_ref()) {
            Ok(notification) => {
                self.copier.counters.ignored_events.add(notification.ignored);
                let objects = notification.objects.into_iter().filter_map(|object| self.route(object));
                objects.chain(notification.malformed.map(reject)).collect()
            }
            Err(rejection) => vec![reject(rejection)],
        };
        if work.is_empty() {
            work.push(Work::Nothing);
        }
        std::iter::repeat_n(lease, work.len()).zip(work).map(|(lease, work)| Job { lease, work }).collect()
    }

    fn route(&self, object: Notified) -> Option<Work<Notified>> {
        if is_aside(&object.id.key, "") {
            self.copier.counters.objects_excluded.add(1);
            return None;
        }
        match self.copier.route(&object.id, &object.id.key) {
            Routed::To(route) => Some(Work::Copy(route, object)),
            Routed::Nowhere(rejection) => Some(Work::Reject(Some(object.id), Box::new(rejection), None)),
            Routed::Ignored => None,
        }
    }

    pub(super) async fn admit(self: Arc<Self>, Job { lease, work }: Job<Notified>) -> Job<Download> {
        let work = match work {
            Work::Copy(route, object) => {
                let download = route.admit(object).await;
                Work::Copy(route, download)
            }
            Work::Reject(object, rejection, _) => {
                let size = rejection.data.as_ref().map_or(0, |body| body.len());
                Work::Reject(object, rejection, Some(self.copier.budget.downloads.reserve(size).await))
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
        let copier = &self.copier;
        let clean = match work {
            Work::Nothing => true,
            Work::Reject(object, rejection, _room) => {
                copier.dead_letters.reject(object, *rejection).await;
                false
            }
            Work::Copy(route, download) => {
                let origin = Origin::new(Store::S3(download), None, &copier.counters);
                match copier.copy(&route, &origin).await {
                    Ok(clean) => clean,
                    Err(error) => {
                        tracing::error!(pipeline = copier.name(), object = %origin.object(), %error, "copy failed; the queue will offer it again");
                        lease.leave();
                        return None;
                    }
                }
            }
        };
        if clean || copier.dead_letters.are_stored() {
            return Some(lease);
        }
        lease.leave();
        None
    }
}
