//! The way into a stage from any other thread.

use futures::channel::mpsc::UnboundedSender;

/// Sends messages to a handler that runs inside a stage. See [`Context::async_callback`].
///
/// [`Context::async_callback`]: crate::Context::async_callback
#[derive(Debug)]
pub struct AsyncCallback<M> {
    pub(super) sender: UnboundedSender<M>,
}

impl<M> AsyncCallback<M> {
    /// Queues `message`, without backpressure. Returns false if the stage has stopped.
    pub fn invoke(&self, message: M) -> bool {
        self.sender.unbounded_send(message).is_ok()
    }
}

impl<M> Clone for AsyncCallback<M> {
    fn clone(&self) -> Self {
        Self { sender: self.sender.clone() }
    }
}
