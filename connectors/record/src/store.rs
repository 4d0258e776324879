//! What keeping files takes from a bucket or a folder.

use std::fmt;
use std::pin::Pin;

use bytes::Bytes;

/// One try at a request. After [`StoreError::Outage`], or if it is dropped, it may still take effect.
pub type Attempt<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Why a request to a [`Store`] failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The store or the way to it is failing for now.
    #[error("{0}")]
    Outage(String),
    /// The store will not do this until someone changes a permission or a setting.
    #[error("{0}")]
    Refused(String),
    /// The bucket does not exist.
    #[error("the bucket does not exist")]
    NoBucket,
    /// The store does not implement the request.
    #[error("{0}")]
    Unsupported(String),
    /// The store takes no object of this name.
    #[error("{0}")]
    BadName(String),
    /// The request's [`Precondition`] does not hold.
    #[error("the object was changed by someone else")]
    Precondition,
    /// The upload was completed or aborted.
    #[error("the upload no longer exists")]
    NoUpload,
}

/// What must be so for a write to happen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precondition<'a> {
    /// Nothing.
    None,
    /// No object has the key.
    Absent,
    /// The object has this version.
    Version(&'a str),
}

/// Tells whether an object holds certain bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// The object's size.
    pub size: u64,
    /// The CRC-32 of its bytes, if its writer stated that.
    pub checksum: Option<u32>,
}

/// What is stored with an object.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// The media type.
    pub content_type: &'static str,
    /// The CRC-32 of all its bytes, for its [`Fingerprint`].
    pub checksum: Option<u32>,
    /// Whether it holds records, which go to the configured storage class. Other objects are read back.
    pub is_data: bool,
}

impl Description {
    /// A small JSON object for Sluicebox's own use.
    pub const STATE: Self = Self { content_type: "application/json", checksum: None, is_data: false };
}

/// An object that readers cannot see until it is completed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload {
    /// The key that it will have.
    pub key: String,
    /// The store's name for it.
    pub id: String,
}

/// A prefix of a bucket, or a folder. Keys are relative to it. Each write is atomic and, once
/// confirmed, durable and seen by every later read. Nothing is retried.
pub trait Store: fmt::Debug + Send + Sync {
    /// Names `key` for a person.
    fn url(&self, key: &str) -> String;

    /// The most bytes that a key may have.
    fn longest_key(&self) -> usize;

    /// A small object's bytes and version, if it exists.
    fn get<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<(Bytes, String)>>;

    /// An object's fingerprint, if it exists.
    fn head<'a>(&'a self, key: &'a str) -> Attempt<'a, Option<Fingerprint>>;

    /// Stores an object, and gives its version.
    fn put<'a>(
        &'a self,
        key: &'a str,
        body: &'a [Bytes],
        description: Description,
        precondition: Precondition<'a>,
    ) -> Attempt<'a, String>;

    /// Deletes an object, if it exists.
    fn delete<'a>(&'a self, key: &'a str) -> Attempt<'a, ()>;

    /// The keys under `folder`, which ends in `/`, in order.
    fn list<'a>(&'a self, folder: &'a str) -> Attempt<'a, Vec<String>>;

    /// Starts an upload on behalf of `owner`, which is a valid file name.
    fn create_upload<'a>(
        &'a self,
        key: &'a str,
        owner: &'a str,
        description: Description,
    ) -> Attempt<'a, Upload>;

    /// Stores the part with this `number`, from 1, which begins at byte `start`. Gives a receipt.
    fn upload_part<'a>(
        &'a self,
        upload: &'a Upload,
        number: u32,
        start: u64,
        body: &'a [Bytes],
    ) -> Attempt<'a, String>;

    /// Turns an upload into its object. With `create_only`, no object may have the key.
    fn complete<'a>(
        &'a self,
        upload: &'a Upload,
        receipts: &'a [String],
        create_only: bool,
    ) -> Attempt<'a, ()>;

    /// Discards an upload, if it exists.
    fn abort<'a>(&'a self, upload: &'a Upload) -> Attempt<'a, ()>;

    /// The unfinished uploads of `owner`, if the store has no means of its own to expire them.
    fn leftovers<'a>(&'a self, _owner: &'a str) -> Attempt<'a, Vec<Upload>> {
        Box::pin(async { Ok(Vec::new()) })
    }
}
