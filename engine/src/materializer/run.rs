//! One run of a graph: the islands that belong to it now, and what they have been told.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use actix::Addr;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::island::{self, Command, Island, Mailbox};
use super::pool::Seat;
use crate::StreamError;
use crate::interpreter::{Host, OnDrain, PlannedStage};

#[derive(Default)]
pub(super) struct Run {
    state: Mutex<State>,
    aborted: OnceLock<StreamError>,
    ended: Notify,
}

#[derive(Default)]
struct State {
    islands: BTreeMap<u64, (Addr<Island>, OnDrain)>,
    joined: u64,
    // Kept for islands that join later.
    draining: bool,
}

impl Run {
    /// Starts `islands`: the first on `seat`, and the others wherever there is least to do.
    pub(super) fn start(self: &Arc<Self>, islands: Vec<Vec<PlannedStage>>, seat: Seat, on_drain: OnDrain) {
        let (pool, mut first) = (seat.pool.clone(), Some(seat));
        let mut join = |_| self.join(first.take().unwrap_or_else(|| pool.least_busy()), on_drain);
        // All join before any starts, so that the run cannot seem to be over in between.
        let members: Vec<_> = (0..islands.len()).map(&mut join).collect();
        for (stages, (member, mailbox)) in islands.into_iter().zip(members) {
            island::start(stages, member, mailbox);
        }
    }

    fn join(self: &Arc<Self>, seat: Seat, on_drain: OnDrain) -> (Member, Mailbox) {
        let (address, mailbox) = island::mailbox();
        let mut state = self.state.lock();
        if let Some(error) = self.aborted.get() {
            address.do_send(Command::Abort(error.clone()));
        } else if state.draining && on_drain == OnDrain::Drain {
            address.do_send(Command::Drain);
        }
        state.joined += 1;
        let number = state.joined;
        state.islands.insert(number, (address, on_drain));
        (Member { run: self.clone(), number, seat, on_drain }, mailbox)
    }

    pub(super) fn drain(&self) {
        let mut state = self.state.lock();
        state.draining = true;
        let draining = state.islands.values().filter(|(_, on_drain)| *on_drain == OnDrain::Drain);
        draining.for_each(|(island, _)| island.do_send(Command::Drain));
    }

    pub(super) fn abort(&self, error: StreamError) {
        let error = self.aborted.get_or_init(|| error);
        self.tell_all(|| Command::Abort(error.clone()));
    }

    pub(super) fn tell_all(&self, mut command: impl FnMut() -> Command) {
        self.state.lock().islands.values().for_each(|(island, _)| island.do_send(command()));
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.lock().islands.is_empty()
    }

    pub(super) async fn ended(&self) {
        let notified = self.ended.notified();
        if !self.has_ended() {
            notified.await;
        }
    }
}

/// An island's part in a run, which ends when this is dropped.
pub(super) struct Member {
    run: Arc<Run>,
    number: u64,
    pub(super) seat: Seat,
    on_drain: OnDrain,
}

impl Host for Member {
    // On the same thread, because an inner graph and its stage hand over one element at a time.
    fn start(&self, islands: Vec<Vec<PlannedStage>>, on_drain: OnDrain) {
        let on_drain = if self.on_drain == OnDrain::Finish { OnDrain::Finish } else { on_drain };
        self.run.start(islands, self.seat.neighbour(), on_drain);
    }

    fn aborted(&self) -> Option<StreamError> {
        self.run.aborted.get().cloned()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let mut state = self.run.state.lock();
        state.islands.remove(&self.number);
        if state.islands.is_empty() {
            self.run.ended.notify_waiters();
        }
    }
}
