//! What to consume, and from where.

use std::str::FromStr;

use jiff::Timestamp;
use rdkafka::metadata::Metadata;
use regex::Regex;
use sluicebox_record::parse_time;

use crate::TopicError;

/// Which topics to consume.
#[derive(Clone, Debug)]
pub enum Topics {
    /// These, each of which has to exist.
    Named(Vec<String>),
    /// Those, now or later, whose whole name matches this regular expression.
    Matching(String),
}

pub(crate) fn whole_names(pattern: &str) -> Result<Regex, TopicError> {
    let whole = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    whole.map_err(|error| TopicError::Pattern(error.to_string()))
}

/// Where to start in a partition that has no position yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// At its first record.
    #[default]
    Earliest,
    /// After its last record.
    Latest,
    /// At its first record of this time or later.
    Time(Timestamp),
    /// At the offset that this consumer group has committed.
    Group(String),
}

/// Text that is no [`Start`].
#[derive(Debug, thiserror::Error)]
#[error("expected \"earliest\", \"latest\", a time such as \"2027-01-02T14:00:00Z\", or \"group:NAME\"")]
pub struct InvalidStart;

impl FromStr for Start {
    type Err = InvalidStart;

    fn from_str(text: &str) -> Result<Self, InvalidStart> {
        Ok(match (text, text.strip_prefix("group:")) {
            ("earliest", _) => Self::Earliest,
            ("latest", _) => Self::Latest,
            (_, Some(group)) if !group.is_empty() => Self::Group(group.to_owned()),
            _ => Self::Time(parse_time(text).ok_or(InvalidStart)?),
        })
    }
}

/// In order, and without the cluster's internal topics.
pub(crate) fn matching(metadata: &Metadata, pattern: &Regex) -> Vec<String> {
    let names = metadata.topics().iter().map(|topic| topic.name());
    let names = names.filter(|name| !name.starts_with("__") && pattern.is_match(name));
    let mut names: Vec<_> = names.map(str::to_owned).collect();
    names.sort();
    names
}
