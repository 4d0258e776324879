//! Where one source or sink finds AWS, and whom it signs in as, if not as the SDK's chain says.

use std::fmt;

use aws_config::{ConfigLoader, Region};
use aws_credential_types::Credentials;

/// What is not set is left to the SDK's chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Connection {
    /// The region that is asked first.
    pub region: Option<String>,
    /// The URL of S3, or of another store.
    pub endpoint: Option<String>,
    /// Whether a bucket's name goes in the path, rather than before the host's name.
    pub path_style: Option<bool>,
    /// The credentials. A role is assumed with them.
    pub keys: Option<Keys>,
}

/// Credentials that do not change.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keys {
    /// The access key's id.
    pub id: String,
    /// Its secret.
    pub secret: String,
    /// The token of a temporary one.
    pub session_token: Option<String>,
}

impl fmt::Debug for Keys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Keys").finish_non_exhaustive()
    }
}

impl Connection {
    /// The [`region`](Self::region), for the SDK.
    pub fn sdk_region(&self) -> Option<Region> {
        self.region.clone().map(Region::new)
    }

    pub(crate) fn loader(&self) -> ConfigLoader {
        let Some(Keys { id, secret, session_token }) = self.keys.clone() else {
            return aws_config::from_env();
        };
        aws_config::from_env().credentials_provider(Credentials::new(
            id,
            secret,
            session_token,
            None,
            "pipeline",
        ))
    }
}
