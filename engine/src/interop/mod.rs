//! Conversions to and from the rest of async Rust.
//!
//! A blueprint that wraps a live stream, sink, reader or writer can be run once; a second run fails
//! with [`EngineError::AlreadyRun`](crate::EngineError::AlreadyRun).

mod io;
mod sink;
mod stream;

pub use sink::ElementSink;
pub use stream::ElementStream;
pub(crate) use stream::{OnError, poll_stream};

/// How many elements a stream and the task at its end may be apart.
const CAPACITY: usize = 16;
