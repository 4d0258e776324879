//! Where a service's requests go. Only the SDK knows every rule and setting, so it is asked once.

use std::sync::{Arc, OnceLock};

use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::interceptors::Intercept;
use aws_smithy_runtime_api::client::interceptors::context::BeforeTransmitInterceptorContextRef;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::config_bag::ConfigBag;

use crate::Failure;

/// A URL, and the scope that requests to it are signed for.
#[derive(Clone, Debug)]
pub struct Endpoint {
    /// The probe's URL, less its query.
    pub url: String,
    pub(crate) region: String,
    pub(crate) service: String,
}

/// An interceptor that notes where an SDK call would go, and fails it before it is sent.
#[derive(Clone, Debug, Default)]
pub struct EndpointProbe(Arc<OnceLock<Endpoint>>);

impl EndpointProbe {
    /// What was noted, or else why the call, which ended in `outcome`, did not get that far.
    pub fn finish<T>(self, outcome: Result<T, impl Into<Failure>>) -> Result<Endpoint, Failure> {
        let failure =
            || outcome.err().map_or_else(|| Failure::described("the probe was not run"), Into::into);
        self.0.get().cloned().ok_or_else(failure)
    }
}

impl Intercept for EndpointProbe {
    fn name(&self) -> &'static str {
        "EndpointProbe"
    }

    fn read_after_signing(
        &self,
        context: &BeforeTransmitInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let request = context.request();
        // `... Credential=KEY/DATE/REGION/SERVICE/aws4_request, ...`
        let scope =
            request.headers().get("authorization").and_then(|header| header.split_once("/aws4_request"));
        let mut scope = scope.ok_or("the request is not signed with SigV4")?.0.rsplit('/').map(str::to_owned);
        let (service, region) = scope.next().zip(scope.next()).ok_or("the signature has no scope")?;
        let url = request.uri().split('?').next().unwrap_or_default().to_owned();
        self.0.get_or_init(|| Endpoint { url, region, service });
        Err("only a probe".into())
    }
}
