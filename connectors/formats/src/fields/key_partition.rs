//! The partition that an object's key names.

use std::str::FromStr;

use regex::Regex;

use crate::InvalidSetting;

const PARENT_FOLDER: &str = "(?:^|/)([0-9]+)/[^/]*$";

/// Where an object's key has the number of its records' partition: `folder`, or `regex:` and a pattern.
#[derive(Clone, Debug)]
pub struct KeyPartition(Regex);

impl KeyPartition {
    pub(super) fn find(&self, key: &str) -> Option<i32> {
        self.0.captures(key)?.get(1)?.as_str().parse().ok().filter(|partition| *partition >= 0)
    }
}

impl FromStr for KeyPartition {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pattern = text.strip_prefix("regex:").or((text == "folder").then_some(PARENT_FOLDER));
        match pattern.map(Regex::new) {
            Some(Ok(regex)) if regex.captures_len() > 1 => Ok(Self(regex)),
            Some(Err(error)) => Err(InvalidSetting(format!("this is no regular expression: {error}"))),
            _ => Err(InvalidSetting(
                "expected \"folder\", or `regex:` and a pattern whose first group is the number, such as \
                 'regex:part=(\\d+)/'"
                    .into(),
            )),
        }
    }
}
