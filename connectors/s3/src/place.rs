//! What an `s3://` URL names.

use std::fmt;
use std::str::FromStr;

use crate::notification::is_name;

/// An object, a folder or the start of some keys, written `s3://bucket/prefix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub(crate) bucket: String,
    pub(crate) key: String,
}

impl FromStr for Prefix {
    type Err = InvalidLocation;

    fn from_str(url: &str) -> Result<Self, InvalidLocation> {
        let path = url.strip_prefix("s3://").ok_or(InvalidLocation)?;
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        is_name(bucket).then(|| Self { bucket: bucket.into(), key: key.into() }).ok_or(InvalidLocation)
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "s3://{}/{}", self.bucket, self.key.escape_debug())
    }
}

impl Prefix {
    /// The bucket's name.
    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// What follows the bucket's name and its slash.
    pub fn start_of_keys(&self) -> &str {
        &self.key
    }

    /// Whether it is a whole bucket or ends in `/`.
    pub(crate) fn is_folder(&self) -> bool {
        self.key.is_empty() || self.key.ends_with('/')
    }
}

/// A prefix in a bucket, written `s3://bucket/prefix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub(crate) bucket: String,
    /// Empty, or ending in `/`.
    pub(crate) prefix: String,
}

/// Text that is no `s3://bucket/prefix`.
#[derive(Debug, thiserror::Error)]
#[error("expected a location such as \"s3://bucket/prefix/\"")]
pub struct InvalidLocation;

impl FromStr for Location {
    type Err = InvalidLocation;

    fn from_str(url: &str) -> Result<Self, InvalidLocation> {
        let prefix: Prefix = url.parse()?;
        let slash = if prefix.is_folder() { "" } else { "/" };
        Ok(Self { prefix: format!("{}{slash}", prefix.key), bucket: prefix.bucket })
    }
}

impl Location {
    /// Its bucket, and its prefix, which is empty or ends in `/`.
    pub fn parts(&self) -> (&str, &str) {
        (&self.bucket, &self.prefix)
    }
}
