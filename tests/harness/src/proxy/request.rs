//! What rules and the request log know of a request.

use std::time::Instant;

use hyper::http::request::Parts;
use percent_encoding::percent_decode_str;

/// A request that reached an [`HttpProxy`](super::HttpProxy).
#[derive(Clone, Debug)]
pub struct Request {
    /// When it arrived.
    pub time: Instant,
    /// The action for SQS, such as `ReceiveMessage`; otherwise the method, such as `GET`.
    pub operation: String,
    /// The path, decoded: `/bucket/key` for S3.
    pub path: String,
    /// The query string, as sent.
    pub query: String,
    /// The first byte of its `Range`; 0 without one.
    pub range_start: u64,
    /// Its `If-Match` header.
    pub if_match: Option<String>,
    /// All its headers.
    pub headers: hyper::HeaderMap,
    /// The access key that signed it.
    pub access_key: String,
    /// The region that it was signed for.
    pub region: String,
    /// The body of a POST.
    pub body: String,
}

impl Request {
    pub(super) fn new(head: &Parts, body: &[u8]) -> Self {
        let header = |name| head.headers.get(name)?.to_str().ok();
        let after = |name, marker| Some(header(name)?.split_once(marker)?.1);
        let scope = after("authorization", "Credential=").unwrap_or_default();
        let scope_part = |index| scope.split('/').nth(index).unwrap_or_default().to_owned();
        let range_start = after("range", "bytes=").and_then(|it| it.split('-').next()?.parse().ok());
        let body = if head.method == "POST" { body } else { &[] };
        Self {
            time: Instant::now(),
            operation: after("x-amz-target", ".").unwrap_or(head.method.as_str()).to_owned(),
            path: percent_decode_str(head.uri.path()).decode_utf8_lossy().into_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            range_start: range_start.unwrap_or(0),
            if_match: header("if-match").map(str::to_owned),
            headers: head.headers.clone(),
            access_key: scope_part(0),
            region: scope_part(2),
            body: String::from_utf8_lossy(body).into_owned(),
        }
    }

    /// Whether its operation starts with `name`, so that `DeleteMessage` covers the batch too.
    pub fn is(&self, name: &str) -> bool {
        self.operation.starts_with(name)
    }

    /// The S3 key in its path; empty if there is none.
    pub fn key(&self) -> &str {
        self.path.splitn(3, '/').nth(2).unwrap_or_default()
    }

    /// Whether it downloads the object `key`.
    pub fn is_get_of(&self, key: &str) -> bool {
        self.is("GET") && self.key() == key
    }
}
