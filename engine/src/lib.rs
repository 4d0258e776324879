//! Backpressured stream graphs on actors, in the style of Akka Streams.
//!
//! A [`Source`], [`Flow`] or [`Sink`] is a reusable blueprint. Joining them gives a
//! [`RunnableGraph`]; running that on a [`Materializer`] builds fresh [stages](GraphStage), starts
//! one actor for each fused island of them, and returns the graph's *materialized value*.
//!
//! ```
//! use sluicebox_engine::{Materializer, Sink, Source};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let materializer = Materializer::new("example", 2)?;
//! let squares = Source::from_iter(1..=4).map(|n| n * n).async_boundary();
//! assert_eq!(squares.run_with(Sink::seq(), &materializer).await?, [1, 4, 9, 16]);
//! # Ok(()) }
//! ```
//!
//! This crate knows nothing of any service or data format.
#![forbid(unsafe_code)]

mod completion;
mod error;
mod graph;
mod interpreter;
mod materializer;
mod operators;
mod sinks;
mod sources;
mod stage;

pub use completion::{Completion, Promise};
pub use error::{BoxError, CancelCause, EngineError, StreamError};
pub use graph::{Chain, Flow, Graph, InPort, Keep, Linear, OutPort, RunnableGraph, Sink, Source};
pub use materializer::{Control, Materializer};
pub use stage::{AsyncCallback, Context, GraphStage, Inlet, Outlet, StageResult, TimerKey};
