//! Reads the shards of a Kinesis stream.
//!
//! A [`Stream`] lists its [`Shard`]s, and gives each as a source of [`Page`]s from a [`Position`] on.
//! Which worker reads a shard, and when, is for the caller to decide: a key's records stay in order only
//! if a shard's parents are read to their end first.

mod calls;
mod kpl;
mod page;
mod reader;
mod retry;
mod room;
mod stream;

pub use calls::{Client, Description, Shard};
pub use page::{Page, Position, Record, Start};
pub use retry::{is_missing, is_throttling};
use sluicebox_aws::Failure;
pub use stream::Stream;

/// Why a stream cannot be read.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KinesisError {
    /// It did not exist when it was opened.
    #[error("there is no stream `{0}`; create it, or correct its name or the region")]
    Missing(String),
    /// Another stream has taken its name.
    #[error("stream `{0}` was deleted and created again, so the positions in it mean nothing")]
    Recreated(String),
    /// A request that a person waits for was refused.
    #[error("stream `{0}`: {1}")]
    Refused(String, Failure),
}
