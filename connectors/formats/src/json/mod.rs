//! JSON.

pub(crate) mod cursor;
pub(crate) mod path;
mod token;
pub(crate) mod write;

use crate::reader::{Limit, Records};

/// The way to an array inside each top-level value, such as `data.items`.
#[derive(Clone, Debug)]
pub struct JsonPath;

impl std::str::FromStr for JsonPath {
    type Err = crate::InvalidSetting;

    fn from_str(_: &str) -> Result<Self, Self::Err> {
        todo!()
    }
}

pub(crate) fn reader(_: Option<JsonPath>, _: Limit) -> Records {
    todo!()
}

pub(crate) fn cloudtrail(_: Limit) -> Records {
    todo!()
}

pub(crate) fn cloudwatch_logs(_: Limit) -> Records {
    todo!()
}
