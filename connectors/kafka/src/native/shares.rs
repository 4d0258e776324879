//! Keeping a batch alive until each of its records has been reported on.
//!
//! Every record of a batch carries a pointer to its ticket in one [`InFlight`], which owns the bytes.
//! librdkafka reports each record that it accepted exactly once, and reads its value only before
//! that, so the last report may free them. It copies keys and headers.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use parking_lot::Mutex;
use rdkafka::IntoOpaque;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{DeliveryResult, ProducerContext};
use sluicebox_record::RecordBatch;

use super::Report;
use crate::watch::Symptoms;

/// Points to its batch. Its own address tells which record it stands for.
pub(super) type Ticket = AtomicPtr<InFlight>;

pub(super) struct InFlight {
    pub(super) batch: RecordBatch,
    /// One for each record, and a last one that keeps the batch alive while it is being queued.
    pub(super) tickets: Vec<Ticket>,
    /// Whether any record has a key or a target.
    pub(super) is_spread: bool,
    shares: AtomicUsize,
    failed: Mutex<Vec<(usize, RDKafkaErrorCode)>>,
    done: Done,
}

type Done = Box<dyn FnOnce(Report) + Send>;

impl InFlight {
    fn report(self) {
        let mut failed = self.failed.into_inner();
        failed.sort_unstable_by_key(|&(index, _)| index);
        (self.done)((self.batch, failed));
    }
}

/// Like an `Arc` whose count was set once for the whole batch. It stands for a run of tickets.
pub(crate) struct Share {
    first: NonNull<Ticket>,
    count: usize,
}

// SAFETY: `InFlight` is `Send`, and `Sync` but for `done`, which only the last share touches. A share
// is only a counted reference to it.
unsafe impl Send for Share {}
// SAFETY: as above.
unsafe impl Sync for Share {}

impl Share {
    /// The sender's share. Each record's is owed until it has been reported or refused.
    pub(super) fn first(batch: RecordBatch, done: Done) -> Self {
        let count = batch.len();
        let (tickets, shares) =
            ((0..=count).map(|_| Ticket::default()).collect(), AtomicUsize::new(count + 1));
        let is_spread = batch.labels().is_some_and(|labels| {
            labels.iter().any(|label| label.key().is_some() || label.target_partition().is_some())
        });
        let failed = Mutex::default();
        let owner = Box::into_raw(Box::new(InFlight { batch, tickets, is_spread, shares, failed, done }));
        // SAFETY: it was just allocated.
        let tickets = unsafe { &(*owner).tickets };
        tickets.iter().for_each(|ticket| ticket.store(owner, Ordering::Relaxed));
        Self { first: NonNull::from(&tickets[count]), count: 1 }
    }

    /// Takes over the share of `ticket` if that is the next of the run. Another batch's never is, as the
    /// sender's ticket lies between.
    ///
    /// # Safety
    /// As for [`from_ptr`](IntoOpaque::from_ptr), if it returns true.
    pub(super) unsafe fn extend(&mut self, ticket: *mut c_void) -> bool {
        let is_next = self.first.as_ptr().wrapping_add(self.count).cast() == ticket;
        self.count += usize::from(is_next);
        is_next
    }

    fn owner(&self) -> *mut InFlight {
        // SAFETY: tickets are freed only when no share is left.
        unsafe { self.first.as_ref() }.load(Ordering::Relaxed)
    }

    pub(super) fn get(&self) -> &InFlight {
        // SAFETY: as above.
        unsafe { &*self.owner() }
    }

    /// Ends the share of a single record.
    pub(super) fn fail(self, error: RDKafkaErrorCode) {
        let InFlight { tickets, failed, .. } = self.get();
        let index = (self.first.addr().get() - tickets.as_ptr().addr()) / size_of::<Ticket>();
        failed.lock().push((index, error));
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.get().shares.fetch_sub(self.count, Ordering::AcqRel) == self.count {
            // SAFETY: this was the last share of the box that `first` leaked.
            unsafe { Box::from_raw(self.owner()) }.report();
        }
    }
}

impl IntoOpaque for Share {
    fn into_ptr(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).first.as_ptr().cast()
    }

    unsafe fn from_ptr(pointer: *mut c_void) -> Self {
        // SAFETY: `send` is the only way to produce, and gives every record its ticket's address.
        Self { first: unsafe { NonNull::new_unchecked(pointer.cast()) }, count: 1 }
    }
}

/// For the reports that the client reads itself, when it commits or is dropped.
impl ProducerContext for Symptoms {
    type DeliveryOpaque = Share;

    fn delivery(&self, result: &DeliveryResult<'_>, share: Share) {
        if let Err((error, _)) = result {
            share.fail(error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown));
        }
    }
}
