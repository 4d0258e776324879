//! The engine through its public interface.

mod direct;
mod examples;
mod graphs;
mod inner_graphs;
mod interop;
mod lifecycle;
mod model;
mod rate;
mod snapshots;
mod supervision;

use std::time::Duration;

use sluicebox_engine::{EngineError, StreamError, testkit};

const SECOND: Duration = Duration::from_secs(1);

/// Runs `test` in virtual time: once with events in order, and under several shuffles.
fn in_any_order(test: impl AsyncFn()) {
    testkit::run(test());
    (0..8).for_each(|seed| testkit::run_shuffled(seed, test()));
}

#[track_caller]
fn engine_error(error: &StreamError) -> &EngineError {
    error.downcast_ref().expect("the engine raised the error")
}
