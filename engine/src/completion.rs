//! A result that a stage hands out of its stream, once.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::channel::oneshot;

use crate::{EngineError, StreamError};

/// The future result of a stream. Dropping it leaves the stream running.
#[derive(Debug)]
pub struct Completion<T>(oneshot::Receiver<Result<T, StreamError>>);

/// The stage's end of a [`Completion`]. Dropping it gives [`EngineError::AbruptStop`].
#[derive(Debug)]
pub struct Promise<T>(oneshot::Sender<Result<T, StreamError>>);

impl<T> Promise<T> {
    /// Makes both ends.
    pub fn new() -> (Self, Completion<T>) {
        let (sender, receiver) = oneshot::channel();
        (Self(sender), Completion(receiver))
    }

    /// Resolves the completion.
    pub fn settle(self, result: Result<T, StreamError>) {
        // Nobody has to be waiting for the result.
        let _ = self.0.send(result);
    }
}

impl<T> Future for Completion<T> {
    type Output = Result<T, StreamError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let abandoned = |_| Err(StreamError::new(EngineError::AbruptStop));
        Pin::new(&mut self.0).poll(cx).map(|sent| sent.unwrap_or_else(abandoned))
    }
}
