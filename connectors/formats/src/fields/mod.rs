//! Fields of records: filtering by them, keeping some, and making keys, timestamps and headers.

use std::str::FromStr;

use sluicebox_record::{Decoded, ObjectId, Rejection};

use crate::InvalidSetting;

/// The name of a field, such as `value.user.id` or `object`.
#[derive(Clone, Debug)]
pub struct Field;

impl Field {
    /// The names on the way to it, if it is inside the value.
    pub fn value_path(&self) -> Option<&[String]> {
        todo!()
    }
}

impl FromStr for Field {
    type Err = InvalidSetting;

    fn from_str(_: &str) -> Result<Self, Self::Err> {
        todo!()
    }
}

/// A test of a record, such as `value.status >= 500`.
#[derive(Clone, Debug)]
pub struct Condition;

impl FromStr for Condition {
    type Err = InvalidSetting;

    fn from_str(_: &str) -> Result<Self, Self::Err> {
        todo!()
    }
}

/// What is done to each record between reading and producing it.
#[derive(Clone, Debug, Default)]
pub struct ShapeOptions {
    /// Only records that pass are kept.
    pub condition: Option<Condition>,
    /// If there are any, only these fields are kept.
    pub select: Vec<Field>,
    /// These fields are removed.
    pub drop: Vec<Field>,
    /// Where the key comes from.
    pub key: Option<Field>,
    /// Where the timestamp comes from.
    pub timestamp: Option<Field>,
    /// Headers' names, and where their values come from.
    pub headers: Vec<(String, Field)>,
    /// Whether headers say where each record came from.
    pub provenance: bool,
}

/// [`ShapeOptions`], ready to be applied. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Shaper;

impl Shaper {
    /// Gives nothing if the options change no record.
    pub fn new(_: ShapeOptions) -> Result<Option<Self>, InvalidSetting> {
        Ok(None)
    }

    /// What becomes of one element of `object`, in the object's order.
    pub fn apply(&self, _: Decoded, _object: &ObjectId) -> Vec<Decoded> {
        todo!()
    }

    /// Takes out of a rejection's bytes what `select` and `drop` remove, or else all of them.
    pub fn redact(&self, _: Rejection) -> Rejection {
        todo!()
    }
}
