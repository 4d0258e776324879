//! The handle on a running graph.

use std::fmt;
use std::sync::Arc;

use futures::channel::oneshot;

use super::island::Command;
use super::run::Run;
use crate::{Snapshot, StreamError};

/// Drains, aborts, inspects or awaits a running graph, with every inner graph that its stages
/// start. Dropping it leaves the graph running.
#[derive(Clone)]
pub struct Control(pub(super) Arc<Run>);

impl Control {
    /// Has every source stop taking new elements and complete. What is in flight still arrives.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let (count, control) = Source::repeat(()).to_mat(Sink::count(), Keep::right).start_controlled();
    /// control.drain();
    /// println!("{} elements made it", count.await?);
    /// # Ok(()) }
    /// ```
    pub fn drain(&self) {
        self.0.drain();
    }

    /// Fails every stage at once with `error`.
    pub fn abort(&self, error: StreamError) {
        self.0.abort(error);
    }

    /// Waits until every stage has stopped.
    pub async fn terminated(&self) {
        self.0.ended().await;
    }

    /// Whether every stage has stopped.
    pub fn is_terminated(&self) -> bool {
        self.0.has_ended()
    }

    /// Looks at every island that is still running. Each answers between two of its time slices,
    /// so the parts of a busy graph are from slightly different moments.
    pub async fn snapshot(&self) -> Snapshot {
        let mut replies = Vec::new();
        self.0.tell_all(|| {
            let (sender, reply) = oneshot::channel();
            replies.push(reply);
            Command::Report(sender)
        });
        // An island that ends first drops the question.
        Snapshot::of(futures::future::join_all(replies).await.into_iter().flatten())
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Control").field("terminated", &self.is_terminated()).finish()
    }
}
