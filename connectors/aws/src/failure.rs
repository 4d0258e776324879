//! One shape for the errors of every SDK call.

use std::error::Error;
use std::fmt;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

/// Client errors that are about our credentials, clock or pace, not about what was asked for.
const PASSING_CODES: &[&str] = &[
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "InvalidToken",
    "InvalidTokenId",
    "KMS.ThrottlingException",
    "RequestThrottled",
    "RequestTimeTooSkewed",
    "RequestTimeout",
    "SignatureDoesNotMatch",
    "ThrottlingException",
    "TokenRefreshRequired",
    "UnrecognizedClientException",
];

/// A failed call. It keeps nothing of the request and, of the reply, only what is safe to log:
/// some error bodies echo the session token.
#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// The HTTP status, if there was a reply.
    pub status: Option<u16>,
    /// The service's error code, or empty.
    pub code: String,
    /// The region that S3 says the bucket is in.
    pub bucket_region: Option<String>,
    message: String,
}

impl Failure {
    /// A failure below HTTP, such as a broken connection, described by its chain of causes.
    pub fn transport(error: &dyn Error) -> Self {
        let mut causes = vec![error.to_string()];
        causes
            .extend(std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string));
        Self::described(causes.join(": "))
    }

    /// A failure that only the caller could see, such as a reply that makes no sense.
    pub fn described(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Reads the error in a reply's body, which is XML from S3 and JSON from the other services.
    pub(crate) fn from_reply(reply: &HttpResponse, body: &str) -> Self {
        let json: serde_json::Value = serde_json::from_str(body).unwrap_or_default();
        let xml = |name| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let code = json["__type"].as_str().and_then(|kind| kind.rsplit('#').next()).or_else(|| xml("Code"));
        let message = json["message"].as_str().or(json["Message"].as_str()).or_else(|| xml("Message"));
        Self::refusal(reply, code, message)
    }

    fn refusal(reply: &HttpResponse, code: Option<&str>, message: Option<&str>) -> Self {
        // SQS quotes the request that it expected, session token included, after the first line.
        let first_line = message.and_then(|message| message.lines().next()).unwrap_or("no message");
        Self {
            status: Some(reply.status().as_u16()),
            code: code.unwrap_or_default().to_owned(),
            bucket_region: reply.headers().get("x-amz-bucket-region").map(str::to_owned),
            message: first_line.to_owned(),
        }
    }

    /// The 412 that a store owed for a condition that it ignored.
    pub fn precondition(message: impl Into<String>) -> Self {
        Self { status: Some(412), code: "PreconditionFailed".into(), ..Self::described(message) }
    }

    /// The 400 for a request that is not worth making.
    pub fn refused(message: impl Into<String>) -> Self {
        Self { status: Some(400), code: "InvalidRequest".into(), ..Self::described(message) }
    }

    /// Whether the service, the network or the credentials are at fault, so that any other request
    /// would fail too and this one may succeed later.
    pub fn is_outage(&self) -> bool {
        !matches!(self.status, Some(300..=407 | 410..=428)) || PASSING_CODES.contains(&self.code.as_str())
    }
}

impl<E: Error + ProvideErrorMetadata + 'static> From<SdkError<E, HttpResponse>> for Failure {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        match &error {
            SdkError::ServiceError(refused) => Self::refusal(refused.raw(), error.code(), error.message()),
            _ => Self::transport(&error),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) if self.code.is_empty() => write!(formatter, "{status}: {}", self.message),
            Some(status) => write!(formatter, "{status} {}: {}", self.code, self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl Error for Failure {}
