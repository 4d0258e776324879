//! The options that replace the AWS SDK's chain for one source or sink.

use schemars::JsonSchema;
use serde::Deserialize;
use sluicebox_aws::{Connection, Keys};

use crate::config::error::Problem;
use crate::config::values::At;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as `{ region = \"eu-west-1\" }`")]
pub(crate) struct AwsOptions {
    /// The buckets' region. Default: the SDK's.
    region: Option<At<String>>,
    /// The URL of S3 or of another store, such as `http://minio:9000`. Default: the SDK's.
    endpoint: Option<At<String>>,
    /// Put a bucket's name in the path rather than in the host's name. Default: only with another endpoint.
    path_style: Option<bool>,
    /// The id of an access key, to use instead of the SDK's credentials.
    access_key: Option<At<String>>,
    /// Its secret, such as `${LAKE_SECRET}`.
    secret_key: Option<At<String>>,
    /// The session token of a temporary key.
    session_token: Option<At<String>>,
}

impl AwsOptions {
    pub(crate) fn connection(&self) -> Result<Connection, Problem> {
        if let Some(region) = self.region.as_ref().filter(|region| !is_region(region)) {
            return Err(Problem::at(region, "expected a region such as \"eu-west-1\""));
        }
        if let Some(url) = self.endpoint.as_ref().filter(|url| !is_endpoint(url)) {
            return Err(Problem::at(
                url,
                "expected a URL such as \"http://minio:9000\", with no user and no query",
            ));
        }
        Ok(Connection {
            region: self.region.as_deref().cloned(),
            endpoint: self.endpoint.as_deref().cloned(),
            path_style: self.path_style,
            keys: self.keys()?,
        })
    }

    /// Its error has no place, because the line would be shown.
    fn keys(&self) -> Result<Option<Keys>, Problem> {
        match [&self.access_key, &self.secret_key, &self.session_token].map(|text| text.as_deref().cloned()) {
            [None, None, None] => Ok(None),
            [Some(id), Some(secret), session_token] if !id.is_empty() && !secret.is_empty() => {
                Ok(Some(Keys { id, secret, session_token }))
            }
            _ => Err(Problem::whole(
                "`aws.access_key` and `aws.secret_key` go together, and neither may be empty",
            )),
        }
    }
}

pub(crate) fn is_region(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
}

fn is_endpoint(url: &str) -> bool {
    let rest = url.strip_prefix("https://").or(url.strip_prefix("http://")).unwrap_or_default();
    !rest.is_empty()
        && !rest.starts_with('/')
        && rest.bytes().all(|it| it.is_ascii_graphic() && !b"@?#".contains(&it))
}
