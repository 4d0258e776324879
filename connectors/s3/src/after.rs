//! Deleting or moving an object that has been delivered.

use std::sync::Arc;

use aws_sdk_s3::Client;
use aws_sdk_s3::config::Builder;
use aws_sdk_s3::config::timeout::TimeoutConfig;
use aws_sdk_s3::operation::head_object::HeadObjectOutput;
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use sluicebox_aws::Failure;
use sluicebox_record::{Backoff, Cause, ObjectId, Rejection};

use crate::clients::{Route, encode_key, quoted};
use crate::retry::Retry;
use crate::{Download, Location};

/// The most that one request can copy.
const LARGEST_COPY: u64 = 5 << 30;
/// How often a refusal with no stated reason is tried again.
const DOUBTS: u32 = 5;
const COPY_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(15 * 60);

/// What happens to an object once all of it is delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum After {
    /// Nothing.
    Keep,
    /// It is deleted. In a versioned bucket that leaves a delete marker.
    Delete,
    /// It is copied, and then deleted.
    Move(MoveTarget),
}

/// Where objects are moved to: a prefix, followed by each one's key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MoveTarget {
    to: Location,
    /// The folder that is taken off the keys that lie in it. Empty, or ending in `/`.
    strip: String,
}

impl MoveTarget {
    /// The prefix that objects go to.
    pub fn location(&self) -> &Location {
        &self.to
    }

    /// Moves to `to`, which takes the place of the folder `strip` at the start of a key.
    pub fn new(to: Location, strip: &str) -> Self {
        let slash = if strip.is_empty() || strip.ends_with('/') { "" } else { "/" };
        Self { to, strip: format!("{strip}{slash}") }
    }

    fn place_for(&self, id: &ObjectId) -> ObjectId {
        let key = format!("{}{}", self.to.prefix, id.key.strip_prefix(&self.strip).unwrap_or(&id.key));
        ObjectId { bucket: self.to.bucket.clone(), key, ..ObjectId::default() }
    }

    /// The folder that objects come from may lie inside the one that they go to.
    fn holds(&self, id: &ObjectId) -> bool {
        let Self { to: Location { bucket, prefix }, strip } = self;
        let is_input = strip.len() >= prefix.len() && id.key.starts_with(strip);
        *bucket == id.bucket && !is_input && id.key.starts_with(prefix)
    }
}

impl After {
    /// Whether `id` is a copy that a move made. Reading it would deliver it again, without end.
    pub fn made(&self, id: &ObjectId) -> bool {
        matches!(self, Self::Move(to) if to.holds(id))
    }
}

impl Download {
    /// Deletes or moves the object, as configured, if it is still the version that was read. Call
    /// this only once all of it is delivered. Outages are retried; a refusal is a rejection.
    pub async fn finish(&self) -> Result<(), Rejection> {
        if self.0.s3.0.after == After::Keep || self.0.state.lock().key_missing {
            return Ok(());
        }
        // A copy can take minutes and needs none of our memory.
        self.release();
        let (id, mut retry) = (self.object(), Retry::default());
        let (mut doubts, mut pause) = (DOUBTS, Backoff::default());
        loop {
            match Box::pin(self.remove(&id)).await {
                Ok(()) => return Ok(()),
                Err(failure) if failure.is_outage() => self.back_off(&failure, &mut retry).await?,
                // A refused HEAD has no body to say whether the credentials were at fault.
                Err(failure) if failure.code.is_empty() && doubts > 0 => {
                    doubts -= 1;
                    pause.wait().await;
                }
                // Someone replaced or removed it first.
                Err(failure) if failure.status == Some(412) || failure.code == "NoSuchKey" => return Ok(()),
                Err(failure) => {
                    let message =
                        format!("all records were delivered, but the object could not be removed: {failure}");
                    return Err(Rejection::new(Cause::NotRemoved, message));
                }
            }
        }
    }

    /// Whether the object went missing because a worker has finished with it. Notifications come at
    /// least once, so after a delete or a move that is to be expected.
    pub async fn was_removed_by_us(&self) -> bool {
        if self.0.s3.0.listed || !self.0.state.lock().key_missing {
            return false;
        }
        let After::Move(to) = &self.0.s3.0.after else {
            // A deletion leaves no proof, and one in mid-read may have cost the rest of the records.
            return self.0.s3.0.after == After::Delete && !self.0.state.lock().opened;
        };
        let (id, size, mut retry) = (self.object(), self.0.state.lock().size, Retry::default());
        loop {
            match Box::pin(self.head(&to.place_for(&id))).await {
                Err(failure) if failure.is_outage() => drop(self.back_off(&failure, &mut retry).await),
                found => return matches!(found, Ok(Some(copy)) if is_copy(&copy, id.etag.as_deref(), size)),
            }
        }
    }

    async fn head(&self, id: &ObjectId) -> Result<Option<HeadObjectOutput>, Failure> {
        let head = |route: Arc<Route>| async move {
            Ok(route.client.head_object().bucket(&id.bucket).key(&id.key).send().await?)
        };
        let found = match self.request(&id.bucket, head).await {
            Err(failure) if failure.status == Some(404) => None,
            found => Some(found?),
        };
        self.answered();
        Ok(found)
    }

    async fn remove(&self, id: &ObjectId) -> Result<(), Failure> {
        let etag = &id.etag.as_deref().map(quoted);
        let is_current = |head: &HeadObjectOutput| {
            head.e_tag == *etag && (id.version.is_none() || head.version_id == id.version)
        };
        // Not every store honours If-Match on a delete, so the version is checked just before too.
        let Some(head) = self.head(id).await?.filter(is_current) else { return Ok(()) };
        if let After::Move(to) = &self.0.s3.0.after {
            let (target, head) = (&to.place_for(id), &head);
            if target.bucket == id.bucket && !to.holds(target) {
                return Err(Failure::refused("`move_to` is where the object is already; give it a prefix"));
            }
            self.request(&target.bucket, |route| copy(route.client.clone(), id, head, target)).await?;
            if self.head(id).await?.filter(is_current).is_none() {
                return Ok(());
            }
        }
        let delete = |route: Arc<Route>| async move {
            Ok(route
                .client
                .delete_object()
                .bucket(&id.bucket)
                .key(&id.key)
                .set_if_match(etag.clone())
                .send()
                .await?)
        };
        self.request(&id.bucket, delete).await.map(drop)
    }
}

/// Whether `copy` agrees with all that is known of the original.
fn is_copy(copy: &HeadObjectOutput, etag: Option<&str>, size: Option<u64>) -> bool {
    // An ETag survives a copy unless one of the two is made of parts or encrypted with a KMS key.
    let copied = copy.e_tag().filter(|_| copy.ssekms_key_id.is_none());
    let comparable = etag.zip(copied).filter(|(etag, copied)| !etag.contains('-') && !copied.contains('-'));
    match comparable {
        Some((etag, copied)) => quoted(etag) == copied,
        None => size.is_none_or(|size| copy.content_length == size.try_into().ok()),
    }
}

/// The store may take minutes over a copy.
fn patient() -> Builder {
    Builder::new().timeout_config(TimeoutConfig::builder().operation_attempt_timeout(COPY_TIMEOUT).build())
}

async fn copy(
    client: Client,
    from: &ObjectId,
    head: &HeadObjectOutput,
    to: &ObjectId,
) -> Result<(), Failure> {
    let source = format!("{}/{}", from.bucket, encode_key(&from.key));
    let size = head.content_length.unwrap_or(0).unsigned_abs();
    if size <= LARGEST_COPY {
        let request = client.copy_object().bucket(&to.bucket).key(&to.key).copy_source(source);
        request
            .set_copy_source_if_match(head.e_tag.clone())
            .customize()
            .config_override(patient())
            .send()
            .await?;
        return Ok(());
    }
    let create = client.create_multipart_upload().bucket(&to.bucket).key(&to.key);
    let create = create
        .set_content_type(head.content_type.clone())
        .set_content_encoding(head.content_encoding.clone());
    let upload = create.set_metadata(head.metadata.clone()).send().await?.upload_id;
    let copied = async {
        let mut parts = CompletedMultipartUpload::builder();
        for (number, start) in (1..).zip((0..size).step_by(LARGEST_COPY as usize)) {
            let part =
                client.upload_part_copy().bucket(&to.bucket).key(&to.key).set_upload_id(upload.clone());
            let part =
                part.part_number(number).copy_source(&source).set_copy_source_if_match(head.e_tag.clone());
            let part =
                part.copy_source_range(format!("bytes={start}-{}", size.min(start + LARGEST_COPY) - 1));
            let copy = part.customize().config_override(patient()).send().await?.copy_part_result;
            parts = parts.parts(
                CompletedPart::builder()
                    .part_number(number)
                    .set_e_tag(copy.and_then(|copy| copy.e_tag))
                    .build(),
            );
        }
        let complete =
            client.complete_multipart_upload().bucket(&to.bucket).key(&to.key).set_upload_id(upload.clone());
        complete.multipart_upload(parts.build()).customize().config_override(patient()).send().await?;
        Ok(())
    };
    let copied = copied.await;
    if copied.is_err() {
        // The copy's own failure is the one to report.
        let _ = client
            .abort_multipart_upload()
            .bucket(&to.bucket)
            .key(&to.key)
            .set_upload_id(upload)
            .send()
            .await;
    }
    copied
}
