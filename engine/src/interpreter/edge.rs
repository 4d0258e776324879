//! A one-element edge: the protocol state of its two ports, and the typed slot between them.
//!
//! Each port has its own view. A signal changes the sender's view at once, and the receiver's when
//! the interpreter delivers its event.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::events::{Event, EventQueue};
use super::relay::RelayRun;
use crate::{CancelCause, EdgeState, StreamError};

/// An edge whose element type is forgotten.
pub(crate) type AnyEdge = Rc<Edge<dyn Backlog>>;

pub(crate) struct Edge<S: ?Sized> {
    pub(crate) link: Link,
    slot: S,
}

pub(crate) struct Slot<T> {
    element: Cell<Option<T>>,
    emitted: RefCell<VecDeque<T>>,
}

/// Elements that were emitted before there was demand.
pub(crate) trait Backlog {
    /// Moves the oldest into the slot, and says whether more remain.
    fn advance(&self) -> bool;
}

impl<T> Backlog for Slot<T> {
    fn advance(&self) -> bool {
        let mut emitted = self.emitted.borrow_mut();
        self.element.set(emitted.pop_front());
        !emitted.is_empty()
    }
}

impl<T> Edge<Slot<T>> {
    pub(super) fn new(id: u32, events: Rc<EventQueue>) -> Self {
        let slot = Slot { element: Cell::new(None), emitted: RefCell::default() };
        Self { link: Link { id, events, ..Link::default() }, slot }
    }

    #[inline]
    pub(crate) fn put(&self, element: T) {
        self.slot.element.set(Some(element));
        self.link.send_push();
    }

    /// Moves an element along a run of relays, whose inner edges need no protocol.
    #[inline]
    pub(super) fn put_silently(&self, element: T) {
        self.slot.element.set(Some(element));
        self.link.count_push();
    }

    #[inline]
    pub(super) fn take_silently(&self) -> Option<T> {
        self.slot.element.take()
    }

    #[cold]
    pub(crate) fn put_later(&self, element: T) {
        self.slot.emitted.borrow_mut().push_back(element);
        self.link.has_backlog.set(true);
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<T> {
        if self.link.has_element.replace(false) { self.slot.element.take() } else { None }
    }
}

impl Edge<dyn Backlog> {
    /// Returns whether the upstream stage is to be told of the demand.
    #[inline]
    pub(super) fn deliver_pull(&self) -> bool {
        let link = &self.link;
        if link.outlet_closed.get() || link.inlet_closed.get() {
            return false;
        }
        if !link.has_backlog.get() {
            link.has_demand.set(true);
            return true;
        }
        link.has_backlog.set(self.slot.advance());
        link.send_push();
        if link.completing.get() {
            link.complete();
        }
        false
    }
}

/// One end of an edge: a stage of the island and the number of its port.
#[derive(Clone, Copy, Default)]
pub(super) struct Endpoint {
    pub(super) stage: u32,
    pub(super) port: u32,
}

#[derive(Default)]
pub(crate) struct Link {
    id: u32,
    events: Rc<EventQueue>,
    pub(super) upstream: Cell<Endpoint>,
    pub(super) downstream: Cell<Endpoint>,
    /// The run of relays that this edge enters.
    pub(super) relays_ahead: Cell<Option<RelayRun>>,
    /// The edge that enters the run of relays that this one leaves.
    pub(super) relays_entry: Cell<Option<u32>>,
    pub(super) pushes: Cell<u64>,

    pulled: Cell<bool>,
    has_element: Cell<bool>,
    inlet_closed: Cell<bool>,
    cancel_cause: Cell<Option<StreamError>>,

    has_demand: Cell<bool>,
    has_backlog: Cell<bool>,
    completing: Cell<bool>,
    outlet_closed: Cell<bool>,
    failure: Cell<Option<StreamError>>,
}

impl Link {
    #[inline]
    pub(crate) fn try_pull(&self) -> bool {
        let pulled = self.mark_pulled();
        if pulled {
            self.events.push(Event::Pull(self.id));
        }
        pulled
    }

    #[inline]
    pub(super) fn mark_pulled(&self) -> bool {
        if self.inlet_closed.get() || self.pulled.replace(true) {
            return false;
        }
        self.has_element.set(false);
        true
    }

    #[inline]
    fn send_push(&self) {
        self.spend_demand();
        self.count_push();
        self.events.push(Event::Push(self.id));
    }

    #[inline]
    pub(super) fn spend_demand(&self) {
        self.has_demand.set(false);
    }

    #[inline]
    fn count_push(&self) {
        self.pushes.set(self.pushes.get() + 1);
    }

    pub(crate) fn cancel(&self, cause: CancelCause) {
        self.has_element.set(false);
        if !self.inlet_closed.replace(true) {
            self.cancel_cause.set(cause.into_failure());
            self.events.push(Event::Cancel(self.id));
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
            self.events.push(Event::End(self.id));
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
