//! The name of an object in a bucket.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An object, and which of its versions is meant, as far as that is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct ObjectId {
    /// The bucket's name. A local file has none, and its path as the key.
    pub bucket: String,
    /// The key, not encoded in any way.
    pub key: String,
    /// The version id, in a versioned bucket.
    pub version: Option<String>,
    /// The ETag, without quotes.
    pub etag: Option<String>,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.bucket.is_empty() {
            return write!(formatter, "{}", self.key.escape_debug());
        }
        write!(formatter, "s3://{}/{}", self.bucket, self.key.escape_debug())
    }
}
