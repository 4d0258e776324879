//! As whom, and on what terms, AWS is used.

use std::fmt;

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::BeforeTransmitInterceptorContextMut;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;

/// As whom, and on what terms, requests are made. The default is as the process itself, on none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// The role to assume.
    pub role: Option<Role>,
    /// What every request to S3 states.
    pub terms: BucketTerms,
    /// Where requests go, and with which credentials.
    pub connection: crate::Connection,
}

/// A role to assume.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Role {
    /// Its ARN.
    pub arn: String,
    /// What its trust policy asks for.
    pub external_id: Option<String>,
}

impl fmt::Debug for Role {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Role").field("arn", &self.arn).finish_non_exhaustive()
    }
}

/// What every request to S3 states. As an interceptor, it has an SDK client's requests do so.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BucketTerms {
    /// That we pay for it, where the bucket asks.
    pub requester_pays: bool,
    /// The account that has to own the bucket.
    pub owner: Option<String>,
}

impl BucketTerms {
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let payer = self.requester_pays.then_some(("x-amz-request-payer", "requester"));
        payer.into_iter().chain(self.owner.as_deref().map(|owner| ("x-amz-expected-bucket-owner", owner)))
    }
}

impl Intercept for BucketTerms {
    fn name(&self) -> &'static str {
        "BucketTerms"
    }

    fn modify_before_signing(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let headers = context.request_mut().headers_mut();
        let of_source = self.owner.as_deref().filter(|_| headers.contains_key("x-amz-copy-source"));
        let of_source = of_source.map(|owner| ("x-amz-source-expected-bucket-owner", owner));
        for (name, value) in self.headers().chain(of_source) {
            headers.try_insert(name, value.to_owned())?;
        }
        Ok(())
    }
}
