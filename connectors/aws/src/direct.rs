//! Signs a request and sends it, and nothing else.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorSettings};
use aws_smithy_runtime_api::client::identity::Identity;
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::byte_stream::ByteStream;
use bytes::Bytes;
use http_body::Frame;
use http_body_util::StreamBody;

use crate::config::{ATTEMPT_TIMEOUT, CONNECT_TIMEOUT};
use crate::credentials::Credentials;
use crate::{BucketTerms, Endpoint, Failure};

/// Above the largest batch that SQS can send, with every character escaped.
const LONGEST_REPLY: usize = 64 << 20;
/// Idle connections hold buffers and descriptors outside the budget, and each bucket is a host.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_IDLE: usize = 192;

thread_local! {
    /// A connection is driven by the thread that opened it, so each thread has a pool of its own.
    static CONNECTIONS: Connector = Connector::builder()
        .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
        .connector_settings(HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build())
        .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(MOST_IDLE)
        .proxy_config(ProxyConfig::from_env())
        .build();
}

/// Makes single attempts at requests, with the credentials of an SDK configuration.
pub struct Direct {
    credentials: Credentials,
    pub(crate) terms: BucketTerms,
}

/// A reply that reports success. Its body has not been read.
pub struct Reply(HttpResponse);

impl Direct {
    pub(crate) fn new(aws: &SdkConfig, terms: BucketTerms) -> Self {
        Self { credentials: Credentials::new(aws.credentials_provider()), terms }
    }

    pub(crate) async fn identity(&self) -> Result<Identity, Failure> {
        self.credentials.get(SystemTime::now()).await
    }

    /// Sends `request`, whose URL lies under `endpoint` and is encoded already, with `body`.
    pub async fn send(
        &self,
        endpoint: &Endpoint,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Result<Reply, Failure> {
        within_time(async {
            let request = self.sign(endpoint, request, SignableBody::Bytes(&body)).await?;
            let mut reply =
                call(request, if body.is_empty() { SdkBody::empty() } else { body.into() }).await?;
            if reply.0.status().is_success() {
                return Ok(reply);
            }
            let body = reply.read().await?;
            Err(Failure::from_reply(&reply.0, &String::from_utf8_lossy(&body)))
        })
        .await
    }

    /// Sends `body` without copying or hashing it, and reads the whole reply, which may be an error
    /// despite its status. The caller limits the time, and protects the body with a checksum.
    pub async fn exchange(
        &self,
        endpoint: &Endpoint,
        request: http::request::Builder,
        body: &[Bytes],
    ) -> Result<(Reply, Bytes), Failure> {
        let request = self.sign(endpoint, request, SignableBody::UnsignedPayload).await?;
        let is_post = request.method() == http::Method::POST;
        let body = match body {
            [] => SdkBody::empty(),
            [whole] => whole.clone().into(),
            chunks => {
                let frames = chunks.iter().map(|chunk| Ok::<_, Infallible>(Frame::data(chunk.clone())));
                SdkBody::from_body_1_x(StreamBody::new(futures::stream::iter(Vec::from_iter(frames))))
            }
        };
        let mut reply = call(request, body).await?;
        let body = reply.read().await?;
        if reply.0.status().is_success() && !(is_post && String::from_utf8_lossy(&body).contains("<Error>")) {
            return Ok((reply, body));
        }
        Err(Failure::from_reply(&reply.0, &String::from_utf8_lossy(&body)))
    }

    async fn sign(
        &self,
        endpoint: &Endpoint,
        request: http::request::Builder,
        body: SignableBody<'_>,
    ) -> Result<http::Request<()>, Failure> {
        let now = SystemTime::now();
        let identity = self.credentials.get(now).await?;
        let terms = self.terms.headers().filter(|_| endpoint.service.starts_with("s3"));
        let request = terms.fold(request, |request, (name, value)| request.header(name, value));
        signed(request, body, endpoint, &identity, now).map_err(|error| Failure::transport(&*error))
    }
}

async fn call(request: http::Request<()>, body: SdkBody) -> Result<Reply, Failure> {
    let request =
        HttpRequest::try_from(request.map(|()| body)).map_err(|error| Failure::transport(&error))?;
    let sent = CONNECTIONS.with(|connections| connections.call(request));
    sent.await.map(Reply).map_err(|error| Failure::transport(&error))
}

impl Reply {
    /// A header's value.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.headers().get(name)
    }

    /// Every header's name, in lower case, and value.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.headers().iter()
    }

    /// The body, as it arrives.
    pub fn into_stream(self) -> ByteStream {
        ByteStream::new(self.0.into_body())
    }

    /// The whole of a short body.
    pub async fn into_bytes(mut self) -> Result<Bytes, Failure> {
        within_time(self.read()).await
    }

    async fn read(&mut self) -> Result<Bytes, Failure> {
        let body = http_body_util::Limited::new(self.0.take_body(), LONGEST_REPLY);
        let collected = http_body_util::BodyExt::collect(body).await;
        Ok(collected.map_err(|error| Failure::transport(&*error))?.to_bytes())
    }
}

async fn within_time<T>(attempt: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| Failure::described(format!("no reply within {ATTEMPT_TIMEOUT:?}"));
    tokio::time::timeout(ATTEMPT_TIMEOUT, attempt).await.map_err(late)?
}

fn signed(
    request: http::request::Builder,
    body: SignableBody<'_>,
    endpoint: &Endpoint,
    identity: &Identity,
    now: SystemTime,
) -> Result<http::Request<()>, BoxError> {
    let mut settings = SigningSettings::default();
    if endpoint.service.starts_with("s3") {
        // A key is signed as it is sent, dots and double slashes included.
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
    }
    let parameters = v4::SigningParams::builder().identity(identity).time(now).settings(settings);
    let parameters = parameters.region(&endpoint.region).name(&endpoint.service).build()?.into();
    let mut request = request.body(())?;
    let headers =
        request.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
    let signable = SignableRequest::new(request.method().as_str(), request.uri().to_string(), headers, body)?;
    sign(signable, &parameters)?.into_parts().0.apply_to_request_http1x(&mut request);
    Ok(request)
}
