//! Finding out whether a bucket can be read, with one attempt at each request.

use std::sync::Arc;

use sluicebox_aws::{Aws, Failure};
use sluicebox_record::ObjectId;

use crate::Location;
use crate::clients::{Clients, Route};
use crate::notification::form_decode;

/// Enough to get past the markers of folders.
const LISTED: i32 = 20;

/// Tries what reading a bucket takes. It changes nothing.
pub struct BucketProbe {
    clients: Clients,
    bucket: String,
}

impl BucketProbe {
    /// Probes `bucket` with `aws`'s credentials.
    pub fn new(aws: &Aws, bucket: &str) -> Self {
        Self { clients: Clients::new(aws), bucket: bucket.to_owned() }
    }

    /// Lists the start of `prefix`, and gives the keys of the objects that are not empty.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>, Failure> {
        let list = |route: Arc<Route>| async move {
            let request = route.client.list_objects_v2().bucket(&self.bucket).prefix(prefix);
            Ok(request.max_keys(LISTED).encoding_type("url".into()).send().await?)
        };
        let page = self.clients.request(&self.bucket, None, list).await?;
        let keys = page.contents().iter().filter(|object| object.size > Some(0)).filter_map(|it| it.key());
        let decoded = |key: &str| page.encoding_type().and_then(|_| form_decode(key)).unwrap_or(key.into());
        Ok(keys.map(decoded).collect())
    }

    /// Lists the first version under `prefix`.
    pub async fn list_versions(&self, prefix: &str) -> Result<(), Failure> {
        let list = |route: Arc<Route>| async move {
            let request = route.client.list_object_versions().bucket(&self.bucket).prefix(prefix);
            Ok(request.max_keys(1).encoding_type("url".into()).send().await?)
        };
        self.clients.request(&self.bucket, None, list).await.map(drop)
    }

    /// Reads an object's first byte, and again by its version if it has one.
    pub async fn read(&self, key: &str) -> Result<(), Failure> {
        let mut id = ObjectId { bucket: self.bucket.clone(), key: key.to_owned(), ..ObjectId::default() };
        id.version = self.first_byte(&id).await?;
        if id.version.is_some() {
            self.first_byte(&id).await?;
        }
        Ok(())
    }

    async fn first_byte(&self, id: &ObjectId) -> Result<Option<String>, Failure> {
        let get = |route: Arc<Route>| async move { route.get(id, Some("bytes=0-0")).await };
        let reply = self.clients.request(&self.bucket, None, get).await?;
        let version =
            reply.header("x-amz-version-id").filter(|version| *version != "null").map(str::to_owned);
        reply.into_bytes().await.map(|_| version)
    }
}

impl Location {
    /// Its bucket, and its prefix, which is empty or ends in `/`.
    pub fn parts(&self) -> (&str, &str) {
        (&self.bucket, &self.prefix)
    }
}
