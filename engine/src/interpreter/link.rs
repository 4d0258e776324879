//! The protocol state of an edge's two ports.
//!
//! Each port has its own view. A signal changes the sender's view at once, and the receiver's when
//! the interpreter delivers its event.

use std::cell::Cell;

use super::events::{Event, EventQueue, Kind};
use super::relay::RelayRun;
use crate::{CancelCause, EdgeState, StreamError};

/// One end of an edge: a stage of the island and the number of its port.
#[derive(Clone, Copy, Default)]
pub(super) struct Endpoint {
    pub(super) stage: u32,
    pub(super) port: u32,
}

/// Its errors are boxed to keep it to 64 bytes, so that finding one takes a shift.
pub(crate) struct Link {
    id: u32,
    pub(super) upstream: Cell<Endpoint>,
    pub(super) downstream: Cell<Endpoint>,
    /// The run of relays that this edge enters.
    pub(super) relays_ahead: Cell<Option<RelayRun>>,
    /// The edge that enters the run of relays that this one leaves.
    pub(super) relays_entry: Cell<Option<u32>>,

    pulled: Cell<bool>,
    pub(super) has_element: Cell<bool>,
    inlet_closed: Cell<bool>,
    cancel_cause: Cell<Option<Box<StreamError>>>,

    has_demand: Cell<bool>,
    pub(super) has_backlog: Cell<bool>,
    completing: Cell<bool>,
    outlet_closed: Cell<bool>,
    failure: Cell<Option<Box<StreamError>>>,
}

impl Link {
    pub(super) fn new(id: u32) -> Self {
        Self {
            id,
            upstream: Cell::default(),
            downstream: Cell::default(),
            relays_ahead: Cell::default(),
            relays_entry: Cell::default(),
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

    #[inline]
    pub(crate) fn try_pull(&self, events: &EventQueue) -> bool {
        let idle = self.can_pull();
        if idle {
            events.push(Event::new(Kind::Pull, self.id));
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
    pub(super) fn send_push(&self, events: &EventQueue) {
        events.push(Event::new(Kind::Push, self.id));
        self.spend_demand();
    }

    #[inline]
    pub(super) fn spend_demand(&self) {
        self.has_demand.set(false);
    }

    pub(crate) fn cancel(&self, events: &EventQueue, cause: CancelCause) {
        self.has_element.set(false);
        if !self.inlet_closed.replace(true) {
            self.cancel_cause.set(cause.into_failure().map(Box::new));
            events.push(Event::new(Kind::Cancel, self.id));
        }
    }

    pub(crate) fn complete(&self, events: &EventQueue) {
        if self.has_backlog.get() {
            self.completing.set(true);
        } else {
            self.close_outlet(events, None);
        }
    }

    pub(crate) fn close_outlet(&self, events: &EventQueue, failure: Option<StreamError>) {
        if !self.outlet_closed.replace(true) {
            self.has_demand.set(false);
            self.failure.set(failure.map(Box::new));
            events.push(Event::new(Kind::End, self.id));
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
    pub(super) fn deliver_pull(&self, events: &EventQueue, advance_backlog: impl FnOnce() -> bool) -> bool {
        if self.outlet_closed.get() || self.inlet_closed.get() {
            return false;
        }
        if self.has_backlog.get() {
            self.push_from_backlog(events, advance_backlog());
            return false;
        }
        self.has_demand.set(true);
        true
    }

    #[cold]
    fn push_from_backlog(&self, events: &EventQueue, more_remain: bool) {
        self.has_backlog.set(more_remain);
        self.send_push(events);
        if self.completing.get() {
            self.complete(events);
        }
    }

    /// Returns how upstream ended, unless the inlet had cancelled.
    pub(super) fn deliver_end(&self) -> Option<Result<(), StreamError>> {
        (!self.inlet_closed.replace(true)).then(|| self.failure.take().map_or(Ok(()), |error| Err(*error)))
    }

    /// Returns why downstream cancelled, unless the outlet had ended.
    pub(super) fn deliver_cancel(&self) -> Option<CancelCause> {
        self.has_demand.set(false);
        (!self.outlet_closed.replace(true))
            .then(|| CancelCause::of(self.cancel_cause.take().map(|error| *error)))
    }

    #[inline]
    pub(crate) fn has_element(&self) -> bool {
        self.has_element.get()
    }

    #[inline]
    pub(crate) fn has_demand(&self) -> bool {
        self.has_demand.get()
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
