//! What the ledger says about an object, seen from outside the fleet.

use std::collections::HashMap;

use jiff::Timestamp;
use sluicebox_kafka::{Fleet, FleetError, Snapshot};
use sluicebox_record::{Cause, ObjectId};
use sluicebox_s3::Notified;

use super::stored::{self, Order, Progress, Standing};
use crate::config::ObjectOrder;

/// The ledger as it was at one time.
pub(crate) struct Ledger {
    snapshot: Snapshot,
    /// What the subjects are. Absent if a queue names the objects.
    order: Option<ObjectOrder>,
    /// By bucket and key.
    unfinished: HashMap<(String, String), Vec<Begun>>,
}

/// An unfinished task's ETag, and how many records it has delivered.
type Begun = (Option<String>, u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    /// No worker has begun it.
    Absent,
    /// It has no entry, and is old enough to have had one that expired.
    Forgotten,
    Unfinished {
        delivered: u64,
    },
    /// The next order for it goes on from there. The cause has one of the `letters`.
    Stopped {
        cause: Cause,
        delivered: u64,
        letters: u64,
    },
    Done {
        letters: u64,
    },
}

impl Ledger {
    pub(crate) async fn read(fleet: &Fleet, order: Option<ObjectOrder>) -> Result<Self, FleetError> {
        let (mut snapshot, mut unfinished) = (fleet.snapshot().await?, HashMap::<_, Vec<_>>::new());
        for task in std::mem::take(&mut snapshot.unfinished) {
            let Some(object) = Order::read(&task.work) else { continue };
            let delivered = Progress::read(&task.progress).flatten().map_or(0, |it| it.standing.delivered);
            let ObjectId { bucket, key, etag, .. } = object.id;
            unfinished.entry((bucket, key)).or_default().push((etag, delivered));
        }
        Ok(Self { snapshot, order, unfinished })
    }

    /// When the first worker started.
    pub(crate) fn created(&self) -> Timestamp {
        self.snapshot.created
    }

    /// What was delivered before this time may have been forgotten.
    pub(crate) fn expired_before(&self) -> Option<Timestamp> {
        self.snapshot.expired_before
    }

    /// An entry of a subject that is no object.
    pub(crate) fn entry(&self, subject: &str, name: &str) -> Result<Option<String>, FleetError> {
        self.snapshot.entry(subject, name)
    }

    /// Of an object in a listing, which does not give its version.
    pub(crate) fn of_listed(
        &self,
        object: &ObjectId,
        modified: Option<Timestamp>,
    ) -> Result<Fate, FleetError> {
        let second = modified.map(|time| format!("@{}", time.as_second()));
        let agrees =
            |writing: &str| !writing.starts_with('@') || second.as_ref().is_none_or(|it| it == writing);
        let fate = self.fate(object, self.order.unwrap_or(ObjectOrder::Any), modified, agrees)?;
        let Some(order) = self.order.filter(|_| matches!(fate, Fate::Absent | Fate::Forgotten)) else {
            return Ok(fate);
        };
        // It may have been delivered before `order` was changed.
        for other in [ObjectOrder::Any, ObjectOrder::Folder, ObjectOrder::Prefix] {
            if other != order
                && let earlier @ Fate::Done { .. } = self.fate(object, other, modified, agrees)?
            {
                return Ok(earlier);
            }
        }
        Ok(fate)
    }

    /// Of the object in a letter that was written at `time`.
    pub(crate) fn of_letter(&self, object: &ObjectId, time: Timestamp) -> Result<Fate, FleetError> {
        let agrees = |writing: &str| object.version.as_ref().is_none_or(|it| it == writing);
        self.fate(object, self.order.unwrap_or(ObjectOrder::Any), Some(time), agrees)
    }

    /// Any entry is younger than `time`. `agrees` is given what follows the ETag in an entry's name.
    fn fate(
        &self,
        object: &ObjectId,
        order: ObjectOrder,
        time: Option<Timestamp>,
        agrees: impl Fn(&str) -> bool,
    ) -> Result<Fate, FleetError> {
        let work = stored::work_for(Notified { id: object.clone(), ..Notified::default() });
        let work = stored::in_line(&work, order).unwrap_or(work);
        let (subject, scope) = (&work.subject, stored::scope(&work));
        let prefix = object.etag.as_ref().map_or_else(|| scope.clone(), |etag| format!("{scope}{etag} "));
        let (mut done, mut stopped, mut after) = (None, None, None);
        loop {
            let mut page = self.snapshot.entries(subject, &prefix, after.as_deref())?;
            for (name, entry) in &page {
                let Some((etag, writing)) =
                    name[scope.len()..].split_once(' ').filter(|(_, writing)| agrees(writing))
                else {
                    continue;
                };
                let Standing { delivered, letters, stopped: cause, .. } = Standing::read(entry);
                match cause {
                    None => *done.get_or_insert(0) += letters,
                    // A refusal's entry stays beside that of a later reading, which knows more.
                    Some(_) if stopped.is_some() && (etag.is_empty() || writing.is_empty()) => {}
                    Some(cause) => stopped = Some(Fate::Stopped { cause, delivered, letters }),
                }
            }
            let Some((last, _)) = page.pop() else { break };
            after = Some(last);
        }
        let mut tasks =
            self.unfinished.get(&(object.bucket.clone(), object.key.clone())).into_iter().flatten();
        let task = tasks.find(|(etag, _)| etag.is_none() || object.etag.is_none() || *etag == object.etag);
        let is_old = self.expired_before().is_some_and(|limit| time.is_none_or(|time| time < limit));
        Ok((done.map(|letters| Fate::Done { letters }))
            .or(task.map(|&(_, delivered)| Fate::Unfinished { delivered }))
            .or(stopped)
            .unwrap_or(if is_old { Fate::Forgotten } else { Fate::Absent }))
    }
}
