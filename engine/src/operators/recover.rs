//! Turning a failure into a last element.

use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult, StreamError};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// When upstream fails, emits the `Ok` that `fallback` returns and completes, or fails with its
    /// `Err`. The failed upstream does not resume.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(["1", "x", "3"]).try_map(str::parse::<u8>).recover(|_| Ok(0));
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [1, 0]);
    /// # Ok(()) }
    /// ```
    pub fn recover(
        self,
        fallback: impl FnMut(StreamError) -> Result<Out, StreamError> + Clone + Send + Sync + 'static,
    ) -> Self {
        self.via(Flow::from_stage("recover", |input, output| Recover { input, output, fallback }))
    }
}

struct Recover<T, F> {
    input: Inlet<T>,
    output: Outlet<T>,
    fallback: F,
}

impl<T: 'static, F: FnMut(StreamError) -> Result<T, StreamError> + 'static> GraphStage for Recover<T, F> {
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.output.push(self.input.grab());
        Ok(())
    }

    fn on_upstream_failure(&mut self, _: usize, error: StreamError, ctx: &mut Context<Self>) -> StageResult {
        self.output.emit((self.fallback)(error)?);
        ctx.complete_stage();
        Ok(())
    }
}
