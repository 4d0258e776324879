//! What a letter stands for, and what the topics of a pipeline's replays hold. Every later release must
//! read it: see `golden/`. Its version is the ledger's.
//!
//! The subject is `bucket/key`. Entries never expire, because a letter may be kept for any time.
//!
//! | Entry's name | Text |
//! |---|---|
//! | ETag, version and a [`Part`] | its [`Tried`] |
//! | ETag and `balance` | the letters that replays have written, less those that they have dealt with |

use serde::{Deserialize, Serialize};
use sluicebox_kafka::Work;
use sluicebox_record::{Cause, ObjectId, Position, Rejection};

use crate::exactly_once::Operation;
pub(super) use crate::exactly_once::json;

/// A place in an object: the archive member, the line and the offset.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(super) struct Place(pub(super) Option<String>, pub(super) u64, pub(super) u64);

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Extent {
    Record,
    Rows(u32),
    /// To the end of the archive member.
    Member,
    /// To the end of an archive in the archive, whose path is so many bytes of the member's.
    Archive(u16),
    /// To the end of the object.
    Rest,
}

/// What a letter stands for.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub(in crate::repair) struct Part(pub(super) Place, pub(super) Extent);

/// What replays have done about a part.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Tried {
    /// Letters whose own `replays` is lower have been dealt with.
    pub(super) replays: u32,
    /// Where sending goes on, if some of the part has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) next: Option<Place>,
}

/// To send some parts of an object, each with the `replays` of its letter.
#[derive(Deserialize, Serialize)]
pub(super) struct Order {
    pub(super) object: ObjectId,
    pub(super) parts: Vec<(Part, u32)>,
    /// What the object's records say has happened to it, if the source reports changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) operation: Option<Operation>,
}

impl Place {
    pub(super) const START: Self = Self(None, Position::START.line, Position::START.offset);
}

impl Part {
    pub(super) const WHOLE: Self = Self(Place::START, Extent::Rest);

    /// The error says why there is nothing to send.
    pub(in crate::repair) fn of(rejection: &Rejection) -> Result<Self, &'static str> {
        let Position { line, offset } = match (rejection.position, rejection.cause) {
            (_, Cause::NotRemoved) => return Err("the object was delivered, and only has to be removed"),
            _ if rejection.whole_object => return Ok(Self::WHOLE),
            (None, Cause::Corrupt) => return Err("the object is damaged"),
            (None, _) => return Ok(Self::WHOLE),
            (Some(position), _) => position,
        };
        let extent = match (rejection.ends_archive, rejection.rows) {
            _ if rejection.is_record() => Extent::Record,
            _ if rejection.cause == Cause::TooManyBadRecords || is_interruption(rejection) => Extent::Rest,
            (Some(0), _) => Extent::Rest,
            (Some(length), _) => Extent::Archive(length),
            (None, Some(rows)) => Extent::Rows(rows),
            (None, None) if rejection.member.is_some() => Extent::Member,
            (None, None) => Extent::Rest,
        };
        Ok(Self(Place(rejection.member.as_deref().map(str::to_owned), line, offset), extent))
    }

    /// The path of the member that it does not go beyond. Absent if it may reach the end of the object.
    pub(super) fn bound(&self) -> Option<&str> {
        let member = self.0.0.as_deref()?;
        match self.1 {
            Extent::Archive(length) => member.get(..length.into()),
            Extent::Rest => None,
            Extent::Record | Extent::Rows(_) | Extent::Member => Some(member),
        }
    }

    pub(super) fn name(&self, ObjectId { etag, version, .. }: &ObjectId) -> String {
        let [etag, version] = [etag, version].map(|text| text.as_deref().unwrap_or_default());
        format!("{etag} {version} {}", json(self))
    }
}

/// Whether `fault` ends a reading, and says nothing about the data at its place.
pub(super) fn is_interruption(fault: &Rejection) -> bool {
    use Cause::{AccessDenied, Internal, ObjectArchived, ObjectChanged, ObjectMissing};
    fault.position.is_none()
        || (!fault.is_record()
            && matches!(
                fault.cause,
                AccessDenied | Internal | ObjectArchived | ObjectChanged | ObjectMissing
            ))
}

impl Tried {
    /// An entry that cannot be read counts as dealt with, so that nothing is repeated.
    pub(super) fn read(entry: Option<&str>) -> Self {
        let read = |entry| serde_json::from_str(entry).unwrap_or(Self { replays: u32::MAX, next: None });
        entry.map(read).unwrap_or_default()
    }
}

impl Order {
    pub(super) fn work(&self) -> Work {
        Work { subject: subject(&self.object), order: json(self) }
    }
}

pub(super) fn subject(object: &ObjectId) -> String {
    format!("{}/{}", object.bucket, object.key)
}

pub(super) fn balance_name(object: &ObjectId) -> String {
    format!("{} balance", object.etag.as_deref().unwrap_or_default())
}

pub(super) fn read_balance(entry: Option<String>) -> i64 {
    entry.and_then(|text| text.parse().ok()).unwrap_or(0)
}
