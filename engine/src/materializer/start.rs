//! The ways to run a blueprint: `run…` on a given materializer, `start…` on the shared one.

use crate::graph::Attributes;
use crate::{Completion, Control, EngineError, Keep, Materializer, RunnableGraph, Sink, Source, StreamError};

impl<Mat: 'static> RunnableGraph<Mat> {
    /// Starts the graph on the [shared](Materializer::shared) materializer, and returns its
    /// materialized value at once.
    ///
    /// # Panics
    /// If a port is not wired, as do all its relatives but [`try_run`](Self::try_run).
    #[track_caller]
    pub fn start(&self) -> Mat {
        self.start_controlled().0
    }

    /// Like [`start`](Self::start), but also returns the handle on the running graph.
    #[track_caller]
    pub fn start_controlled(&self) -> (Mat, Control) {
        or_panic(Materializer::with_shared(|shared| self.try_run(shared)))
    }

    /// Starts the graph on `materializer`, and returns its materialized value at once.
    #[track_caller]
    pub fn run(&self, materializer: &Materializer) -> Mat {
        self.run_controlled(materializer).0
    }

    /// Like [`run`](Self::run), but also returns the handle on the running graph.
    #[track_caller]
    pub fn run_controlled(&self, materializer: &Materializer) -> (Mat, Control) {
        or_panic(self.try_run(materializer))
    }

    /// Like [`run_controlled`](Self::run_controlled), but an unwired port is an error, and then no
    /// stage starts.
    pub fn try_run(&self, materializer: &Materializer) -> Result<(Mat, Control), EngineError> {
        let (islands, value) = self.plan(Attributes::default())?;
        Ok((value, materializer.start(islands)))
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
    /// Runs this source into `sink` on the [shared](Materializer::shared) materializer, and returns
    /// the sink's materialized value.
    #[track_caller]
    pub fn start_with<M: 'static>(self, sink: Sink<Out, M>) -> M {
        self.to_mat(sink, Keep::right).start()
    }

    /// Runs this source into `sink` on `materializer`, and returns the sink's materialized value.
    #[track_caller]
    pub fn run_with<M: 'static>(self, sink: Sink<Out, M>, materializer: &Materializer) -> M {
        self.to_mat(sink, Keep::right).run(materializer)
    }

    /// Runs this source on the [shared](Materializer::shared) materializer and collects its
    /// elements. Dropping the future aborts it.
    #[allow(clippy::wrong_self_convention, reason = "a blueprint is a handle, taken by value throughout")]
    pub fn to_vec(self) -> impl Future<Output = Result<Vec<Out>, StreamError>> + use<Out, Mat>
    where
        Out: Send,
    {
        self.to_mat(Sink::seq(), Keep::right).run_scoped(&Materializer::shared())
    }
}

#[track_caller]
fn or_panic<T>(started: Result<T, EngineError>) -> T {
    match started {
        Ok(started) => started,
        Err(error) => panic!("{error}"),
    }
}
