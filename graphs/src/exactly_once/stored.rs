//! What the work topic and the ledger hold about objects, as JSON. Every later release must read it: see
//! `golden/`. Its version is the ledger's.
//!
//! An object's subject is `bucket/key`, and it has an entry for each time that it was written.

use serde::{Deserialize, Serialize};
use sluicebox_kafka::{Step, Stopped, Task, Work};
use sluicebox_record::{Cause, ObjectId, Rejection};
use sluicebox_s3::{Notified, Written};

use crate::config::ObjectOrder;

/// To read the subject's object.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Order {
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    etag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decoded_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<Change>,
    /// The end of the key, if the subject is only its folder or bucket. The names of its entries start with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
}

/// Why the lister of a polled bucket has given an order.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Change {
    pub(crate) operation: Operation,
    /// The object's time in the listing.
    pub(crate) modified: i64,
    /// Whether it was listed unchanged after a [`Doubt`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) again: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Operation {
    Snapshot,
    Create,
    Update,
    Delete,
}

impl Operation {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// An order for the lister: what it has listed was not there to be read.
#[derive(Deserialize, Serialize)]
pub(crate) struct Doubt {
    pub(crate) key: String,
    pub(crate) etag: Option<String>,
    pub(crate) modified: i64,
}

/// The work of reading `object`.
pub(crate) fn work_for(object: Notified) -> Work {
    Order::default().work(object)
}

pub(crate) fn work_for_change(object: Notified, change: Change) -> Work {
    Order { change: Some(change), ..Order::default() }.work(object)
}

/// The same work with its folder or its bucket as the subject, so that it waits for the objects before it.
/// Nothing if it is so already, or need not be.
pub(crate) fn in_line(work: &Work, line: ObjectOrder) -> Option<Work> {
    let (folder, file) = match line {
        ObjectOrder::Any => return None,
        ObjectOrder::Folder => work.subject.rsplit_once('/')?,
        ObjectOrder::Prefix => work.subject.split_once('/')?,
    };
    let order = Order::of(work)?;
    let order = order.file.is_none().then(|| Order { file: Some(file.into()), ..order })?;
    Some(Work { subject: format!("{folder}/"), order: json(&order) })
}

/// What the names of the entries of the work's object start with. Its only slash is at its end, so that it is
/// not the start of another object's.
pub(super) fn scope(work: &Work) -> String {
    let file = work.subject.ends_with('/').then(|| Order::of(work)?.file).flatten();
    file.map(|file| file.replace('/', "\0") + "/").unwrap_or_default()
}

impl Order {
    fn of(work: &Work) -> Option<Self> {
        serde_json::from_str(&work.order).ok()
    }

    fn work(self, object: Notified) -> Work {
        let Notified { id: ObjectId { bucket, key, version, etag }, size, region, decoded_key, .. } = object;
        let order = json(&Self { version, etag, size, region, decoded_key, ..self });
        Work { subject: [&bucket, "/", &key].concat(), order }
    }

    pub(super) fn read(work: &Work) -> Option<Notified> {
        let Self { version, etag, size, region, decoded_key, file, .. } = Self::of(work)?;
        let (bucket, key) = work.subject.split_once('/')?;
        let key = [key, file.as_deref().unwrap_or_default()].concat();
        let id = ObjectId { bucket: bucket.into(), key, version, etag };
        Some(Notified { id, size, region, decoded_key, modified: None })
    }

    pub(super) fn change(work: &Work) -> Option<Change> {
        Self::of(work)?.change
    }
}

/// How far an object has been read. As an entry, it says how the reading ended.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub(super) struct Standing {
    /// Records and faults of the input, before any filter.
    pub(super) frames: u64,
    /// The last one's checksum.
    pub(super) mark: u32,
    pub(super) delivered: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) letters: u64,
    /// The letters that count towards `max_bad_records`.
    #[serde(skip_serializing_if = "is_zero")]
    pub(super) bad: u64,
    /// What kept the rest from being read. The next order for the object tries again from `frames`.
    /// In an entry, it counts as one of the `letters`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stopped: Option<Cause>,
}

impl Standing {
    /// Of an object that was not even asked for.
    pub(super) fn refused(rejection: &Rejection) -> Self {
        Self { letters: 1, stopped: Some(rejection.cause), ..Self::default() }
    }

    /// An entry that cannot be read counts as done, so that nothing is repeated.
    pub(super) fn read(entry: &str) -> Self {
        serde_json::from_str(entry).unwrap_or_default()
    }

    pub(super) fn write(&self) -> String {
        json(self)
    }
}

/// An unfinished task's note.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub(super) struct Progress {
    /// As the store gave it, so that the rest comes from the same version.
    pub(super) object: ObjectId,
    /// Its entry's name.
    pub(super) name: String,
    pub(super) standing: Standing,
    /// Whether only `after` is left to do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_read: bool,
}

impl Progress {
    /// The inner value is absent for a task that has noted nothing.
    pub(super) fn read(note: &str) -> Option<Option<Self>> {
        if note.is_empty() { Some(None) } else { serde_json::from_str(note).ok() }
    }

    pub(super) fn write(&self) -> String {
        json(self)
    }
}

/// The name of an object's entry: its ETag, a space, and its version or else `@` and the second at which
/// it was written. So the same bytes, uploaded again, are a new object. If the store has not answered, the
/// name may end after the space.
pub(super) fn name(object: &ObjectId, written: Option<&Written>) -> String {
    let etag = object.etag.as_deref().unwrap_or_default();
    let version = object.version.as_deref().or(written.and_then(|written| written.version.as_deref()));
    match (version.filter(|&version| version != "null"), written.and_then(|written| written.second)) {
        (Some(version), _) => [etag, " ", version].concat(),
        (None, Some(second)) => [etag, " @", &second.to_string()].concat(),
        (None, None) => [etag, " "].concat(),
    }
}

/// Keeps the place in an object that has lost its route in mid-read, for when it gets one again.
pub(super) fn keep_place(task: &Task, step: &mut Step) {
    if let Some(Some(Progress { name, standing, is_read: false, .. })) = Progress::read(task.progress()) {
        let letters = standing.letters + 1;
        step.put(name, &Standing { stopped: Some(Cause::NoRoute), letters, ..standing }.write());
    }
}

pub(super) fn is_done(task: &Task, name: &str) -> Result<bool, Stopped> {
    Ok(task.entry(name)?.is_some_and(|entry| Standing::read(&entry).stopped.is_none()))
}

/// Whether the ledger has an entry that is `wanted` and agrees with all that is known of `object`.
pub(super) fn has_entry(
    task: &Task,
    object: &ObjectId,
    wanted: impl Fn(&Standing) -> bool,
) -> Result<bool, Stopped> {
    let prefix =
        scope(task.work()) + &object.etag.as_ref().map(|etag| format!("{etag} ")).unwrap_or_default();
    let version = object.version.as_ref().filter(|&version| version != "null");
    let (suffix, mut after) = (version.map(|version| format!(" {version}")).unwrap_or_default(), None);
    loop {
        let mut page = task.entries(&prefix, after.as_deref())?;
        if page.iter().any(|(name, entry)| name.ends_with(&suffix) && wanted(&Standing::read(entry))) {
            return Ok(true);
        }
        let Some((last, _)) = page.pop() else { return Ok(false) };
        after = Some(last);
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("strings and numbers always serialize")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_matches_its_golden_file() {
        let id =
            ObjectId { bucket: "logs".into(), key: "a/b".into(), version: None, etag: Some("7c1e".into()) };
        let object = Notified { id: id.clone(), size: Some(9), ..Notified::default() };
        let (work, written) =
            (work_for(object.clone()), Written { version: None, second: Some(1_800_000_000) });
        let standing =
            Standing { frames: 5, mark: 77, delivered: 3, letters: 2, bad: 1, stopped: Some(Cause::Corrupt) };
        let progress = Progress {
            name: name(&id, Some(&written)),
            object: id,
            standing: standing.clone(),
            is_read: true,
        };
        let golden = Vec::from_iter(include_str!("../../golden/ledger-objects-v1.txt").lines());
        assert_eq!(golden, [&work.subject, &work.order, &standing.write(), &progress.write()]);
        assert_eq!(Order::read(&work), Some(object));
        assert_eq!((Standing::read(golden[2]), Progress::read(golden[3])), (standing, Some(Some(progress))));
    }
}
