//! Backpressured stream graphs on actors, in the style of Akka Streams.
//!
//! A [`Source`], [`Flow`] or [`Sink`] is a reusable blueprint. Joining them gives a
//! [`RunnableGraph`]; starting that builds fresh [stages](GraphStage), runs each fused island of
//! them as one actor, and returns the graph's *materialized value*.
//!
//! ```
//! use sluicebox_engine::{Sink, Source, StreamError};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), StreamError> {
//!     let squares = Source::from_iter(1..=4).map(|n| n * n).async_boundary();
//!     assert_eq!(squares.start_with(Sink::fold(0, |sum, n| sum + n)).await?, 30);
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | find a source, operator or sink | the methods of [`Graph`] |
//! | wire any shape, cycles included | [`Graph::create`] |
//! | write a stage | [`GraphStage`] |
//! | survive errors | [`Supervision`], [`RestartSettings`] |
//! | stop or inspect a running graph | [`Control`], [`KillSwitch`], [`Snapshot`], [`Observer`] |
//! | choose the threads | [`Materializer`] |
//! | test | the `testkit` module, behind the feature of that name |
//!
//! Unless it says otherwise, an operator backpressures when downstream does, completes when
//! upstream has and nothing is left to emit, and cancels when downstream does. One that is given a
//! size, count or parallelism of zero where that makes no sense panics at once.
//!
//! This crate knows nothing of any service or data format.
#![forbid(unsafe_code)]

mod channel;
mod completion;
mod error;
mod graph;
mod hubs;
mod interop;
mod interpreter;
mod junctions;
mod lazy;
mod materializer;
mod once;
mod operators;
mod queue;
mod resource;
mod restart;
mod sinks;
mod snapshot;
mod sources;
mod stage;
mod supervision;
#[cfg(feature = "testkit")]
pub mod testkit;
mod unfold_async;

pub use completion::{Completion, Promise};
pub use error::{BoxError, CancelCause, EngineError, StreamError};
pub use graph::{
    Builder, Chain, FanIn, FanOut, Flow, Follows, Graph, InPort, Keep, Linear, OutPort, Piece, Ports,
    RunnableGraph, Sink, Source, Then,
};
pub use hubs::{BroadcastHub, MergeHub};
pub use interop::{ElementSink, ElementStream};
pub use junctions::{Balance, Broadcast, Concat, Interleave, Merge, Partition, Unzip, Zip};
pub use materializer::{Control, Materializer, Observer, Overview, Traffic};
pub use operators::{Inline, InlineStep, KillSwitch, Overflow, Rate};
pub use queue::{OfferError, SourceQueue};
pub use restart::{RestartSettings, Restarts};
pub use snapshot::{EdgeSnapshot, EdgeState, Snapshot, StageSnapshot};
pub use stage::{AsyncCallback, Context, GraphStage, Inlet, Outlet, StageResult, TimerKey};
pub use supervision::{Attempt, Directive, Failure, Supervision, Supervisor};
