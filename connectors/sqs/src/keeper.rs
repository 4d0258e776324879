//! The book of messages in flight: which need a heartbeat, and which are to be handed back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::lease::{Outcome, Receipt, State, Work};

/// SQS refuses to hide a message for more than 12 hours from its receipt.
const LONGEST_LEASE: Duration = Duration::from_secs(12 * 3600 - 60);

#[derive(Default)]
pub(crate) struct Keeper {
    in_flight: HashMap<String, Entry>,
    /// The handles of messages to make visible again.
    released: Vec<String>,
}

struct Entry {
    receipt: Arc<Receipt>,
    sent: SystemTime,
    received: Instant,
    renewed: Instant,
}

/// A new visibility timeout for one message.
pub(crate) struct Renewal {
    pub(crate) id: String,
    pub(crate) handle: String,
    pub(crate) visibility: Duration,
}

impl Keeper {
    /// Enters a message. Returns nothing if it is in flight already; then only its handle is new.
    pub(crate) fn receive(&mut self, id: String, handle: String, sent: SystemTime) -> Option<Arc<Receipt>> {
        let now = Instant::now();
        if let Some(entry) = self.in_flight.get_mut(&id) {
            entry.receipt.state.lock().handle = handle;
            (entry.received, entry.renewed) = (now, now);
            return None;
        }
        let state = Mutex::new(State { handle, work: Work::Waiting, outcome: Outcome::Done });
        let receipt = Arc::new(Receipt { id: id.clone(), state });
        self.in_flight.insert(id, Entry { receipt: receipt.clone(), sent, received: now, renewed: now });
        Some(receipt)
    }

    /// The last lease on `receipt` is gone.
    pub(crate) fn end(&mut self, receipt: &Receipt) {
        let state = receipt.state.lock();
        if state.work != Work::Withdrawn {
            self.in_flight.remove(&receipt.id);
            if state.outcome == Outcome::Released {
                self.released.push(state.handle.clone());
            }
        }
    }

    /// Hands back every message on which no work has started.
    pub(crate) fn withdraw_waiting(&mut self) {
        self.in_flight.retain(|_, entry| {
            let mut state = entry.receipt.state.lock();
            if state.work == Work::Waiting {
                state.work = Work::Withdrawn;
                self.released.push(state.handle.clone());
            }
            state.work == Work::Started
        });
    }

    /// The messages that have used a third of their `visibility`, so that one renewal may fail.
    pub(crate) fn take_due(&mut self, visibility: Duration) -> Vec<Renewal> {
        let now = Instant::now();
        let due = self.in_flight.iter_mut().filter(|(_, entry)| now - entry.renewed >= visibility / 3);
        due.filter_map(|(id, entry)| {
            let left = LONGEST_LEASE.checked_sub(now - entry.received)?;
            entry.renewed = now;
            let handle = entry.receipt.state.lock().handle.clone();
            Some(Renewal { id: id.clone(), handle, visibility: visibility.min(left) })
        })
        .collect()
    }

    /// Makes a message whose renewal failed due again after `delay`.
    pub(crate) fn retry(&mut self, id: &str, visibility: Duration, delay: Duration) {
        if let Some(entry) = self.in_flight.get_mut(id) {
            let sooner = (visibility / 3).saturating_sub(delay);
            entry.renewed = Instant::now().checked_sub(sooner).unwrap_or(entry.received);
        }
    }

    /// When the oldest message in flight was sent.
    pub(crate) fn oldest(&self) -> Option<SystemTime> {
        self.in_flight.values().map(|entry| entry.sent).min()
    }

    pub(crate) fn take_released(&mut self) -> Vec<String> {
        std::mem::take(&mut self.released)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.in_flight.is_empty() && self.released.is_empty()
    }
}
