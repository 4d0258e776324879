//! Testing streams and stages: probes, virtual time, shuffled events and a check for leaks.
//!
//! ```
//! use std::time::Duration;
//! use sluicebox_engine::{Flow, testkit};
//!
//! testkit::run(async {
//!     let (mut source, mut sink) = testkit::probe(Flow::identity().grouped_within(9, Duration::from_secs(60)));
//!     sink.request(1);
//!     source.send_next('a').await;
//!     sink.expect_no_message(Duration::from_secs(59)).await;
//!     sink.expect_next(vec!['a']).await;
//!     sink.cancel();
//!     source.expect_cancellation().await;
//! });
//! ```

mod probes;

use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
pub use probes::{SinkProbe, SourceProbe, probe, sink_probe, source_probe};
use tokio::runtime::{Builder, LocalOptions};
use tokio::time::timeout;

use crate::{Control, Materializer};

/// How long anything is waited for by the real clock.
const REAL_PATIENCE: Duration = Duration::from_secs(10);
/// The same by the virtual clock, where waiting is free.
const VIRTUAL_PATIENCE: Duration = Duration::from_secs(3600);

thread_local! {
    static PATIENCE: Cell<Duration> = const { Cell::new(REAL_PATIENCE) };
}

/// Runs `test` on this thread in virtual time: whenever it and every stream wait, the clock jumps to
/// the next timer. Graphs that it starts on the [shared](Materializer::shared) materializer run on
/// this thread too, so a test goes the same way each time.
///
/// # Panics
/// If a stage is still running afterwards: see [`assert_all_stages_stopped`].
pub fn run<T>(test: impl Future<Output = T>) -> T {
    run_with(None, test)
}

/// Like [`run`], but each island delivers its events in an order drawn from `seed`, among those that
/// the protocol allows. A stage that is right for every seed does not depend on its neighbours.
pub fn run_shuffled<T>(seed: u64, test: impl Future<Output = T>) -> T {
    run_with(Some(seed), test)
}

fn run_with<T>(shuffle_seed: Option<u64>, test: impl Future<Output = T>) -> T {
    let runtime =
        Builder::new_current_thread().enable_all().start_paused(true).build_local(LocalOptions::default());
    runtime.expect("cannot start the test's runtime").block_on(async {
        let _stand_in = Materializer::stand_in(shuffle_seed);
        let patience = PATIENCE.replace(VIRTUAL_PATIENCE);
        let result = test.await;
        assert_all_stages_stopped().await;
        PATIENCE.set(patience);
        result
    })
}

/// Within [`run`], waits until every graph that the test has started has ended.
///
/// # Panics
/// With a snapshot of what is left, if that takes a virtual hour, or ten real seconds of a stream
/// that never rests.
pub async fn assert_all_stages_stopped() {
    // A graph that is running may start others.
    while let Some(run) = Materializer::shared().runs().into_iter().find(|run| !run.is_terminated()) {
        if !ends_in_time(&run).await {
            panic!("stages are still running:\n{}", run.snapshot().await);
        }
    }
}

async fn ends_in_time(run: &Control) -> bool {
    // A busy stream keeps the virtual clock still, so a thread watches the real one.
    let ((_waiting, done), (alarm, overdue)) = (mpsc::channel::<()>(), oneshot::channel::<()>());
    thread::spawn(move || {
        if done.recv_timeout(REAL_PATIENCE) == Err(RecvTimeoutError::Timeout) {
            drop(alarm);
        }
    });
    tokio::select! {
        ended = timeout(VIRTUAL_PATIENCE, run.terminated()) => ended.is_ok(),
        _ = overdue => false,
    }
}

async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    let patience = PATIENCE.get();
    timeout(patience, future)
        .await
        .unwrap_or_else(|_| panic!("expected {what}, but nothing came for {patience:?}"))
}
