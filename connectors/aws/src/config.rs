//! The SDK's configuration.

use std::sync::Arc;
use std::time::Duration;

use aws_config::meta::region::RegionProviderChain;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;

use crate::{Access, BucketTerms, Connection, Direct, Failure, Role};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// From a request's start to its reply's headers, or to its end unless the body is streamed.
pub(crate) const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);

/// No region is configured.
#[derive(Debug, thiserror::Error)]
#[error("no AWS region is configured; set AWS_REGION")]
pub struct NoRegion;

/// One identity's access to AWS. Clones share its credentials.
#[derive(Clone)]
pub struct Aws {
    /// For the SDK's clients.
    pub sdk: SdkConfig,
    /// For the requests that are made for every object.
    pub direct: Arc<Direct>,
    /// What the clients of S3 have to apply beyond `sdk`.
    pub connection: Connection,
}

impl From<SdkConfig> for Aws {
    fn from(sdk: SdkConfig) -> Self {
        Self::new(sdk, BucketTerms::default(), Connection::default())
    }
}

impl Aws {
    /// Loads credentials, region and endpoints from the SDK's standard chain. `region` overrides the
    /// chain's, and every request is made as `access` says.
    ///
    /// The SDK's retries and stall detection are off: the connectors retry for ever, and resume bodies.
    pub async fn load(region: Option<&str>, access: Option<&Access>) -> Result<Self, NoRegion> {
        let region = region.map(|region| Region::new(region.to_owned()));
        let region = region.or_else(|| access?.connection.sdk_region());
        let region = RegionProviderChain::first_try(region).or_default_provider().region().await;
        Ok(Self::load_in(region.ok_or(NoRegion)?, access).await)
    }

    /// Like [`load`](Self::load), for buckets alone: they say where they are, so no region need be set.
    pub async fn load_anywhere(access: Option<&Access>) -> Self {
        let region = access.and_then(|access| access.connection.sdk_region());
        let region = RegionProviderChain::first_try(region).or_default_provider().region().await;
        Self::load_in(region.unwrap_or(Region::from_static("us-east-1")), access).await
    }

    /// Gets credentials, to find out whether there are any.
    pub async fn sign_in(&self) -> Result<(), Failure> {
        self.direct.identity().await.map(drop)
    }

    /// What every request to S3 has to state. [`Direct`] sees to that for its own.
    pub fn terms(&self) -> &BucketTerms {
        &self.direct.terms
    }

    fn new(sdk: SdkConfig, terms: BucketTerms, connection: Connection) -> Self {
        Self { direct: Arc::new(Direct::new(&sdk, terms)), sdk, connection }
    }

    async fn load_in(region: Region, access: Option<&Access>) -> Self {
        let timeouts = TimeoutConfig::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .operation_attempt_timeout(ATTEMPT_TIMEOUT);
        let Access { role, terms, connection } = access.cloned().unwrap_or_default();
        let config = connection
            .loader()
            .region(region)
            .timeout_config(timeouts.build())
            .retry_config(RetryConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .load()
            .await;
        let Some(Role { arn, external_id }) = role else { return Self::new(config, terms, connection) };
        let mut assumed = AssumeRoleProvider::builder(arn).session_name("sluicebox").configure(&config);
        if let Some(external_id) = external_id {
            assumed = assumed.external_id(external_id);
        }
        let assumed = SharedCredentialsProvider::new(assumed.build().await);
        Self::new(config.into_builder().credentials_provider(assumed).build(), terms, connection)
    }
}
