//! A bounded queue into a stream, for any thread or task.

use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::channel::{Credit, Receive, Sender};
use crate::{Source, StreamError};

impl<T: Send + 'static> Source<T, SourceQueue<T>> {
    /// Materializes a queue of `capacity` elements, and emits from it on demand. Completes after
    /// the last when the queue is completed, every clone of it is dropped, or the graph is drained.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let (queue, numbers) = Source::queue(8).to_mat(Sink::seq(), Keep::both).start();
    /// queue.offer(1)?;
    /// queue.send(2).await?;
    /// drop(queue);
    /// assert_eq!(numbers.await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn queue(capacity: usize) -> Self {
        assert!(capacity > 0, "`queue` needs a capacity of at least 1");
        Receive::source("queue", Credit::Window { size: capacity, refill: 1 }, |sender| {
            let room = Arc::new(Room(Notify::new()));
            SourceQueue(Arc::new(Shared { sender: Mutex::new(sender), waker: room.clone().into(), room }))
        })
    }
}

/// The way into a [`Source::queue`]. Clones feed the same stream.
pub struct SourceQueue<T>(Arc<Shared<T>>);

struct Shared<T> {
    sender: Mutex<Sender<T>>,
    room: Arc<Room>,
    /// Wakes `room`: a channel keeps one waker, and many tasks may be waiting.
    waker: Waker,
}

struct Room(Notify);

impl Wake for Room {
    fn wake(self: Arc<Self>) {
        self.0.notify_waiters();
    }
}

/// Why a [`SourceQueue`] gave an element back.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum OfferError<T> {
    /// There is no room now.
    #[error("the queue is full")]
    Full(T),
    /// The stream has ended, or is draining.
    #[error("the queue is closed")]
    Closed(T),
}

impl<T> SourceQueue<T> {
    /// Queues `element` or gives it back, at once.
    pub fn offer(&self, element: T) -> Result<(), OfferError<T>> {
        self.0.sender.lock().offer(element, &self.0.waker)
    }

    /// Waits for room and queues `element`. Fails only with [`OfferError::Closed`].
    pub async fn send(&self, mut element: T) -> Result<(), OfferError<T>> {
        loop {
            let room = self.0.room.0.notified();
            match self.offer(element) {
                Err(OfferError::Full(back)) => element = back,
                result => return result,
            }
            room.await;
        }
    }

    /// Completes the stream after the elements that are queued.
    pub fn complete(&self) {
        self.0.close(Ok(()));
    }

    /// Fails the stream after the elements that are queued.
    pub fn fail(&self, error: StreamError) {
        self.0.close(Err(error));
    }
}

impl<T> Shared<T> {
    fn close(&self, end: Result<(), StreamError>) {
        self.sender.lock().close(end);
        self.waker.wake_by_ref();
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        self.close(Ok(()));
    }
}

impl<T> Clone for SourceQueue<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for SourceQueue<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SourceQueue").finish_non_exhaustive()
    }
}

// Without the element, so that this is an error whatever the element is.
impl<T> fmt::Debug for OfferError<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::Closed(_) => "Closed(..)",
        })
    }
}
