//! The lister's entries in the ledger. None expires. Every later release must read them: see `golden/`.
//!
//! | Name | Text |
//! |---|---|
//! | `k`, a key | The last that was [`Seen`] of it |
//! | `?`, a key | An owner's [`Doubt`], until the next listing begins |
//! | `s`, a prefix | Nothing. Its first listing is complete |
//! | `v`, a prefix | The same, for a listing of all changes |

use std::vec;

use serde::{Deserialize, Serialize};
use sluicebox_kafka::{FleetError, Step, Stopped, Task, Work};
use sluicebox_record::ObjectId;
use sluicebox_s3::{KeyRange, Prefix, Version};

use crate::config::PollPlan;
use crate::exactly_once::{Change, Doubt, Ledger, Operation, json};

const KEYS: &str = "k";
const DOUBTS: &str = "?";

/// The newest version of a key that the lister has dealt with.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(super) struct Seen {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) etag: Option<String>,
    pub(super) modified: i64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_deletion: bool,
    /// What it was queued as. Absent if it was passed over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) operation: Option<Operation>,
    /// Whether its owner did not find it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_doubted: bool,
}

impl Seen {
    pub(super) fn of(version: &Version, operation: Option<Operation>) -> Self {
        let Version { id, etag, modified, is_deletion, .. } = version.clone();
        Self { version: id, etag, modified, is_deletion, operation, is_doubted: false }
    }

    pub(super) fn is(&self, version: &Version) -> bool {
        match self.version.as_ref().zip(version.id.as_ref()) {
            Some((seen, id)) => seen == id,
            None => self.etag == version.etag && self.modified == version.modified,
        }
    }
}

/// A step that notes what was `seen` of `key`, or that it is gone.
pub(super) fn note(key: &str, seen: Option<&Seen>) -> Step {
    let (mut step, name) = (Step::default(), format!("{KEYS}{key}"));
    match seen {
        Some(seen) => step.put_lasting(name, &json(seen)),
        None => step.remove(name),
    }
    step
}

/// The first listing of all changes is a snapshot too, or it would take the past of deleted keys for news.
pub(super) fn snapshot_name(plan: &PollPlan) -> String {
    format!("{}{}", if plan.all_changes { 'v' } else { 's' }, plan.prefix.start_of_keys())
}

/// What the lister has last made of an object's key.
pub(crate) enum Listed {
    /// It has queued this version.
    As(Change),
    /// It has seen another version since, or a delete marker.
    Superseded,
    /// It has not queued the key, or has seen it go.
    Not,
}

pub(crate) fn last_listed(ledger: &Ledger, plan: &PollPlan, object: &ObjectId) -> Result<Listed, FleetError> {
    let entry = ledger.entry(&plan.subject(), &format!("{KEYS}{}", object.key))?;
    let Some(Seen { version, etag, modified, operation, .. }) = entry.as_deref().and_then(read) else {
        return Ok(Listed::Not);
    };
    if etag != object.etag || version.zip(object.version.as_ref()).is_some_and(|(seen, id)| seen != *id) {
        return Ok(Listed::Superseded);
    }
    Ok(operation.map_or(Listed::Not, |operation| Listed::As(Change { operation, modified, again: false })))
}

/// The one step of a doubt's task. That runs beside the lister, so it leaves the key's own entry alone.
pub(super) fn note_doubt(work: &Work) -> Step {
    let mut step = Step::default();
    if let Ok(Doubt { key, .. }) = serde_json::from_str(&work.order) {
        step.put_lasting(format!("{DOUBTS}{key}"), &work.order);
    }
    step.finish();
    step
}

/// Moves each doubt to its key's entry, unless that is of a later version by now.
pub(super) async fn take_up_doubts(task: &Task) -> Result<(), Stopped> {
    let mut doubts = Entries::new(task, DOUBTS, "", KeyRange::default());
    while let Some((key, text)) = doubts.next_up_to(None)? {
        let seen = task.entry(&format!("{KEYS}{key}"))?.as_deref().and_then(read);
        let mut step = match seen.zip(serde_json::from_str::<Doubt>(&text).ok()) {
            Some((seen, doubt)) if seen.etag == doubt.etag && seen.modified == doubt.modified => {
                note(&key, Some(&Seen { is_doubted: true, ..seen }))
            }
            _ => Step::default(),
        };
        step.remove(format!("{DOUBTS}{key}"));
        task.write(step).await?;
    }
    Ok(())
}

/// A key whose entry cannot be read is queued again, and its owner knows whether that is a duplicate.
pub(super) fn read(text: &str) -> Option<Seen> {
    serde_json::from_str(text).ok()
}

/// Entries of one kind in the order of their keys, read a page at a time.
pub(super) struct Entries<'a> {
    task: &'a Task,
    kind: &'static str,
    prefix: &'a str,
    unread: KeyRange,
    page: vec::IntoIter<(String, String)>,
    has_ended: bool,
}

impl<'a> Entries<'a> {
    pub(super) fn of_keys(task: &'a Task, prefix: &'a Prefix, range: KeyRange) -> Self {
        Self::new(task, KEYS, prefix.start_of_keys(), range)
    }

    fn new(task: &'a Task, kind: &'static str, prefix: &'a str, unread: KeyRange) -> Self {
        Self { task, kind, prefix, unread, page: Vec::new().into_iter(), has_ended: false }
    }

    /// The next key and its text, unless that key comes after `last`.
    pub(super) fn next_up_to(&mut self, last: Option<&str>) -> Result<Option<(String, String)>, Stopped> {
        if self.page.len() == 0 && !self.has_ended {
            self.read_page()?;
        }
        let is_due = |(key, _): &(String, String)| last.is_none_or(|last| key.as_str() <= last);
        Ok(if self.page.as_slice().first().is_some_and(is_due) { self.page.next() } else { None })
    }

    fn read_page(&mut self) -> Result<(), Stopped> {
        let name = |key: &str| format!("{}{key}", self.kind);
        let page =
            self.task.entries(&name(self.prefix), self.unread.after.as_deref().map(name).as_deref())?;
        let page = page.into_iter().map(|(mut name, text)| (name.split_off(self.kind.len()), text));
        let page = Vec::from_iter(page.take_while(|(key, _)| !self.unread.ends_before(key)));
        (self.has_ended, self.unread.after) = (page.is_empty(), page.last().map(|(key, _)| key.clone()));
        self.page = page.into_iter();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use sluicebox_s3::Notified;

    use super::*;
    use crate::config::ObjectOrder;
    use crate::exactly_once::{in_line, work_for_change};

    #[test]
    fn version_1_matches_its_golden_file() {
        let (etag, operation) = (Some("7c1e".to_owned()), Operation::Update);
        let version = Version { id: Some("v".into()), etag: etag.clone(), modified: 5, ..Version::default() };
        let doubted = Seen { is_doubted: true, ..Seen::of(&version, Some(operation)) };
        let marker = Seen { modified: 6, is_deletion: true, ..Seen::default() };
        let doubt = Doubt { key: "a/b".into(), etag: etag.clone(), modified: 5 };
        let id = ObjectId { bucket: "logs".into(), key: "a/b".into(), version: None, etag };
        let change = Change { operation, modified: 5, again: true };
        let work = work_for_change(Notified { id, ..Notified::default() }, change);
        let ordered = in_line(&work, ObjectOrder::Folder).unwrap();
        let golden = Vec::from_iter(include_str!("../../golden/ledger-listing-v1.txt").lines());
        let written =
            [json(&doubted), json(&marker), json(&doubt), work.order, ordered.subject, ordered.order];
        assert_eq!(golden, written);
        assert_eq!((read(golden[0]), read(golden[1])), (Some(doubted), Some(marker)));
    }
}
