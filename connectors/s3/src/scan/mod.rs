//! Listing a range of keys for a source that compares listings, and so takes what is left out as deleted.

mod reply;

use std::cmp::Reverse;
use std::sync::Arc;

use percent_encoding::utf8_percent_encode;
pub(crate) use reply::{Page, Row};
use sluicebox_aws::Failure;
use sluicebox_record::{Backoff, ServiceHealth};

use crate::clients::{Clients, RESERVED, Route};
use crate::retry::HICCUPS;
use crate::{Prefix, S3};

/// How many levels are searched for one that has several folders.
const DEPTH: usize = 4;
/// The parameters that choose ListObjectsV2 and ListObjectVersions.
pub(crate) const OBJECTS: (&str, &str) = ("list-type", "2");
pub(crate) const VERSIONS: (&str, &str) = ("versions", "");

/// One writing or deletion of a key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version {
    /// Absent unless it was made while the bucket kept versions, and versions are listed.
    pub id: Option<String>,
    /// Without quotes.
    pub etag: Option<String>,
    /// In bytes.
    pub size: u64,
    /// Milliseconds since 1970. For a multipart upload, S3 gives its start.
    pub modified: i64,
    /// Whether it is a delete marker.
    pub is_deletion: bool,
}

/// A key as a listing shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct History {
    /// Not encoded in any way.
    pub key: String,
    /// Newest first, and never empty.
    pub versions: Vec<Version>,
}

impl History {
    /// Older versions of one key are left out.
    pub const MOST_VERSIONS: usize = 10_000;
}

/// The keys after one, up to and including another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    /// Absent for all from the first.
    pub after: Option<String>,
    /// Absent for all to the last.
    pub up_to: Option<String>,
}

impl KeyRange {
    /// Whether the range ends before `key`.
    pub fn ends_before(&self, key: &str) -> bool {
        self.up_to.as_deref().is_some_and(|last| last < key)
    }
}

/// A listing in progress.
pub struct Scan {
    s3: S3,
    prefix: Prefix,
    /// What has not been given out.
    rest: KeyRange,
    with_versions: bool,
    next: Vec<(&'static str, String)>,
    /// The last page's last key, whose versions may go on.
    unfinished: Option<History>,
    has_ended: bool,
}

impl S3 {
    /// Lists the keys in `range` that start with `prefix`: as they are now, or `with_versions`.
    pub fn scan(&self, prefix: &Prefix, range: KeyRange, with_versions: bool) -> Scan {
        let (s3, prefix, rest) = (self.clone(), prefix.clone(), range);
        Scan { s3, prefix, rest, with_versions, next: Vec::new(), unfinished: None, has_ended: false }
    }

    /// Some of the folders under `prefix`, in order, by which to divide a listing. A failure gives none.
    pub async fn folders(&self, prefix: &Prefix) -> Vec<String> {
        let mut folders = vec![prefix.key.clone()];
        for _ in 0..DEPTH {
            let [only] = &folders[..] else { break };
            let inside = Prefix { key: only.clone(), ..prefix.clone() };
            let page = self.0.clients.list(&inside, &[OBJECTS, ("delimiter", "/")]).await;
            folders = page.unwrap_or_default().folders;
        }
        folders
    }
}

impl Clients {
    /// Asks once for the first page of objects, or for the one that the last page's `next` names.
    pub(crate) async fn list_objects(
        &self,
        prefix: &Prefix,
        next: &[(&'static str, String)],
    ) -> Result<Page, Failure> {
        let next = next.iter().map(|(name, value)| (*name, value.as_str()));
        self.list(prefix, &Vec::from_iter([OBJECTS].into_iter().chain(next))).await
    }

    /// Asks once for one page of a listing.
    pub(crate) async fn list(&self, prefix: &Prefix, parameters: &[(&str, &str)]) -> Result<Page, Failure> {
        // XML cannot carry every character of a key.
        let common = [("encoding-type", "url"), ("prefix", prefix.key.as_str())];
        let pairs = parameters.iter().chain(&common);
        let pairs = pairs.map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, RESERVED)));
        let query = &Vec::from_iter(pairs).join("&");
        let list = |route: Arc<Route>| async move {
            let endpoint = route.endpoint(&prefix.bucket).await?;
            let request = http::Request::get(format!("{}?{query}", endpoint.url));
            route.direct.send(endpoint, request, Vec::new()).await?.into_bytes().await
        };
        let body = self.request(&prefix.bucket, None, list).await?;
        let page = str::from_utf8(&body).ok().and_then(reply::parse);
        page.ok_or_else(|| Failure::described("the reply is no whole listing"))
    }
}

impl Scan {
    /// The next keys, in order, or nothing at the end. A page may be empty. Every failure, also a refusal or
    /// a missing bucket, is reported to `health` and waited out.
    pub async fn next_page(&mut self, health: &ServiceHealth) -> Option<Vec<History>> {
        let (mut backoff, mut failures) = (Backoff::default(), 0);
        while !self.has_ended {
            let failure = match self.try_page().await {
                Ok(page) => {
                    health.working();
                    return Some(page);
                }
                Err(failure) => failure,
            };
            // A token may have expired, or name a version that is gone.
            (self.next, self.unfinished) = (Vec::new(), None);
            // A store that cannot list versions keeps none.
            if failure.status == Some(501) && std::mem::take(&mut self.with_versions) {
                continue;
            }
            failures += 1;
            if failures > HICCUPS || !failure.is_outage() {
                health.failing(format_args!("cannot list {}: {failure}{}", self.prefix, self.fix(&failure)));
            }
            backoff.wait().await;
        }
        None
    }

    fn fix(&self, failure: &Failure) -> &'static str {
        match (failure.code.as_str(), self.with_versions) {
            ("AccessDenied", true) => "; allow s3:ListBucketVersions",
            ("AccessDenied", false) => "; allow s3:ListBucket",
            _ => "",
        }
    }

    async fn try_page(&mut self) -> Result<Vec<History>, Failure> {
        let (kind, marker) = match self.with_versions {
            true => (VERSIONS, "key-marker"),
            false => (OBJECTS, "start-after"),
        };
        let start = self.rest.after.as_deref().filter(|_| self.next.is_empty()).map(|key| (marker, key));
        let next = self.next.iter().map(|(name, value)| (*name, value.as_str()));
        let parameters = Vec::from_iter([kind].into_iter().chain(start).chain(next));
        let Page { mut rows, next, .. } = self.s3.0.clients.list(&self.prefix, &parameters).await?;
        // Some stores give all versions first, and then all delete markers.
        if self.with_versions && !rows.is_sorted_by_key(|row| (&row.key, !row.is_latest)) {
            rows.sort_by_cached_key(|row| (row.key.clone(), !row.is_latest, Reverse(row.version.modified)));
        }
        let last = self.unfinished.as_ref().map(|history| &history.key).or(self.rest.after.as_ref());
        if !last.into_iter().chain(rows.iter().map(|row| &row.key)).is_sorted() {
            return Err(Failure::refused("the store does not list keys in order, so it cannot be polled"));
        }
        self.next = next;
        Ok(self.gather(rows))
    }

    fn gather(&mut self, rows: Vec<Row>) -> Vec<History> {
        let mut page = Vec::from_iter(self.unfinished.take());
        for Row { key, version, .. } in rows {
            if self.rest.ends_before(&key) {
                self.next.clear();
                break;
            }
            match page.last_mut().filter(|last| last.key == key) {
                Some(last) if last.versions.len() < History::MOST_VERSIONS => last.versions.push(version),
                None if self.rest.after.as_ref() != Some(&key) => {
                    page.push(History { key, versions: vec![version] });
                }
                _ => {}
            }
        }
        self.has_ended = self.next.is_empty();
        self.unfinished = page.pop_if(|_| self.with_versions && !self.has_ended);
        if let Some(last) = page.last() {
            self.rest.after = Some(last.key.clone());
        }
        // Consoles make these to show a folder.
        page.retain(|it| !it.key.ends_with('/') || it.versions.iter().any(|version| version.size > 0));
        page
    }
}
