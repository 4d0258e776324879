//! Learning how a stream ended at a chosen point.

use crate::{Chain, Completion, Context, Flow, GraphStage, Inlet, Outlet, Promise, StageResult, StreamError};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits each element, and materializes how the stream ends here: `Ok` for completion or a
    /// satisfied downstream, and otherwise the failure from either side.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let ended = Source::from_iter(1..).watch_termination(Keep::right).to(Sink::head()).start();
    /// ended.await?;
    /// # Ok(()) }
    /// ```
    pub fn watch_termination<Kept: 'static>(
        self,
        combine: impl Fn(Mat, Completion<()>) -> Kept + Send + Sync + 'static,
    ) -> Chain<Head, Out, Kept> {
        let watch = Flow::from_stage_mat("watch_termination", || {
            let (promise, ended) = Promise::new();
            (|input, output| Watch { input, output, promise }, ended)
        });
        self.via_mat(watch, combine)
    }
}

struct Watch<T> {
    input: Inlet<T>,
    output: Outlet<T>,
    promise: Promise<()>,
}

impl<T: 'static> GraphStage for Watch<T> {
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.output.push(self.input.grab());
        Ok(())
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        self.promise.settle(outcome);
    }
}
