//! One run of a graph: the islands that belong to it now, and what they have been told.

use std::sync::{Arc, OnceLock};

use actix::Addr;
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::Notify;

use super::island::{Command, Island, Launch};
use super::pool::{Pool, Seat};
use super::roster::{Contact, Roster};
use crate::interpreter::{Host, OnDrain, PlannedStage};
use crate::{Observer, StreamError};

#[derive(Default)]
pub(super) struct Run {
    state: Mutex<State>,
    aborted: OnceLock<StreamError>,
    ended: Notify,
    observer: Option<Observer>,
}

#[derive(Default)]
struct State {
    islands: Roster,
    // Kept for islands that join later.
    draining: bool,
}

impl Run {
    pub(super) fn new(observer: Option<Observer>) -> Arc<Self> {
        let run = Arc::new(Self { observer, ..Self::default() });
        run.observer.iter().for_each(|observer| observer.follow(&run));
        run
    }

    /// Starts `islands`: the first on `seat`, and the others wherever `pool` has least to do.
    pub(super) fn start(
        self: &Arc<Self>,
        islands: Vec<Vec<PlannedStage>>,
        pool: &Arc<Pool>,
        seat: Seat,
        on_drain: OnDrain,
    ) {
        let mut first = Some(seat);
        let mut join = |_| self.join(first.take().unwrap_or_else(|| pool.least_busy()), on_drain);
        // All join before any starts, so that the run cannot seem to be over in between.
        let members: SmallVec<[_; 2]> = (0..islands.len()).map(&mut join).collect();
        for (stages, member) in islands.into_iter().zip(members) {
            pool.launch(Launch { stages, member });
        }
    }

    fn join(self: &Arc<Self>, seat: Seat, on_drain: OnDrain) -> Member {
        let mut contact = Contact::new(on_drain);
        let mut state = self.state.lock();
        if let Some(error) = self.aborted.get() {
            contact.tell(Command::Abort(error.clone()));
        } else if state.draining && on_drain == OnDrain::Drain {
            contact.tell(Command::Drain);
        }
        Member { run: self.clone(), number: state.islands.add(contact), seat, on_drain }
    }

    pub(super) fn drain(&self) {
        let mut state = self.state.lock();
        state.draining = true;
        let draining = state.islands.all().filter(|island| island.on_drain == OnDrain::Drain);
        draining.for_each(|island| island.tell(Command::Drain));
    }

    pub(super) fn abort(&self, error: StreamError) {
        let error = self.aborted.get_or_init(|| error);
        self.tell_all(|| Command::Abort(error.clone()));
    }

    pub(super) fn tell_all(&self, mut command: impl FnMut() -> Command) {
        self.state.lock().islands.all().for_each(|island| island.tell(command()));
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

impl Member {
    pub(super) fn observer(&self) -> Option<&Observer> {
        self.run.observer.as_ref()
    }

    /// What the island has been told to do so far, while it has no mailbox.
    pub(super) fn take_commands(&self) -> Vec<Command> {
        self.run.state.lock().islands.get(self.number).take_orders()
    }

    /// Has every command go to `address`, those that are waiting included.
    pub(super) fn move_in(&self, address: Addr<Island>) {
        self.run.state.lock().islands.get(self.number).set_address(address);
    }
}

impl Host for Member {
    // On the same thread, because an inner graph and its stage hand over one element at a time.
    fn start(&self, islands: Vec<Vec<PlannedStage>>, on_drain: OnDrain) {
        let on_drain = if self.on_drain == OnDrain::Finish { OnDrain::Finish } else { on_drain };
        self.run.start(islands, &self.seat.pool, self.seat.neighbour(), on_drain);
    }

    fn aborted(&self) -> Option<StreamError> {
        self.run.aborted.get().cloned()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        // Without another island, a `Control` or an observer, there is nobody to tell.
        if Arc::strong_count(&self.run) == 1 && self.run.observer.is_none() {
            return;
        }
        let mut state = self.run.state.lock();
        state.islands.remove(self.number);
        if state.islands.is_empty() {
            self.run.ended.notify_waiters();
        }
    }
}
