//! A one-element edge as a stage holds it: its [`Link`], and the typed slot between its ports.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::{EventQueue, Link};
use crate::{CancelCause, StreamError};

/// A port's handle on its edge. An island's links lie side by side, untyped, for the interpreter.
pub(crate) struct Edge<T> {
    links: Rc<[Link]>,
    id: u32,
    events: Rc<EventQueue>,
    slot: Rc<Slot<T>>,
}

pub(super) struct Slot<T> {
    element: Cell<Option<T>>,
    pushes: Cell<u64>,
    /// Elements that were emitted before there was demand.
    backlog: RefCell<VecDeque<T>>,
}

/// A slot whose element type is forgotten.
pub(super) trait AnySlot: Any {
    /// Moves the oldest of the backlog into the slot, and says whether more remain.
    fn advance(&self) -> bool;
    fn pushes(&self) -> u64;
    /// Drops what nobody will take. An element may be a substream that another stage waits on.
    fn clear(&self);
}

impl<T> Slot<T> {
    pub(super) fn new() -> Self {
        Self { element: Cell::new(None), pushes: Cell::new(0), backlog: RefCell::default() }
    }

    #[inline]
    fn fill(&self, element: T) {
        self.element.set(Some(element));
        self.pushes.set(self.pushes.get() + 1);
    }
}

impl<T: 'static> AnySlot for Slot<T> {
    fn advance(&self) -> bool {
        let mut backlog = self.backlog.borrow_mut();
        backlog.pop_front().into_iter().for_each(|oldest| self.fill(oldest));
        !backlog.is_empty()
    }

    fn clear(&self) {
        drop((self.element.take(), self.backlog.take()));
    }

    fn pushes(&self) -> u64 {
        self.pushes.get()
    }
}

impl<T> Edge<T> {
    pub(super) fn new(links: Rc<[Link]>, id: u32, events: Rc<EventQueue>, slot: Rc<Slot<T>>) -> Self {
        Self { links, id, events, slot }
    }

    #[inline]
    pub(crate) fn link(&self) -> &Link {
        &self.links[self.id as usize]
    }

    #[inline]
    pub(crate) fn put(&self, element: T) {
        let slot = &*self.slot;
        self.link().send_push(&self.events);
        slot.fill(element);
    }

    #[inline]
    pub(crate) fn try_pull(&self) -> bool {
        self.link().try_pull(&self.events)
    }

    pub(crate) fn cancel(&self, cause: CancelCause) {
        self.link().cancel(&self.events, cause);
    }

    pub(crate) fn complete(&self) {
        self.link().complete(&self.events);
    }

    pub(crate) fn close_outlet(&self, failure: Option<StreamError>) {
        self.link().close_outlet(&self.events, failure);
    }

    #[cold]
    pub(crate) fn put_later(&self, element: T) {
        self.slot.backlog.borrow_mut().push_back(element);
        self.link().has_backlog.set(true);
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<T> {
        let slot = &*self.slot;
        if self.link().has_element.replace(false) { slot.element.take() } else { None }
    }

    /// Moves an element along a run of relays, whose inner edges need no protocol.
    #[inline]
    pub(super) fn put_silently(&self, element: T) {
        self.slot.fill(element);
    }

    #[inline]
    pub(crate) fn take_silently(&self) -> Option<T> {
        self.slot.element.take()
    }
}

/// The links at all the ports of one stage.
pub(crate) struct PortLinks {
    links: Rc<[Link]>,
    pub(crate) events: Rc<EventQueue>,
    /// The inlets' and then the outlets'.
    ids: Box<[u32]>,
    inlets: usize,
}

impl PortLinks {
    pub(super) fn new(links: Rc<[Link]>, events: Rc<EventQueue>, inlets: &[u32], outlets: &[u32]) -> Self {
        Self { links, events, ids: [inlets, outlets].concat().into(), inlets: inlets.len() }
    }

    #[inline]
    pub(crate) fn inlets(&self) -> impl ExactSizeIterator<Item = &Link> {
        self.ids[..self.inlets].iter().map(|&id| &self.links[id as usize])
    }

    pub(crate) fn outlets(&self) -> impl Iterator<Item = &Link> {
        self.ids[self.inlets..].iter().map(|&id| &self.links[id as usize])
    }
}
