//! The protocol state of an edge's two ports.
//!
//! Each port has its own view. A signal changes the sender's view at once, and the receiver's when
//! the interpreter delivers its event.

use std::cell::Cell;
use std::rc::Rc;

use super::events::{Event, EventQueue, Kind};
use crate::{CancelCause, EdgeState, StreamError};

/// Calls stay within a block of this many stages and enter none twice, which bounds the stack.
const BLOCK: u32 = 32;

/// One end of an edge: a stage of the island and the number of its port.
#[derive(Clone, Copy, Default)]
pub(super) struct Endpoint {
    pub(super) stage: u32,
    pub(super) port: u32,
}

pub(crate) struct Link {
    pub(super) id: u32,
    events: Rc<EventQueue>,
    pub(super) upstream: Cell<Endpoint>,
    pub(super) downstream: Cell<Endpoint>,
    /// The edge that this one's demand goes straight on to, past stages that would only pass it on.
    pub(super) relayed_to: Cell<Option<u32>>,
    /// An edge inside a run of relays records no demand: see the edge that leaves the run.
    pub(super) demand_shown_by: Cell<Option<u32>>,
    /// Whether upstream is a relay that has yet to start.
    pub(super) takes_step: Cell<bool>,
    /// Set in tests, to rule out direct calls.
    pub(super) queued_only: Cell<bool>,
    pushes: Cell<u64>,

    pulled: Cell<bool>,
    pub(super) has_element: Cell<bool>,
    inlet_closed: Cell<bool>,
    cancel_cause: Cell<Option<StreamError>>,

    has_demand: Cell<bool>,
    pub(super) has_backlog: Cell<bool>,
    completing: Cell<bool>,
    outlet_closed: Cell<bool>,
    failure: Cell<Option<StreamError>>,
}

impl Link {
    pub(super) fn new(id: u32, events: Rc<EventQueue>) -> Self {
        Self {
            id,
            events,
            upstream: Cell::default(),
            downstream: Cell::default(),
            relayed_to: Cell::default(),
            demand_shown_by: Cell::default(),
            takes_step: Cell::default(),
            queued_only: Cell::default(),
            pushes: Cell::default(),
            pulled: Cell::default(),
            has_element: Cell::default(),
            inlet_closed: Cell::default(),
            cancel_cause: Cell::default(),
            has_demand: Cell::default(),
            has_backlog: Cell::default(),
            completing: Cell::default(),
            outlet_closed: Cell::default(),
            failure: Cell::default(),
        }
    }

    /// Whether an element may cross by a call instead of an event.
    pub(super) fn allows_calls(&self) -> bool {
        self.upstream.get().stage / BLOCK == self.downstream.get().stage / BLOCK && !self.queued_only.get()
    }

    #[inline]
    pub(crate) fn try_pull(&self) -> bool {
        let idle = self.can_pull();
        if idle {
            self.events.push(Event::new(Kind::Pull, self.id));
            self.mark_pulled();
        }
        idle
    }

    #[inline]
    pub(super) fn can_pull(&self) -> bool {
        !self.inlet_closed.get() && !self.pulled.get()
    }

    #[inline]
    pub(super) fn mark_pulled(&self) {
        self.pulled.set(true);
        self.has_element.set(false);
    }

    #[inline]
    pub(super) fn send_push(&self) {
        self.events.push(Event::new(Kind::Push, self.id));
        self.has_demand.set(false);
        self.count_push();
    }

    #[inline]
    pub(super) fn count_push(&self) {
        self.pushes.set(self.pushes.get() + 1);
    }

    /// After a direct call that did not ask for another element.
    #[inline]
    pub(super) fn settle(&self) {
        self.has_demand.set(false);
        self.pulled.set(false);
    }

    /// Returns whether standing demand may be served now, and otherwise makes it an event again.
    #[inline]
    pub(super) fn keep_turn(&self) -> bool {
        let kept = self.events.spend_turn();
        if !kept {
            self.has_demand.set(false);
            self.events.push(Event::new(Kind::Pull, self.id));
        }
        kept
    }

    pub(crate) fn cancel(&self, cause: CancelCause) {
        self.has_element.set(false);
        if !self.inlet_closed.replace(true) {
            self.cancel_cause.set(cause.into_failure());
            self.events.push(Event::new(Kind::Cancel, self.id));
        }
    }

    pub(crate) fn complete(&self) {
        if self.has_backlog.get() {
            self.completing.set(true);
        } else {
            self.close_outlet(None);
        }
    }

    pub(crate) fn close_outlet(&self, failure: Option<StreamError>) {
        if !self.outlet_closed.replace(true) {
            self.has_demand.set(false);
            self.failure.set(failure);
            self.events.push(Event::new(Kind::End, self.id));
        }
    }

    /// Returns whether the downstream stage is to be told of the element.
    #[inline]
    pub(super) fn deliver_push(&self) -> bool {
        let listening = !self.inlet_closed.get();
        self.pulled.set(false);
        self.has_element.set(listening);
        listening
    }

    /// Returns whether the upstream stage is to be told of the demand.
    #[inline]
    pub(super) fn deliver_pull(&self, advance_backlog: impl FnOnce() -> bool) -> bool {
        if self.outlet_closed.get() || self.inlet_closed.get() {
            return false;
        }
        if self.has_backlog.get() {
            self.push_from_backlog(advance_backlog());
            return false;
        }
        self.has_demand.set(true);
        true
    }

    #[cold]
    fn push_from_backlog(&self, more_remain: bool) {
        self.has_backlog.set(more_remain);
        self.send_push();
        if self.completing.get() {
            self.complete();
        }
    }

    /// Returns how upstream ended, unless the inlet had cancelled.
    pub(super) fn deliver_end(&self) -> Option<Result<(), StreamError>> {
        (!self.inlet_closed.replace(true)).then(|| self.failure.take().map_or(Ok(()), Err))
    }

    /// Returns why downstream cancelled, unless the outlet had ended.
    pub(super) fn deliver_cancel(&self) -> Option<CancelCause> {
        self.has_demand.set(false);
        (!self.outlet_closed.replace(true)).then(|| CancelCause::of(self.cancel_cause.take()))
    }

    #[inline]
    pub(crate) fn has_element(&self) -> bool {
        self.has_element.get()
    }

    #[inline]
    pub(crate) fn has_demand(&self) -> bool {
        self.has_demand.get()
    }

    pub(crate) fn has_backlog(&self) -> bool {
        self.has_backlog.get()
    }

    pub(super) fn pushes(&self) -> u64 {
        self.pushes.get()
    }

    pub(super) fn state(&self) -> EdgeState {
        EdgeState::of(self.inlet_closed.get() || self.outlet_closed.get(), self.pulled.get())
    }

    #[inline]
    pub(crate) fn is_inlet_closed(&self) -> bool {
        self.inlet_closed.get()
    }

    #[inline]
    pub(crate) fn is_outlet_closed(&self) -> bool {
        self.outlet_closed.get()
    }
}
