//! Listing the objects under a prefix.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use futures::stream::{self, Stream, TryStreamExt};
use sluicebox_aws::Failure;
use sluicebox_engine::Source;
use sluicebox_record::{Backoff, ObjectId};

use crate::clients::Route;
use crate::notification::{form_decode, is_name};
use crate::{InvalidLocation, Notified, S3};

/// Before the store has answered once, the address or the credentials are more likely wrong than down.
const FIRST_ATTEMPTS: u32 = 5;

/// An object, a folder or the start of some keys, written `s3://bucket/prefix`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prefix {
    pub(crate) bucket: String,
    pub(crate) key: String,
}

impl FromStr for Prefix {
    type Err = InvalidLocation;

    fn from_str(url: &str) -> Result<Self, InvalidLocation> {
        let path = url.strip_prefix("s3://").ok_or(InvalidLocation)?;
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        is_name(bucket).then(|| Self { bucket: bucket.into(), key: key.into() }).ok_or(InvalidLocation)
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "s3://{}/{}", self.bucket, self.key.escape_debug())
    }
}

impl Prefix {
    /// The bucket's name.
    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// What follows the bucket's name and its slash.
    pub fn start_of_keys(&self) -> &str {
        &self.key
    }

    /// Whether it is a whole bucket or ends in `/`.
    pub fn is_folder(&self) -> bool {
        self.key.is_empty() || self.key.ends_with('/')
    }
}

/// Why a listing stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListError {
    /// The prefix is no folder, and no key starts with it.
    #[error("there is no object at {0}")]
    Nothing(Prefix),
    /// The store refused, or never answered.
    #[error("cannot list {0}: {1}")]
    Failed(Prefix, Failure),
}

struct Page {
    objects: Vec<Notified>,
    next: Option<String>,
}

impl S3 {
    /// Emits, in key order, the object that `prefix` names; else those in the folder of that name;
    /// else those whose keys start with it. Once the store has answered, outages are waited out. The
    /// stream fails with a [`ListError`].
    pub fn list(&self, prefix: &Prefix) -> Source<Notified> {
        let (s3, prefix) = (self.clone(), prefix.clone());
        Source::from_stream_with(move || stream::once(s3.pages(prefix)).try_flatten())
            .map_concat(|objects| objects)
            .named("s3 list")
    }

    async fn pages(
        self,
        prefix: Prefix,
    ) -> Result<impl Stream<Item = Result<Vec<Notified>, ListError>>, ListError> {
        let (prefix, first) = self.first_page(prefix).await?;
        Ok(stream::try_unfold(Some(first), move |page| {
            let (s3, prefix) = (self.clone(), prefix.clone());
            async move {
                let Some(Page { objects, next }) = page else { return Ok(None) };
                let next = match next {
                    Some(token) => Some(s3.page(&prefix, Some(token)).await?),
                    None => None,
                };
                Ok(Some((objects, next)))
            }
        }))
    }

    async fn first_page(&self, prefix: Prefix) -> Result<(Prefix, Page), ListError> {
        let only = |object| Page { objects: vec![object], next: None };
        let mut page = match self.page(&prefix, None).await {
            page if prefix.is_folder() => return Ok((prefix, page?)),
            // Reading one object takes no permission to list.
            Err(ListError::Failed(_, failure)) if failure.code == "AccessDenied" => {
                let id = ObjectId {
                    bucket: prefix.bucket.clone(),
                    key: prefix.key.clone(),
                    ..ObjectId::default()
                };
                return Ok((prefix, only(Notified { id, ..Notified::default() })));
            }
            page => page?,
        };
        if let Some(at) = page.objects.iter().position(|object| object.id.key == prefix.key) {
            return Ok((prefix, only(page.objects.swap_remove(at))));
        }
        let folder = Prefix { key: format!("{}/", prefix.key), ..prefix.clone() };
        match self.page(&folder, None).await? {
            inside if !inside.objects.is_empty() || inside.next.is_some() => Ok((folder, inside)),
            _ if page.objects.is_empty() && page.next.is_none() => Err(ListError::Nothing(prefix)),
            _ => Ok((prefix, page)),
        }
    }

    async fn page(&self, prefix: &Prefix, token: Option<String>) -> Result<Page, ListError> {
        let (mut backoff, mut attempts, token) = (Backoff::default(), 0, &token);
        let list = |route: Arc<Route>| async move {
            let request = route.client.list_objects_v2().bucket(&prefix.bucket).prefix(&prefix.key);
            // XML cannot carry every character of a key.
            let request = request.encoding_type("url".into()).set_continuation_token(token.clone());
            Ok(request.send().await?)
        };
        let reply = loop {
            attempts += 1;
            match self.0.clients.request(&prefix.bucket, None, list).await {
                Ok(reply) => break reply,
                Err(failure) if failure.is_outage() && (token.is_some() || attempts < FIRST_ATTEMPTS) => {
                    self.0.standing.listing_failed(prefix, &failure, attempts);
                    backoff.wait().await;
                }
                Err(failure) => return Err(ListError::Failed(prefix.clone(), failure)),
            }
        };
        self.0.standing.listed();
        let encoded = reply.encoding_type.is_some();
        let objects = reply.contents.into_iter().flatten().filter_map(|object| {
            let key = object.key.map(|key| encoded.then(|| form_decode(&key)).flatten().unwrap_or(key))?;
            let size = object.size.and_then(|size| u64::try_from(size).ok());
            let etag = object.e_tag.map(|etag| etag.trim_matches('"').to_owned());
            let is_folder = key.ends_with('/') && size == Some(0);
            let id = ObjectId { bucket: prefix.bucket.clone(), key, version: None, etag };
            let modified =
                object.last_modified.and_then(|time| jiff::Timestamp::from_second(time.secs()).ok());
            (!is_folder).then(|| Notified { id, size, modified, ..Notified::default() })
        });
        Ok(Page { objects: objects.collect(), next: reply.next_continuation_token })
    }
}
