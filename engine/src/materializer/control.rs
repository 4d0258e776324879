//! The handle on a running graph.

use actix::Addr;
use tokio::sync::watch;

use super::island::{Command, Island};
use crate::StreamError;

/// Held by each island; the graph has ended when the last one is dropped.
pub(super) type Alive = watch::Sender<()>;

/// Drains, aborts or awaits a running graph. Dropping it leaves the graph running.
#[derive(Clone)]
pub struct Control {
    islands: Vec<Addr<Island>>,
    ended: watch::Receiver<()>,
}

impl Control {
    pub(super) fn over(start: impl FnOnce(&Alive) -> Vec<Addr<Island>>) -> Self {
        let (alive, ended) = watch::channel(());
        Self { islands: start(&alive), ended }
    }

    /// Has every source stop taking new elements and complete. What is in flight still arrives.
    pub fn drain(&self) {
        self.islands.iter().for_each(|island| island.do_send(Command::Drain));
    }

    /// Fails every stage at once with `error`.
    pub fn abort(&self, error: StreamError) {
        self.islands.iter().for_each(|island| island.do_send(Command::Abort(error.clone())));
    }

    /// Waits until every stage has stopped.
    pub async fn terminated(&self) {
        // Nothing is ever sent, so this ends when the last sender is dropped.
        let _ = self.ended.clone().changed().await;
    }
}
