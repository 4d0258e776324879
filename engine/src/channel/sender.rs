//! The sending end of a channel.

use std::task::Waker;

use super::{Crossing, Shared, Side, unlock_and_feed, unlock_and_wake};
use crate::{CancelCause, EngineError, OfferError, StreamError};

/// Dropping it without [`close`](Self::close) fails the receiver.
pub(crate) struct Sender<T> {
    shared: Shared<T>,
    batch: Vec<T>,
    /// As of the last exchange, less what has been sent since.
    credit: u64,
    receiver: Option<Waker>,
}

impl<T> Sender<T> {
    pub(super) fn new(shared: Shared<T>) -> Self {
        Self { shared, batch: Vec::new(), credit: 0, receiver: None }
    }

    #[inline]
    pub(crate) fn has_credit(&self) -> bool {
        self.credit > 0
    }

    /// Adds to the batch that crosses at the next exchange, and says whether that was empty.
    #[inline]
    pub(crate) fn buffer(&mut self, element: T) -> bool {
        self.credit = self.credit.saturating_sub(1);
        self.batch.push(element);
        self.batch.len() == 1
    }

    /// Sends the batch and collects credit. `waker` hears of a cancellation, and of credit if there is none.
    pub(crate) fn exchange(&mut self, waker: &Waker) -> Result<(), CancelCause> {
        let mut channel = self.shared.lock();
        if channel.end.is_some() {
            return Err(channel.cancelled.clone().unwrap_or(CancelCause::Satisfied));
        }
        channel.sent += self.batch.len() as u64;
        self.credit = channel.granted.saturating_sub(channel.sent);
        channel.sender.register(waker, self.credit == 0);
        if !self.batch.is_empty() {
            channel.elements.extend(self.batch.drain(..));
            unlock_and_feed(channel, Side::Receiver, &mut self.receiver);
        }
        Ok(())
    }

    /// Whether an element may be sent now.
    pub(crate) fn is_ready(&mut self, waker: &Waker) -> Result<bool, CancelCause> {
        self.exchange(waker).map(|()| self.has_credit())
    }

    /// Sends one element at once.
    pub(crate) fn send(&mut self, element: T, waker: &Waker) -> Result<(), CancelCause> {
        self.buffer(element);
        self.exchange(waker)
    }

    /// Sends one element if there is credit, and otherwise gives it back.
    pub(crate) fn offer(&mut self, element: T, waker: &Waker) -> Result<(), OfferError<T>> {
        match self.is_ready(waker) {
            Ok(true) => {}
            Ok(false) => return Err(OfferError::Full(element)),
            Err(_) => return Err(OfferError::Closed(element)),
        }
        // The element stays in the batch only if the receiver has left in between.
        let _ = self.send(element, waker);
        self.batch.pop().map_or(Ok(()), |element| Err(OfferError::Closed(element)))
    }

    /// Ends the stream after the batch. Only the first end counts.
    pub(crate) fn close(&mut self, end: Result<(), StreamError>) {
        self.close_with(|| end);
    }

    fn close_with(&mut self, end: impl FnOnce() -> Result<(), StreamError>) {
        let mut channel = self.shared.lock();
        if channel.end.is_none() {
            channel.sent += self.batch.len() as u64;
            channel.elements.extend(self.batch.drain(..));
            channel.end = Some(end());
            unlock_and_wake(channel, Side::Receiver);
        }
    }
}

impl<T: Send + 'static> Sender<T> {
    pub(crate) fn crossing(&self) -> Crossing {
        Crossing::of(&self.shared, Side::Sender)
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.close_with(|| Err(StreamError::new(EngineError::AbruptStop)));
    }
}
