//! Reading objects from S3: their notifications, a pinned and resumable download, and what happens
//! to an object afterwards.
//!
//! [`parse_notification`] or [`S3::list`] names the objects. [`S3::admit`] waits for room in the budget and gives a
//! [`Download`], whose [`source`](Download::source) emits the bytes of exactly one version.
//! [`S3::scan`] lists for a source that polls, [`BucketProbe`] tries permissions, and [`S3Store`] is for writing.
//! What the bytes mean is no concern of this crate.

mod after;
mod announce;
mod clients;
mod download;
mod list;
mod notification;
mod place;
mod probe;
mod range;
mod retry;
mod scan;
mod source;
mod store;
mod vendor;

use std::sync::Arc;
use std::time::Duration;

pub use after::{After, MoveTarget};
use clients::Clients;
pub use download::{Description, Download, Written};
pub use list::ListError;
pub use notification::{Notification, Notified, parse_notification, parse_notification_with};
pub use place::{InvalidLocation, Location, Prefix};
pub use probe::BucketProbe;
use retry::Standing;
pub use scan::{History, KeyRange, Scan, Version};
use sluicebox_aws::Aws;
use sluicebox_record::{Budget, Health, Pool};
pub use store::{Encryption, S3Store, WriteOptions};
pub use vendor::{InvalidPath, MessagePath, VendorShape};

/// How objects are read.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// What happens to an object once it is delivered.
    pub after: After,
    /// How long an object may be refused, while others are served, before it is given up.
    pub access_denied_after: Duration,
    /// Whether objects come from one listing, for a job that someone waits for. Each is named once, so a
    /// missing one is never a duplicate. A few refusals are enough to give one up, and until then it
    /// keeps its place in the budget, because later objects may be waiting for it.
    pub listed: bool,
    /// Whether each download keeps its object's [`Description`].
    pub describe: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            after: After::Keep,
            access_denied_after: Duration::from_secs(15 * 60),
            listed: false,
            describe: false,
        }
    }
}

/// Access to every bucket that one identity can read. Clones share clients and state.
#[derive(Clone)]
pub struct S3(Arc<Shared>);

struct Shared {
    clients: Clients,
    standing: Standing,
    downloads: Pool,
    after: After,
    listed: bool,
    describe: bool,
}

impl S3 {
    /// Reads with `aws`'s credentials, within `budget`, and reports outages to `health`.
    pub fn new(aws: &Aws, options: ReadOptions, budget: &Budget, health: &Health) -> Self {
        Self(Arc::new(Shared {
            clients: Clients::new(aws),
            standing: Standing::new(health, (!options.listed).then_some(options.access_denied_after)),
            downloads: budget.downloads.clone(),
            after: options.after,
            listed: options.listed,
            describe: options.describe,
        }))
    }
}
