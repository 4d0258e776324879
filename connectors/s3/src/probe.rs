//! Finding out whether a bucket can be read, with one attempt at each request.

use std::sync::Arc;

use sluicebox_aws::{Aws, Failure};
use sluicebox_record::ObjectId;

use crate::Prefix;
use crate::clients::{Clients, Route};
use crate::scan::{OBJECTS, Page, VERSIONS};

/// Enough to get past the markers of folders.
const LISTED: &str = "20";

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
        let rows = self.page(prefix, [OBJECTS, ("max-keys", LISTED)]).await?.rows;
        Ok(rows.into_iter().filter(|row| row.version.size > 0).map(|row| row.key).collect())
    }

    /// Lists the first version under `prefix`.
    pub async fn list_versions(&self, prefix: &str) -> Result<(), Failure> {
        self.page(prefix, [VERSIONS, ("max-keys", "1")]).await.map(drop)
    }

    async fn page(&self, prefix: &str, parameters: [(&str, &str); 2]) -> Result<Page, Failure> {
        self.clients.list(&Prefix { bucket: self.bucket.clone(), key: prefix.to_owned() }, &parameters).await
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
