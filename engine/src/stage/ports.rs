//! The two typed ends of an edge. Breaking their protocol panics, which fails the stage.

use std::cell::OnceCell;

use crate::interpreter::{Callee, Edge};
use crate::{CancelCause, StreamError};

/// Where a stage receives elements: pull, wait for `on_push`, grab.
pub struct Inlet<T>(pub(crate) Edge<T>);

// An element that was never grabbed must not outlive its stage.
impl<T> Drop for Inlet<T> {
    fn drop(&mut self) {
        self.0.discard();
    }
}

impl<T> Inlet<T> {
    /// Asks for one element.
    ///
    /// # Panics
    /// If the inlet is closed, or has been pulled already.
    #[inline]
    pub fn pull(&self) {
        assert!(self.0.link.try_pull(), "pulled an inlet that is closed or already pulled");
    }

    /// Asks for one element, unless the inlet is closed or has been pulled already.
    #[inline]
    pub fn try_pull(&self) {
        self.0.link.try_pull();
    }

    /// Takes the element that was pushed.
    ///
    /// # Panics
    /// If there is none.
    #[inline]
    pub fn grab(&self) -> T {
        self.0.take().expect("grabbed from an inlet that holds no element")
    }

    /// Takes the element that was pushed, if there is one.
    #[inline]
    pub fn try_grab(&self) -> Option<T> {
        self.0.take()
    }

    /// Stops listening, and discards an element in flight.
    pub fn cancel(&self, cause: CancelCause) {
        self.0.link.cancel(cause);
    }

    /// Whether an element is waiting to be grabbed.
    #[inline]
    pub fn is_available(&self) -> bool {
        self.0.link.has_element()
    }

    /// Whether upstream has ended or this inlet has cancelled.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.link.is_inlet_closed()
    }

    /// Whether the inlet is closed and holds no element.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.is_closed() && !self.is_available()
    }

    /// Asks for one element, unless one is here or on its way, or the inlet is closed.
    #[inline]
    pub fn pull_if_idle(&self) {
        if !self.is_available() {
            self.try_pull();
        }
    }
}

/// Where a stage sends elements: wait for `on_pull`, push.
pub struct Outlet<T>(pub(crate) Edge<T>, pub(crate) OnceCell<Callee<T>>);

impl<T> Outlet<T> {
    /// Sends the one element that downstream asked for.
    ///
    /// # Panics
    /// If it has not asked, or the outlet is closed.
    #[inline]
    pub fn push(&self, element: T) {
        assert!(self.is_available(), "pushed to an outlet that is closed or has no demand");
        self.0.put(element);
    }

    /// Pushes now if there is demand, and otherwise when there is. `on_pull` is not called, and
    /// completion waits, until all that was emitted has been pushed.
    #[inline]
    pub fn emit(&self, element: T) {
        if self.is_available() {
            self.0.put(element);
        } else if !self.is_closed() {
            self.0.put_later(element);
        }
    }

    /// [Emits](Self::emit) each of `elements`.
    #[inline]
    pub fn emit_all(&self, elements: impl IntoIterator<Item = T>) {
        elements.into_iter().for_each(|element| self.emit(element));
    }

    /// Ends the stream after what was pushed or emitted. Needs no demand.
    pub fn complete(&self) {
        self.0.link.complete();
    }

    /// Fails the stream after what was pushed, discarding what was only emitted.
    pub fn fail(&self, error: StreamError) {
        self.0.link.close_outlet(Some(error));
    }

    /// Whether downstream is waiting for an element.
    #[inline]
    pub fn is_available(&self) -> bool {
        self.0.link.has_demand()
    }

    /// Whether downstream is still there and has not asked for an element.
    #[inline]
    pub fn is_backpressuring(&self) -> bool {
        !self.is_available() && !self.is_closed()
    }

    /// Whether downstream has cancelled or this outlet has ended.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.link.is_outlet_closed()
    }
}
