//! Which values of a document are its records.

use std::str::FromStr;

use super::path::{self, Segment};
use crate::InvalidSetting;

/// The way to an array inside each top-level value, whose items are the records.
///
/// It is written `data.items`, `$.data.items[*]`, `.data.items[]` or `/data/items`. With `$` or `.` alone,
/// each top-level value is a record, even an array.
#[derive(Clone, Debug)]
pub struct JsonPath(pub(super) Target);

#[derive(Clone, Debug)]
pub(super) enum Target {
    /// Each top-level value, or its items if it is an array.
    ValuesOrItems,
    Values,
    Items(Array),
}

/// The array that each top-level value must have.
#[derive(Clone, Debug)]
pub(super) struct Array {
    pub(super) path: Vec<Segment>,
    /// The message for a value that lacks it.
    pub(super) missing: String,
    /// A value that has one of these members needs none.
    pub(super) excused_by: &'static [&'static str],
}

impl FromStr for JsonPath {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let array = text.strip_suffix("[*]").or_else(|| text.strip_suffix("[]"));
        let path = match (text.strip_prefix('/'), array) {
            (Some(pointer), _) => {
                let name = |name: &str| Segment::Name(name.replace("~1", "/").replace("~0", "~"));
                pointer.split('/').map(name).collect()
            }
            (None, Some("")) => Vec::new(),
            (None, array) => path::parse(array.unwrap_or(text))?,
        };
        if path.is_empty() && array.is_none() {
            return Ok(Self(Target::Values));
        }
        let missing =
            format!("a JSON value has no array at `{text}`; correct the path, or route it elsewhere");
        Ok(Self(Target::Items(Array { path, missing, excused_by: &[] })))
    }
}
