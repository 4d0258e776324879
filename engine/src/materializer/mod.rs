//! Turns blueprints into running actors, on threads that it owns.

mod control;
mod island;
mod pool;

use std::io;
use std::sync::Arc;

pub use control::Control;
use pool::Pool;

use crate::graph::Builder;
use crate::{Completion, EngineError, Keep, RunnableGraph, Sink, Source, StreamError};

/// A pool of threads (actix arbiters) on which graphs run.
///
/// Clones share the pool. Its threads end by themselves once every clone is dropped and every
/// stream on them has ended.
#[derive(Clone)]
pub struct Materializer(Arc<Pool>);

impl Materializer {
    /// Starts `threads` threads, at least one, named after `name`.
    pub fn new(name: &str, threads: usize) -> io::Result<Self> {
        Ok(Self(Arc::new(Pool::start(name, threads.max(1))?)))
    }
}

impl<Mat: 'static> RunnableGraph<Mat> {
    /// Starts the graph and returns its materialized value at once.
    pub fn run(&self, materializer: &Materializer) -> Mat {
        self.run_controlled(materializer).0
    }

    /// Starts the graph, and also returns the handle that drains or aborts it.
    pub fn run_controlled(&self, materializer: &Materializer) -> (Mat, Control) {
        let mut builder = Builder::default();
        let ((), value) = self.build(&mut builder);
        let control = Control::over(|alive| {
            let start = |stages| island::start(stages, materializer.0.least_busy(), alive.clone());
            builder.into_islands().map(start).collect()
        });
        (value, control)
    }
}

impl<T: 'static> RunnableGraph<Completion<T>> {
    /// Starts the graph and waits for its result. Dropping the future aborts the graph, which
    /// suits one inner graph for each element of an outer one.
    pub fn run_scoped(
        &self,
        materializer: &Materializer,
    ) -> impl Future<Output = Result<T, StreamError>> + use<T> {
        struct AbortOnDrop(Option<Control>);

        impl Drop for AbortOnDrop {
            fn drop(&mut self) {
                if let Some(control) = &self.0 {
                    control.abort(StreamError::new(EngineError::AbruptStop));
                }
            }
        }

        let (completion, control) = self.run_controlled(materializer);
        let mut guard = AbortOnDrop(Some(control));
        async move {
            let result = completion.await;
            Option::take(&mut guard.0);
            drop(guard);
            result
        }
    }
}

impl<Out: 'static, Mat: 'static> Source<Out, Mat> {
    /// Runs this source into `sink` and returns the sink's materialized value.
    pub fn run_with<M: 'static>(self, sink: Sink<Out, M>, materializer: &Materializer) -> M {
        self.to_mat(sink, Keep::right).run(materializer)
    }
}
