//! Tokens for signing in to Amazon MSK with IAM.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_config::Region;
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_msk_iam_sasl_signer::generate_auth_token_from_credentials_provider as sign;
use tokio::sync::OnceCell;

use crate::{Access, Aws, Failure};

/// Signs tokens for the clusters of one region. It makes no request but for credentials.
pub struct MskSigner {
    region: Option<String>,
    access: Access,
    aws: OnceCell<Aws>,
}

impl MskSigner {
    /// Without a `region`, it is the SDK's.
    pub fn new(region: Option<String>, access: Access) -> Self {
        Self { region, access, aws: OnceCell::new() }
    }

    /// A new token, and when it expires: after 15 minutes, or with the credentials that signed it.
    pub async fn token(&self) -> Result<(String, SystemTime), Failure> {
        let load = || Aws::load(self.region.as_deref(), Some(&self.access));
        let aws = self.aws.get_or_try_init(load).await.map_err(|error| Failure::transport(&error))?;
        let identity = aws.direct.identity().await?;
        let (credentials, region): (&Credentials, &Region) = identity
            .data()
            .zip(aws.sdk.region())
            .ok_or_else(|| Failure::described("the credentials are not of AWS's kind"))?;
        let signed = sign(region.clone(), SharedCredentialsProvider::new(credentials.clone())).await;
        let (token, millis) = signed.map_err(|error| Failure::transport(&error))?;
        let expires = UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs());
        Ok((token, credentials.expiry().map_or(expires, |expiry| expiry.min(expires))))
    }
}

/// The region in the names of MSK's brokers.
///
/// ```
/// use sluicebox_aws::msk_region;
///
/// assert_eq!(msk_region("b-1.logs.a1b2c3.c2.kafka.eu-west-1.amazonaws.com:9098,b-2"), Some("eu-west-1"));
/// assert_eq!(msk_region("boot-a1b2.c1.kafka-serverless.us-east-2.amazonaws.com:9098"), Some("us-east-2"));
/// assert_eq!(msk_region("kafka.internal:9098"), None);
/// ```
pub fn msk_region(brokers: &str) -> Option<&str> {
    let (rest, region) = brokers.split_once(".amazonaws.com")?.0.rsplit_once('.')?;
    (rest.ends_with(".kafka") || rest.ends_with(".kafka-serverless")).then_some(region)
}
