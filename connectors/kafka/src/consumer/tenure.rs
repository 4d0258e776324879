//! The time for which a partition is ours, as the group's member and the partition's holder share it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use sluicebox_record::TopicPartition;
use tokio::sync::watch;

use super::lag::Reach;

/// How a partition stops being ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revocation {
    /// The group waits, for a moment, until the [`Assignment`](crate::Assignment) has been dropped.
    Clean,
    /// Another member may have it already.
    Lost,
}

pub(super) struct Tenure {
    pub(super) partition: TopicPartition,
    pub(super) revocation: watch::Sender<Option<Revocation>>,
    /// The offset that the group should have.
    pub(super) offset: Mutex<Option<u64>>,
    pub(super) reach: Reach,
    released: AtomicBool,
}

/// The holder's side. Dropping it hands the partition back.
pub(super) struct Hold(pub(super) Arc<Tenure>);

impl Tenure {
    pub(super) fn begin(partition: TopicPartition) -> Hold {
        let (revocation, offset, reach, released) = Default::default();
        Hold(Arc::new(Self { partition, revocation, offset, reach, released }))
    }

    pub(super) fn revoke(&self, how: Revocation) {
        self.revocation.send_if_modified(|state| {
            let is_worse = *state < Some(how);
            *state = (*state).max(Some(how));
            is_worse
        });
    }

    pub(super) fn is_revoked(&self) -> bool {
        self.revocation.borrow().is_some()
    }

    /// Waits until it has come to `at_least` that.
    pub(super) async fn revoked(&self, at_least: Revocation) -> Revocation {
        let mut states = self.revocation.subscribe();
        let state = states.wait_for(|state| *state >= Some(at_least)).await;
        state.ok().and_then(|state| *state).unwrap_or(Revocation::Lost)
    }

    pub(super) fn release(&self) {
        self.released.store(true, Ordering::Release);
    }

    pub(super) fn is_released(&self) -> bool {
        self.released.load(Ordering::Acquire)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.release();
    }
}
