//! The claim on a received message.

use std::sync::Arc;

use parking_lot::Mutex;
use sluicebox_engine::AsyncCallback;

/// What is known of a message in flight, shared by its leases and the source.
#[derive(Debug)]
pub(crate) struct Receipt {
    pub(crate) id: String,
    pub(crate) state: Mutex<State>,
}

#[derive(Debug)]
pub(crate) struct State {
    /// The newest handle: only that one is sure to work.
    pub(crate) handle: String,
    pub(crate) work: Work,
    /// The worst outcome among the leases that have ended.
    pub(crate) outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    Waiting,
    Started,
    /// Handed back by a drain before it was started.
    Withdrawn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Done,
    /// Left to reappear when its visibility runs out.
    Left,
    /// To be made visible at once.
    Released,
}

/// Tells the source when the last lease is gone.
#[derive(Debug)]
pub(crate) struct Holder {
    pub(crate) receipt: Arc<Receipt>,
    ended: AsyncCallback<Arc<Receipt>>,
}

impl Holder {
    pub(crate) fn handle(&self) -> String {
        self.receipt.state.lock().handle.clone()
    }

    pub(crate) fn record(&self, outcome: Outcome) {
        let mut state = self.receipt.state.lock();
        state.outcome = state.outcome.max(outcome);
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        self.ended.invoke(self.receipt.clone());
    }
}

/// Keeps a message invisible. Clone it for each piece of work that the message names: the message
/// is deleted only if every clone reaches the ack sink, and handed back if any is dropped.
#[derive(Clone, Debug)]
pub struct Lease(Option<Arc<Holder>>);

impl Lease {
    pub(crate) fn new(receipt: Arc<Receipt>, ended: AsyncCallback<Arc<Receipt>>) -> Self {
        Self(Some(Arc::new(Holder { receipt, ended })))
    }

    /// Marks the message as being worked on, so that a drain lets it finish. Returns false if a
    /// drain has handed it back already; then the work must not begin.
    #[must_use]
    pub fn start(&self) -> bool {
        self.0.as_ref().is_some_and(|holder| {
            let mut state = holder.receipt.state.lock();
            if state.work == Work::Waiting {
                state.work = Work::Started;
            }
            state.work == Work::Started
        })
    }

    /// Leaves the message to the queue's redrive policy: it is neither deleted nor hurried back.
    pub fn leave(mut self) {
        if let Some(holder) = self.0.take() {
            holder.record(Outcome::Left);
        }
    }

    /// Ends this lease well. The last to do so gets the message, if it is to be deleted.
    pub(crate) fn finish(mut self) -> Option<Holder> {
        Arc::into_inner(self.0.take()?).filter(|holder| holder.receipt.state.lock().outcome == Outcome::Done)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(holder) = &self.0 {
            holder.record(Outcome::Released);
        }
    }
}
