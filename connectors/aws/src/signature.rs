//! Signature Version 4, for requests whose URL we have encoded ourselves.
//!
//! The SDK's signer derives the key again and allocates some sixty times for each request. The tests
//! compare with it.

use std::fmt;
use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::sign::v4::{calculate_signature, generate_signing_key};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::{HeaderName, HeaderValue, Request, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use sha2::{Digest, Sha256};

use crate::Endpoint;

const DATE: HeaderName = HeaderName::from_static("x-amz-date");
const TOKEN: HeaderName = HeaderName::from_static("x-amz-security-token");
const CONTENT_HASH: HeaderName = HeaderName::from_static("x-amz-content-sha256");
const HASH_OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
const RESERVED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~').remove(b'/');

/// What all signatures of one second, identity and endpoint share.
pub(crate) struct Signer {
    credentials: Credentials,
    second: i64,
    date: HeaderValue,
    token: Option<HeaderValue>,
    key: Vec<u8>,
    /// The start of the text that is signed, and of the `Authorization` header.
    preamble: String,
    authorization: String,
    is_s3: bool,
}

impl Signer {
    pub(crate) fn new(
        credentials: &Credentials,
        endpoint: &Endpoint,
        now: SystemTime,
    ) -> Result<Self, BoxError> {
        let (Endpoint { region, service, .. }, second) = (endpoint, DateTime::from(now).secs());
        let date = DateTime::from_secs(second).fmt(Format::DateTime)?.replace(['-', ':'], "");
        let scope = format!("{}/{region}/{service}/aws4_request", &date[..8]);
        let id = credentials.access_key_id();
        Ok(Self {
            credentials: credentials.clone(),
            second,
            token: credentials.session_token().map(|token| secret(token.to_owned().into())).transpose()?,
            key: generate_signing_key(credentials.secret_access_key(), now, region, service).as_ref().into(),
            preamble: format!("AWS4-HMAC-SHA256\n{date}\n{scope}\n"),
            authorization: format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders="),
            date: date.try_into()?,
            is_s3: endpoint.is_s3(),
        })
    }

    pub(crate) fn is_for(&self, credentials: &Credentials, now: SystemTime) -> bool {
        self.second == DateTime::from(now).secs() && self.credentials == *credentials
    }

    /// Signs `request` with all its headers, of which no two may have one name. Its query's names and
    /// values have all but their unreserved characters encoded. Only S3 takes it without its `body`.
    pub(crate) fn sign(&self, request: &mut Request<()>, body: Option<&[u8]>) -> Result<(), BoxError> {
        let content_hash = match body {
            None => HeaderValue::from_static("UNSIGNED-PAYLOAD"),
            Some([]) => HeaderValue::from_static(HASH_OF_NOTHING),
            Some(body) => HeaderValue::from_bytes(&hash(body))?,
        };
        let headers = request.headers_mut();
        headers.insert(DATE, self.date.clone());
        if let Some(token) = &self.token {
            headers.insert(TOKEN, token.clone());
        }
        if self.is_s3 {
            headers.insert(CONTENT_HASH, content_hash.clone());
        }

        // The connector adds this one.
        let host = ("host", host(request.uri()).ok_or("the URL has no host")?.as_bytes());
        let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let mut sorted = Vec::with_capacity(request.headers().len() + 1);
        sorted.extend(headers.chain([host]));
        sorted.sort_unstable();
        let mut authorization = Vec::with_capacity(self.authorization.len() + 256);
        authorization.extend(self.authorization.as_bytes());
        join(&mut authorization, b';', sorted.iter().map(|(name, _)| name.as_bytes()));
        let names = &authorization[self.authorization.len()..];

        let mut text = Vec::with_capacity(1024);
        self.write_target(request, &mut text);
        for (name, value) in sorted {
            text.extend(name.as_bytes());
            text.push(b':');
            let words = value.split(|byte| matches!(byte, b' ' | b'\t')).filter(|word| !word.is_empty());
            join(&mut text, b' ', words);
            text.push(b'\n');
        }
        join(&mut text, b'\n', [&[][..], names, content_hash.as_bytes()]);

        let request_hash = hash(&text);
        text.clear();
        text.extend(self.preamble.as_bytes());
        text.extend(request_hash);
        authorization.extend(b", Signature=");
        authorization.extend(calculate_signature(&self.key, &text).as_bytes());
        request.headers_mut().insert(AUTHORIZATION, secret(authorization.into())?);
        Ok(())
    }

    /// The canonical request's first three lines.
    fn write_target(&self, request: &Request<()>, text: &mut Vec<u8>) {
        let path = request.uri().path().as_bytes();
        text.extend(request.method().as_str().as_bytes());
        text.push(b'\n');
        // A key is signed as it is sent, dots and double slashes included.
        if self.is_s3 {
            text.extend(path);
        } else {
            text.extend(percent_encode(path, RESERVED_IN_PATH).flat_map(str::bytes));
        }
        text.push(b'\n');
        let pairs = request.uri().query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
        let mut pairs = Vec::from_iter(pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))));
        pairs.sort_unstable();
        let pairs = Vec::from_iter(pairs.iter().map(|(name, value)| format!("{name}={value}")));
        join(text, b'&', pairs.iter().map(String::as_bytes));
        text.push(b'\n');
    }
}

impl fmt::Debug for Signer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Signer").finish_non_exhaustive()
    }
}

/// Without the port, if that is the scheme's own.
fn host(uri: &Uri) -> Option<&str> {
    let usual_port = if uri.scheme_str() == Some("https") { ":443" } else { ":80" };
    let host = uri.authority()?.as_str().rsplit('@').next()?;
    Some(host.strip_suffix(usual_port).unwrap_or(host))
}

fn join<'a>(text: &mut Vec<u8>, separator: u8, parts: impl IntoIterator<Item = &'a [u8]>) {
    for (index, part) in parts.into_iter().enumerate() {
        text.extend((index > 0).then_some(separator));
        text.extend(part);
    }
}

fn hash(bytes: &[u8]) -> [u8; 64] {
    let mut digits = [0; 64];
    hex::encode_to_slice(Sha256::digest(bytes), &mut digits).expect("two digits for each byte");
    digits
}

fn secret(value: Bytes) -> Result<HeaderValue, BoxError> {
    let mut value = HeaderValue::from_maybe_shared(value)?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use aws_sigv4::http_request::{
        PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
        UriPathNormalizationMode, sign,
    };
    use aws_sigv4::sign::v4::SigningParams;
    use fastrand::Rng;

    use super::*;

    fn text(random: &mut Rng, alphabet: &str) -> String {
        let alphabet = Vec::from_iter(alphabet.chars());
        (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
    }

    fn request(random: &mut Rng, is_s3: bool) -> Request<()> {
        let hosts = [
            "https://a.example",
            "https://a.example:443",
            "http://a:80",
            "http://a:443",
            "http://[::1]:9080",
        ];
        let mut url = random.choice(hosts).unwrap().to_owned();
        let encoded = |random: &mut Rng, alphabet| {
            percent_encode(text(random, alphabet).as_bytes(), RESERVED_IN_PATH).to_string()
        };
        url += &format!("/{}", encoded(random, if is_s3 { "aZ0/. +%é~&=" } else { "aZ0 +%é~&=" }));
        let names = ["uploads", "prefix", "a", "a-b", "partNumber"].into_iter().filter(|_| random.bool());
        for (index, name) in Vec::from_iter(names).into_iter().enumerate() {
            url += &format!("{}{name}", if index == 0 { '?' } else { '&' });
            if random.bool() {
                url += &format!("={}", encoded(random, "aZ0. +%é~&="));
            }
        }
        let mut request = Request::builder().method(random.choice(["GET", "PUT", "POST"]).unwrap()).uri(url);
        for name in ["x-amz-target", "range", "if-match", "content-type", "x-amz-meta-a", "x-amz-meta-a-b"] {
            if random.bool() {
                request = request.header(name, text(random, "aZ0  \t\",="));
            }
        }
        request.body(()).unwrap()
    }

    fn sign_as_the_sdk(
        request: &mut Request<()>,
        body: Option<&[u8]>,
        (credentials, endpoint, now): (&Credentials, &Endpoint, SystemTime),
    ) {
        let (mut settings, identity) = (SigningSettings::default(), credentials.clone().into());
        if endpoint.is_s3() {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let parameters = SigningParams::builder().identity(&identity).time(now).settings(settings);
        let parameters = parameters.region(&endpoint.region).name(&endpoint.service).build().unwrap().into();
        let headers = request.headers().iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        let body = body.map_or(SignableBody::UnsignedPayload, SignableBody::Bytes);
        let signable =
            SignableRequest::new(request.method().as_str(), request.uri().to_string(), headers, body);
        sign(signable.unwrap(), &parameters).unwrap().into_parts().0.apply_to_request_http1x(request);
    }

    #[test]
    fn requests_are_signed_as_the_sdk_signs_them() {
        for seed in 0..2000 {
            let random = &mut Rng::with_seed(seed);
            let service = random.choice(["s3", "s3-outposts", "sqs"]).unwrap().into();
            let endpoint = Endpoint::new(String::new(), "eu-west-1".into(), service);
            let token = random.bool().then(|| format!("token{}", text(random, "aZ0/+=")));
            let credentials = Credentials::new("id", text(random, "aZ0/+"), token, None, "test");
            let now = SystemTime::UNIX_EPOCH + Duration::from_millis(random.u64(..1 << 42));
            let body = random.bool().then(|| text(random, "{}"));
            let body = body.as_ref().map(String::as_bytes);

            let mut ours = request(random, endpoint.is_s3());
            let mut theirs = ours.clone();
            Signer::new(&credentials, &endpoint, now).unwrap().sign(&mut ours, body).unwrap();
            sign_as_the_sdk(&mut theirs, body, (&credentials, &endpoint, now));
            assert_eq!(ours.headers(), theirs.headers(), "seed {seed}: {}", ours.uri());
        }
    }

    #[test]
    fn a_signer_serves_one_second_and_one_identity() {
        let endpoint = Endpoint::new(String::new(), "eu-west-1".into(), "s3".into());
        let keys = |secret| Credentials::new("id", secret, None, None, "test");
        let at = |milliseconds| SystemTime::UNIX_EPOCH + Duration::from_millis(milliseconds);
        let signer = Signer::new(&keys("old"), &endpoint, at(1000)).unwrap();
        assert!(signer.is_for(&keys("old"), at(1999)));
        assert!(!signer.is_for(&keys("old"), at(2000)) && !signer.is_for(&keys("new"), at(1000)));
    }
}
