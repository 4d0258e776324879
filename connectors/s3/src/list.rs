//! Listing the objects under a prefix.

use futures::stream::{self, Stream, TryStreamExt};
use sluicebox_aws::Failure;
use sluicebox_engine::Source;
use sluicebox_record::{Backoff, ObjectId};

use crate::scan::Row;
use crate::{Notified, Prefix, S3};

/// Before the store has answered once, the address or the credentials are more likely wrong than down.
const FIRST_ATTEMPTS: u32 = 5;

/// Why a listing stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListError {
    /// The prefix is no folder, and no key starts with it.
    #[error("there is no object at {0}")]
    Nothing(Prefix),
    /// The prefix is only the start of some keys, which is too loose a way to name what is to be removed.
    #[error(
        "there is no object or folder at {0}; with `after`, name a folder and choose keys with `include`"
    )]
    OnlyStart(Prefix),
    /// The store refused, or never answered.
    #[error("cannot list {0}: {1}")]
    Failed(Prefix, Failure),
}

struct Page {
    objects: Vec<Notified>,
    /// Empty on the last.
    next: Vec<(&'static str, String)>,
}

impl S3 {
    /// Emits, in key order, the object that `prefix` names; else those in the folder of that name;
    /// else those whose keys start with it. Once the store has answered, outages are waited out. The
    /// stream fails with a [`ListError`].
    pub fn list(&self, prefix: &Prefix) -> Source<Notified> {
        self.objects(prefix, prefix.is_folder())
    }

    /// Like [`list`](Self::list), but always emits every object whose key starts with `prefix`.
    pub fn list_all(&self, prefix: &Prefix) -> Source<Notified> {
        self.objects(prefix, true)
    }

    fn objects(&self, prefix: &Prefix, is_literal: bool) -> Source<Notified> {
        let (s3, prefix) = (self.clone(), prefix.clone());
        Source::from_stream_with(move || stream::once(s3.pages(prefix, is_literal)).try_flatten())
            .map_concat(|objects| objects)
            .named("s3 list")
    }

    async fn pages(
        self,
        prefix: Prefix,
        is_literal: bool,
    ) -> Result<impl Stream<Item = Result<Vec<Notified>, ListError>>, ListError> {
        let (prefix, first) = self.first_page(prefix, is_literal).await?;
        Ok(stream::try_unfold(Some(first), move |page| {
            let (s3, prefix) = (self.clone(), prefix.clone());
            async move {
                let Some(Page { objects, next }) = page else { return Ok(None) };
                let next = if next.is_empty() { None } else { Some(s3.page(&prefix, &next).await?) };
                Ok(Some((objects, next)))
            }
        }))
    }

    async fn first_page(&self, prefix: Prefix, is_literal: bool) -> Result<(Prefix, Page), ListError> {
        let only = |object| Page { objects: vec![object], next: Vec::new() };
        let mut page = match self.page(&prefix, &[]).await {
            page if is_literal => return Ok((prefix, page?)),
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
        match self.page(&folder, &[]).await? {
            inside if !inside.objects.is_empty() || !inside.next.is_empty() => Ok((folder, inside)),
            _ if page.objects.is_empty() && page.next.is_empty() => Err(ListError::Nothing(prefix)),
            // Once `logs/` has been emptied, the same command must not go on to `logs-old/`.
            _ if self.0.after != crate::After::Keep => Err(ListError::OnlyStart(prefix)),
            _ => Ok((prefix, page)),
        }
    }

    /// The first page, or the one that the last one's `next` asks for.
    async fn page(&self, prefix: &Prefix, next: &[(&'static str, String)]) -> Result<Page, ListError> {
        let (mut backoff, mut attempts) = (Backoff::default(), 0);
        let reply = loop {
            attempts += 1;
            match self.0.clients.list_objects(prefix, next).await {
                Ok(reply) => break reply,
                Err(failure) if failure.is_outage() && (!next.is_empty() || attempts < FIRST_ATTEMPTS) => {
                    self.0.standing.listing_failed(prefix, &failure, attempts);
                    backoff.wait().await;
                }
                Err(failure) => return Err(ListError::Failed(prefix.clone(), failure)),
            }
        };
        self.0.standing.listed();
        let rows = reply.rows.into_iter().filter(|row| !row.key.ends_with('/') || row.version.size > 0);
        let objects = rows.map(|Row { key, version, .. }| Notified {
            id: ObjectId { bucket: prefix.bucket.clone(), key, version: None, etag: version.etag },
            size: Some(version.size),
            // To the second, as a download gives it.
            modified: jiff::Timestamp::from_second(version.modified.div_euclid(1000)).ok(),
            ..Notified::default()
        });
        Ok(Page { objects: objects.collect(), next: reply.next })
    }
}
