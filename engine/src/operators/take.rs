//! Operators that end a stream early. They complete downstream and cancel upstream.

use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits the first `count` elements, and completes with the last of them.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..).take(2);
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn take(self, count: u64) -> Self {
        self.via(Flow::from_stage("take", move |input, output| Take { input, output, left: count }))
    }

    /// Emits every element until the future that `signal` makes is ready, and completes then.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..).filter(|n: &u64| *n == 0).take_until(|| async {});
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, []);
    /// # Ok(()) }
    /// ```
    pub fn take_until<Fut: Future + 'static>(
        self,
        signal: impl FnOnce() -> Fut + Clone + Send + Sync + 'static,
    ) -> Self {
        self.via(Flow::from_stage("take_until", |input, output| TakeUntil {
            input,
            output,
            signal: Some(signal()),
        }))
    }
}

struct Take<T> {
    input: Inlet<T>,
    output: Outlet<T>,
    left: u64,
}

impl<T: 'static> GraphStage for Take<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if self.left == 0 {
            ctx.complete_stage();
        }
        Ok(())
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.output.push(self.input.grab());
        self.left -= 1;
        self.pre_start(ctx)
    }
}

struct TakeUntil<T, Fut> {
    input: Inlet<T>,
    output: Outlet<T>,
    signal: Option<Fut>,
}

impl<T: 'static, Fut: Future + 'static> GraphStage for TakeUntil<T, Fut> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if let Some(signal) = self.signal.take() {
            ctx.spawn(signal, |_, _, ctx| {
                ctx.complete_stage();
                Ok(())
            });
        }
        Ok(())
    }

    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.output.push(self.input.grab());
        Ok(())
    }
}
