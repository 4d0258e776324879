//! The receiving end of a channel.

use std::collections::VecDeque;
use std::mem;
use std::pin::Pin;
use std::task::{self, Poll, Waker};

use futures::Stream;

use super::{Credit, Crossing, Shared, Side, unlock_and_feed, unlock_and_wake};
use crate::{CancelCause, StreamError};

/// Gives the elements, then the end, even if that is a failure. Dropping it cancels the sender.
pub(crate) struct Receiver<T> {
    shared: Shared<T>,
    credit: Credit,
    batch: VecDeque<T>,
    /// Credit that the sender has not been given yet.
    owed: usize,
    end: Option<Result<(), StreamError>>,
    /// Whether the `Stream` has given its failure.
    reported: bool,
    sender: Option<Waker>,
}

impl<T> Receiver<T> {
    pub(super) fn new(shared: Shared<T>, credit: Credit) -> Self {
        Self { shared, credit, batch: VecDeque::new(), owed: 0, end: None, reported: false, sender: None }
    }

    /// The next element, if one has arrived. Otherwise `waker` hears of it, or of the end.
    #[inline]
    pub(crate) fn take(&mut self, waker: &Waker) -> Option<T> {
        if self.batch.is_empty() {
            self.exchange(waker, true);
        }
        let element = self.batch.pop_front()?;
        if let Credit::Window { refill, .. } = self.credit {
            self.owed += 1;
            if self.owed >= refill {
                self.exchange(waker, false);
            }
        }
        Some(element)
    }

    /// Collects what has arrived, without asking for more.
    pub(crate) fn refresh(&mut self, waker: &Waker) {
        self.exchange(waker, false);
    }

    fn exchange(&mut self, waker: &Waker, wanted: bool) {
        let mut channel = self.shared.lock();
        self.batch.append(&mut channel.elements);
        channel.receiver.register(waker, self.batch.is_empty());
        self.end.clone_from(&channel.end);
        let more = match self.credit {
            Credit::Window { refill, .. } if self.owed >= refill => mem::take(&mut self.owed) as u64,
            Credit::OnDemand if wanted && self.batch.is_empty() => {
                (channel.sent + 1).saturating_sub(channel.granted)
            }
            Credit::Window { .. } | Credit::OnDemand => 0,
        };
        if more > 0 {
            channel.granted += more;
            unlock_and_feed(channel, Side::Sender, &mut self.sender);
        }
    }

    /// How the stream ended, once every element has been taken.
    #[inline]
    pub(crate) fn end(&self) -> Option<Result<(), StreamError>> {
        self.end.as_ref().filter(|_| self.batch.is_empty()).cloned()
    }

    /// The sender's failure, even if elements are left.
    #[inline]
    pub(crate) fn failure(&self) -> Option<&StreamError> {
        self.end.as_ref()?.as_ref().err()
    }

    /// Stops the sender. What it has sent can still be taken, and then the stream completes.
    pub(crate) fn drain(&mut self) {
        self.cancel(CancelCause::Satisfied);
        unlock_and_wake(self.shared.lock(), Side::Receiver);
    }

    pub(crate) fn cancel(&mut self, cause: CancelCause) {
        let mut channel = self.shared.lock();
        channel.cancelled.get_or_insert(cause);
        channel.end.get_or_insert(Ok(()));
        unlock_and_wake(channel, Side::Sender);
    }

    /// Gives credit beyond the channel's own rule.
    #[cfg(feature = "testkit")]
    pub(crate) fn grant(&mut self, more: u64) {
        let mut channel = self.shared.lock();
        channel.granted = channel.granted.saturating_add(more);
        unlock_and_wake(channel, Side::Sender);
    }

    /// Takes an element that has been collected, and gives no credit for it.
    #[cfg(feature = "testkit")]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.batch.pop_front()
    }
}

impl<T: Send + 'static> Receiver<T> {
    pub(crate) fn crossing(&self) -> Crossing {
        Crossing::of(&self.shared, Side::Receiver)
    }
}

impl<T> Unpin for Receiver<T> {}

impl<T> Stream for Receiver<T> {
    type Item = Result<T, StreamError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(element) = self.take(cx.waker()) {
            return Poll::Ready(Some(Ok(element)));
        }
        let Some(end) = self.end() else { return Poll::Pending };
        Poll::Ready(end.err().filter(|_| !mem::replace(&mut self.reported, true)).map(Err))
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.cancel(CancelCause::Satisfied);
    }
}
