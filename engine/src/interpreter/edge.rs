//! A one-element edge: its [`Link`], and the typed slot between its ports.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::Link;
use super::direct::Callee;
use super::relay::Step;

/// A port's handle on its edge.
pub(crate) struct Edge<T> {
    pub(crate) link: Rc<Link>,
    pub(super) slot: Rc<Slot<T>>,
}

pub(super) struct Slot<T> {
    element: Cell<Option<T>>,
    /// The downstream stage, if it takes elements by a direct call, until the outlet picks it up.
    pub(super) callee: Cell<Option<Callee<T>>>,
    /// The work of the downstream relay, until the upstream one picks it up.
    pub(super) step: Cell<Option<Box<dyn Step<T>>>>,
    /// Elements that were emitted before there was demand.
    backlog: RefCell<VecDeque<T>>,
}

/// A slot whose element type is forgotten.
pub(super) trait AnySlot: Any {
    /// Moves the oldest of the backlog into the slot, and says whether more remain.
    fn advance(&self) -> bool;
    /// Drops what nobody will take. An element may be a substream that another stage waits on.
    fn clear(&self);
}

impl<T: 'static> AnySlot for Slot<T> {
    fn advance(&self) -> bool {
        let mut backlog = self.backlog.borrow_mut();
        self.element.set(backlog.pop_front());
        !backlog.is_empty()
    }

    fn clear(&self) {
        drop((self.element.take(), self.backlog.take()));
    }
}

impl<T> Slot<T> {
    pub(super) fn new() -> Self {
        let (element, callee, step, backlog) = Default::default();
        Self { element, callee, step, backlog }
    }
}

impl<T> Edge<T> {
    #[inline]
    pub(crate) fn put(&self, element: T) {
        self.link.send_push();
        self.slot.element.set(Some(element));
    }

    #[cold]
    pub(crate) fn put_later(&self, element: T) {
        self.slot.backlog.borrow_mut().push_back(element);
        self.link.has_backlog.set(true);
    }

    /// Leaves an element that has been delivered to be grabbed later.
    #[inline]
    pub(crate) fn put_back(&self, element: T) {
        self.slot.element.set(Some(element));
        self.link.has_element.set(true);
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<T> {
        if self.link.has_element.replace(false) { self.slot.element.take() } else { None }
    }

    pub(crate) fn discard(&self) {
        self.slot.element.take();
    }
}
