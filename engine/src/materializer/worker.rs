//! One thread of a materializer, and the task on it that starts islands.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::task::Poll;
use std::{io, mem, thread};

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::burst::Burst;
use super::island::Launch;

/// The thread ends when this is dropped.
pub(super) struct Worker(UnboundedSender<Launch>);

impl Worker {
    /// On a local runtime, actors share one queue with the tasks that they spawn. An actix arbiter
    /// has two, and a system call at each switch between them.
    pub(super) fn start(name: String) -> io::Result<Self> {
        let ((sender, launches), (report, started)) = (unbounded_channel(), mpsc::channel());
        thread::Builder::new().name(name).spawn(move || {
            match Builder::new_current_thread().enable_all().build_local(LocalOptions::default()) {
                Ok(runtime) => {
                    drop(report);
                    drop(runtime.block_on(runtime.spawn_local(serve(launches))));
                }
                Err(error) => drop(report.send(error)),
            }
        })?;
        started.recv().map_or(Ok(Self(sender)), Err)
    }

    /// The calling thread, which must be in a local runtime.
    #[cfg(feature = "testkit")]
    pub(super) fn here() -> Self {
        let (sender, launches) = unbounded_channel();
        tokio::task::spawn_local(serve(launches));
        Self(sender)
    }

    pub(super) fn launch(&self, launch: Launch) {
        // Only a test's runtime can end first. The island's results then say that it was cut short.
        drop(self.0.send(launch));
    }
}

async fn serve(mut launches: UnboundedReceiver<Launch>) {
    let mut burst = Burst::new();
    loop {
        let launch = match launches.try_recv() {
            Ok(launch) => {
                burst.count();
                launch
            }
            Err(_) => {
                let Some(launch) = burst.wait(launches.recv()).await else { return };
                launch
            }
        };
        // A destructor that panics costs its own island only.
        let vacant = catch_unwind(AssertUnwindSafe(|| launch.run())).unwrap_or(false);
        if vacant {
            burst.give_way(|| launches.len());
        }
        next_turn().await;
    }
}

/// Goes to the back of the runtime's queue, and so gives each island a fresh budget from tokio.
async fn next_turn() {
    let mut waited = false;
    poll_fn(|cx| {
        if mem::replace(&mut waited, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
