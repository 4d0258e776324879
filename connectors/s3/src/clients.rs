//! How each bucket is reached: its region's client, and its endpoint.

use std::collections::HashMap;
use std::sync::Arc;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::Builder;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use sluicebox_aws::{Aws, Direct, Endpoint, EndpointProbe, Failure, Region, Reply};
use sluicebox_record::ObjectId;
use tokio::sync::OnceCell;

use crate::notification::is_name;

/// Bucket names come from messages, so the cache is emptied when it gets this large.
const MOST_BUCKETS: usize = 10_000;
pub(crate) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

pub(crate) struct Clients {
    template: Builder,
    home: Client,
    direct: Arc<Direct>,
    regions: Mutex<HashMap<String, Client>>,
    buckets: Mutex<HashMap<String, Arc<Route>>>,
}

/// The way to one bucket.
pub(crate) struct Route {
    pub(crate) client: Client,
    pub(crate) direct: Arc<Direct>,
    /// Its URL ends where a key starts.
    endpoint: OnceCell<Endpoint>,
}

impl Clients {
    pub(crate) fn new(aws: &Aws) -> Self {
        // Other stores seldom have a host name for each bucket.
        let other_store =
            aws.sdk.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
        let own = &aws.connection;
        let path_style = own.path_style.unwrap_or(other_store || own.endpoint.is_some());
        let template = Builder::from(&aws.sdk).force_path_style(path_style).interceptor(aws.terms().clone());
        let template = own.endpoint.iter().fold(template, |template, url| template.endpoint_url(url));
        let template =
            own.sdk_region().into_iter().fold(template, |template, region| template.region(region));
        let (home, direct) = (Client::from_conf(template.clone().build()), aws.direct.clone());
        Self { template, home, direct, regions: Mutex::default(), buckets: Mutex::default() }
    }

    /// Makes one request in `bucket`'s own region, which may be `hint`.
    pub(crate) async fn request<T, Reply>(
        &self,
        bucket: &str,
        hint: Option<&str>,
        send: impl Fn(Arc<Route>) -> Reply,
    ) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, Failure>>,
    {
        let (mut route, mut redirected) = (self.route(bucket), false);
        loop {
            match send(route.clone()).await {
                Err(failure) if !std::mem::replace(&mut redirected, true) => {
                    route = self.redirect(bucket, &route, &failure, hint).ok_or(failure)?;
                }
                reply => return reply,
            }
        }
    }

    fn route(&self, bucket: &str) -> Arc<Route> {
        let known = self.buckets.lock().get(bucket).cloned();
        known.unwrap_or_else(|| self.remember(bucket, self.home.clone()))
    }

    /// The better route to `bucket`, if `failure` on `tried` shows that it is in another region.
    fn redirect(
        &self,
        bucket: &str,
        tried: &Route,
        failure: &Failure,
        hint: Option<&str>,
    ) -> Option<Arc<Route>> {
        let misdirected = matches!(
            failure.code.as_str(),
            "PermanentRedirect" | "IllegalLocationConstraintException" | "AuthorizationHeaderMalformed"
        );
        let named =
            failure.bucket_region.as_deref().filter(|_| matches!(failure.status, Some(301 | 307 | 400)));
        let region = named.or(hint.filter(|_| misdirected)).filter(|region| is_name(region))?;
        if tried.client.config().region().is_some_and(|asked| asked.as_ref() == region) {
            return None;
        }
        let connect =
            || Client::from_conf(self.template.clone().region(Region::new(region.to_owned())).build());
        let client = self.regions.lock().entry(region.to_owned()).or_insert_with(connect).clone();
        Some(self.remember(bucket, client))
    }

    fn remember(&self, bucket: &str, client: Client) -> Arc<Route> {
        let route = Arc::new(Route { client, direct: self.direct.clone(), endpoint: OnceCell::new() });
        let mut buckets = self.buckets.lock();
        if buckets.len() >= MOST_BUCKETS {
            buckets.clear();
        }
        buckets.insert(bucket.to_owned(), route.clone());
        route
    }
}

impl Route {
    /// Asks for `range` of the version that `id` names, or for all of it.
    pub(crate) async fn get(&self, id: &ObjectId, range: Option<&str>) -> Result<Reply, Failure> {
        let endpoint = self.endpoint(&id.bucket).await?;
        let mut url = String::with_capacity(endpoint.url.len() + id.key.len());
        url.push_str(&endpoint.url);
        url.extend(encode_key(&id.key));
        if let Some(version) = &id.version {
            url.push_str("?versionId=");
            url.extend(utf8_percent_encode(version, RESERVED));
        }
        let mut request = http::Request::get(url);
        if let (None, Some(etag)) = (&id.version, &id.etag) {
            request = request.header(http::header::IF_MATCH, quoted(etag));
        }
        if let Some(range) = range {
            request = request.header(http::header::RANGE, range);
        }
        self.direct.send(endpoint, request, Vec::new()).await
    }

    pub(crate) async fn endpoint(&self, bucket: &str) -> Result<&Endpoint, Failure> {
        self.endpoint.get_or_try_init(|| Box::pin(self.find_endpoint(bucket))).await
    }

    async fn find_endpoint(&self, bucket: &str) -> Result<Endpoint, Failure> {
        let probe = EndpointProbe::default();
        let call = self.client.get_object().bucket(bucket).key("k").customize().interceptor(probe.clone());
        let mut endpoint = probe.finish(call.send().await)?;
        endpoint.url.pop();
        Ok(endpoint)
    }
}

/// A key as it stands in a URL's path.
pub(crate) fn encode_key(key: &str) -> PercentEncode<'_> {
    utf8_percent_encode(key, RESERVED_IN_PATH)
}

/// An ETag as a condition header wants it.
pub(crate) fn quoted(etag: &str) -> String {
    ["\"", etag, "\""].concat()
}
