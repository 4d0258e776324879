//! One object's place in the budget, and the version that it is pinned to.

use std::sync::Arc;

use parking_lot::Mutex;
use sluicebox_aws::Failure;
use sluicebox_record::{Account, Cause, MIB, ObjectId, Rejection, Reservation};

use crate::clients::Route;
use crate::retry::Retry;
use crate::{Notified, S3};

/// Larger objects are fetched as ranges of this size.
pub(crate) const PART: u64 = 8 * MIB as u64;
/// A connection's buffers and an inner graph.
const OVERHEAD: usize = 128 << 10;
const ASSUMED_SIZE: u64 = MIB as u64;

/// An object that has been admitted to the budget, until the last clone is dropped.
#[derive(Clone)]
pub struct Download(pub(crate) Arc<Shared>);

/// What tells one writing of a key from another with the same bytes, as the store's reply gives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Written {
    /// The version id, in a bucket that has or had versions.
    pub version: Option<String>,
    /// The modification time, in seconds since 1970.
    pub second: Option<i64>,
}

/// What an object's writer has said about it.
#[derive(Debug)]
pub struct Description {
    /// Its media type.
    pub content_type: Option<String>,
    /// The names and values of its user metadata, sorted, without `x-amz-meta-`.
    pub metadata: Vec<(String, String)>,
}

pub(crate) struct Shared {
    pub(crate) s3: S3,
    region: Option<String>,
    account: Account,
    pub(crate) state: Mutex<State>,
}

pub(crate) struct State {
    pub(crate) id: ObjectId,
    /// The keys to try next, last first: a guess, and after it the real one again, for its error.
    pub(crate) other_keys: Vec<String>,
    /// A hint until the object is `opened`, and from then on what the store said.
    pub(crate) size: Option<u64>,
    pub(crate) opened: bool,
    pub(crate) written: Option<Written>,
    pub(crate) description: Option<Arc<Description>>,
    /// Where the range that starts at the first byte turned out to end.
    pub(crate) first_part_end: Option<u64>,
    /// The store's answers about this object, which do not count as a neighbour's.
    answers: u64,
    /// Whether the store has said that the bucket exists and the object does not.
    pub(crate) key_missing: bool,
    pub(crate) admission: Vec<Reservation>,
}

impl State {
    pub(crate) fn expects_at_most(&self, bytes: u64) -> bool {
        self.size.is_some_and(|size| size <= bytes)
    }

    /// Mends a wrong guess in the first request. Returns whether there was one.
    pub(crate) fn try_otherwise(&mut self, failure: &Failure) -> bool {
        if failure.status == Some(416) && !self.opened {
            return self.size.replace(0) != Some(0);
        }
        let other_key = self.other_keys.pop_if(|_| matches!(failure.status, Some(404 | 412)));
        other_key.map(|key| self.id.key = key).is_some()
    }
}

impl S3 {
    /// Waits until the budget has room for `object`. Many small objects are open at once, to hide
    /// the store's latency, but few large ones, so that they finish soon and others get a share.
    pub async fn admit(&self, object: Notified) -> Download {
        let account = self.0.downloads.account();
        let admission = vec![account.reserve(charge(object.size)).await];
        let Notified { id, size, region, decoded_key, .. } = object;
        let other_keys = decoded_key.map_or_else(Vec::new, |guess| vec![id.key.clone(), guess]);
        let state = Mutex::new(State {
            id,
            other_keys,
            size,
            opened: false,
            written: None,
            description: None,
            first_part_end: None,
            answers: 0,
            key_missing: false,
            admission,
        });
        Download(Arc::new(Shared { s3: self.clone(), region, account, state }))
    }
}

impl Download {
    /// The object, with the version and ETag that were read once reading has begun.
    pub fn object(&self) -> ObjectId {
        self.0.state.lock().id.clone()
    }

    /// The key of [`object`](Self::object).
    pub fn key(&self) -> String {
        self.0.state.lock().id.key.clone()
    }

    /// The object's size, once reading has begun.
    pub fn size(&self) -> Option<u64> {
        let state = self.0.state.lock();
        state.size.filter(|_| state.opened)
    }

    /// Which writing of its key this is, once reading has begun.
    pub fn written(&self) -> Option<Written> {
        self.0.state.lock().written.clone()
    }

    /// Its description, once reading has begun, if the options ask for it.
    pub fn description(&self) -> Option<Arc<Description>> {
        self.0.state.lock().description.clone()
    }

    /// Gives back its room in the budget. Call this once it has been read.
    pub fn release(&self) {
        self.0.state.lock().admission.clear();
    }

    /// Makes one request in `bucket`'s own region.
    pub(crate) async fn request<T, Reply>(
        &self,
        bucket: &str,
        send: impl Fn(Arc<Route>) -> Reply,
    ) -> Result<T, Failure>
    where
        Reply: Future<Output = Result<T, Failure>>,
    {
        self.0.s3.0.clients.request(bucket, self.0.region.as_deref(), send).await
    }

    pub(crate) fn answered(&self) {
        self.0.state.lock().answers += 1;
        self.0.s3.0.standing.answered();
    }

    /// Waits before a failed request is repeated, or gives up if that is of no use.
    pub(crate) async fn back_off(&self, failure: &Failure, retry: &mut Retry) -> Result<(), Rejection> {
        let standing = &self.0.s3.0.standing;
        if let Some(rejection) = verdict(failure) {
            self.answered();
            let mut state = self.0.state.lock();
            // Our deletions leave versions in place, so they explain no missing version.
            state.key_missing = rejection.cause == Cause::ObjectMissing
                && failure.code != "NoSuchBucket"
                && state.id.version.is_none();
            return Err(rejection);
        }
        let neighbours = standing.answers().saturating_sub(self.0.state.lock().answers);
        let delay = retry.after(failure, &self.object(), neighbours, standing)?;
        // An object that is stuck makes room for its neighbours. One that has begun holds buffers.
        let (parked, size) = {
            let mut state = self.0.state.lock();
            (
                retry.is_lasting() && !state.opened && !self.0.s3.0.listed && state.admission.pop().is_some(),
                state.size,
            )
        };
        tokio::time::sleep(delay).await;
        if parked {
            self.charge_for(size).await;
        }
        Ok(())
    }

    /// Waits until the object holds the room that its size calls for, which its notification may
    /// not have told.
    pub(crate) async fn charge_for(&self, size: Option<u64>) {
        let more = charge(size).saturating_sub(self.0.account.required());
        if more > 0 {
            let reservation = self.0.account.reserve(more).await;
            self.0.state.lock().admission.push(reservation);
        }
    }
}

fn charge(size: Option<u64>) -> usize {
    size.unwrap_or(ASSUMED_SIZE).min(PART) as usize + OVERHEAD
}

/// The answers that settle an object's fate.
fn verdict(failure: &Failure) -> Option<Rejection> {
    let (cause, what) = match (failure.status?, failure.code.as_str()) {
        // 405 is the answer for a version that is a delete marker.
        (404 | 405, _) => (Cause::ObjectMissing, "the object does not exist"),
        (412, _) => (Cause::ObjectChanged, "the object was overwritten after its notification"),
        (_, "InvalidObjectState") => (Cause::ObjectArchived, "the object is archived; restore it first"),
        _ => return None,
    };
    Some(Rejection::new(cause, format!("{what} ({failure})")))
}
