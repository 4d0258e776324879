//! One request of a store, and what its failure means.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::Method;
use sluicebox_aws::{Failure, Reply};
use sluicebox_record::StoreError;

use super::S3Store;
use crate::clients::{Route, encode_key};

pub(super) struct Request<'a> {
    store: &'a S3Store,
    method: Method,
    key: &'a str,
    query: String,
    headers: Vec<(&'static str, String)>,
    body: &'a [Bytes],
}

impl<'a> Request<'a> {
    pub(super) fn new(store: &'a S3Store, method: Method, key: &'a str) -> Self {
        Self { store, method, key, query: String::new(), headers: Vec::new(), body: &[] }
    }

    /// `query` is encoded already.
    pub(super) fn query(self, query: &str) -> Self {
        Self { query: format!("?{query}"), ..self }
    }

    /// Adds the header, if there is a value.
    pub(super) fn header(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.headers.extend(value.map(|value| (name, value.to_string())));
        self
    }

    pub(super) fn body(self, body: &'a [Bytes]) -> Self {
        Self { body, ..self }.header("content-length", Some(body.iter().map(Bytes::len).sum::<usize>()))
    }

    pub(super) async fn send(self) -> Result<(Reply, Bytes), Failure> {
        let (location, this) = (&self.store.location, &self);
        let send = |route: Arc<Route>| async move {
            let endpoint = route.endpoint(&location.bucket).await?;
            let (prefix, key) = (encode_key(&location.prefix), encode_key(this.key));
            let url = format!("{}{prefix}{key}{}", endpoint.url, this.query);
            let request = http::Request::builder().method(this.method.clone()).uri(url);
            let request =
                this.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
            route.direct.exchange(endpoint, request, this.body).await
        };
        self.store.clients.request(&location.bucket, None, send).await
    }
}

/// The CRC-32 of `body`, as its header has it.
pub(super) fn checksum(body: &[Bytes]) -> String {
    let mut hasher = crc32fast::Hasher::new();
    body.iter().for_each(|chunk| hasher.update(chunk));
    BASE64_STANDARD.encode(hasher.finalize().to_be_bytes())
}

/// Codes come first, because an error inside a 200 has no status of its own.
pub(super) fn explain(failure: Failure) -> StoreError {
    let described = failure.to_string();
    match (failure.code.as_str(), failure.status) {
        ("NoSuchBucket", _) => StoreError::NoBucket,
        // The second is an upload that has lost a part.
        ("NoSuchUpload" | "InvalidPart", _) => StoreError::NoUpload,
        // `If-Match` on a key that is absent gives a 404.
        ("PreconditionFailed" | "NoSuchKey", _) | (_, Some(412)) => StoreError::Precondition,
        ("NotImplemented", _) | (_, Some(501)) => StoreError::Unsupported(described),
        (
            "KeyTooLongError"
            | "InvalidObjectName"
            | "InvalidURI"
            | "XMinioInvalidObjectName"
            | "XMinioInvalidResourceName"
            | "XMinioParentIsObject",
            _,
        ) => StoreError::BadName(described),
        // Bytes were damaged on the way.
        ("BadDigest" | "XAmzContentChecksumMismatch" | "IncompleteBody", _) => StoreError::Outage(described),
        _ if failure.is_outage() => StoreError::Outage(described),
        _ => StoreError::Refused(described),
    }
}

/// A write that meets a conflict may be repeated, but an upload that does has to be begun anew.
pub(super) fn explain_completion(failure: Failure) -> StoreError {
    if failure.code == "ConditionalRequestConflict" { StoreError::NoUpload } else { explain(failure) }
}

/// The text of the first element called `name`.
pub(super) fn element(xml: &[u8], name: &str) -> Option<String> {
    let text = str::from_utf8(xml).ok()?.split_once(&format!("<{name}>"))?.1.split_once('<')?.0;
    Some(text.replace("&amp;", "&"))
}
