//! Operators that take over when upstream fails. The failed upstream does not resume.

use crate::channel::Receiver;
use crate::interpreter::OnDrain;
use crate::{CancelCause, Chain, Context, Flow, GraphStage, Inlet, Outlet, Source, StageResult, StreamError};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// When upstream fails, emits the `Ok` that `fallback` returns and completes, or fails with its
    /// `Err`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_iter(["1", "x", "3"]).try_map(str::parse::<u8>).recover(|_| Ok(0));
    /// assert_eq!(source.to_vec().await?, [1, 0]);
    /// # Ok(()) }
    /// ```
    pub fn recover(
        self,
        fallback: impl FnMut(StreamError) -> Result<Out, StreamError> + Clone + Send + Sync + 'static,
    ) -> Self {
        self.via(Flow::from_stage("recover", |input, output| Recover { input, output, fallback }))
    }

    /// Emits each element, and fails with what `map` makes of upstream's failure.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let failed = Source::<u8>::failed("timeout").map_error(|error| StreamError::new(format!("no reply: {error}")));
    /// assert_eq!(failed.to_vec().await.unwrap_err().to_string(), "no reply: timeout");
    /// # Ok(()) }
    /// ```
    pub fn map_error(
        self,
        mut map: impl FnMut(StreamError) -> StreamError + Clone + Send + Sync + 'static,
    ) -> Self {
        let fallback = move |error| Err(map(error));
        self.via(Flow::from_stage("map_error", |input, output| Recover { input, output, fallback }))
    }

    /// When upstream fails, goes on with the source that `fallback` returns and completes with it,
    /// or fails with its `Err`. If that source fails it does the same, up to `attempts` times in all.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::failed("down").recover_with_retries(1, |_| Ok(Source::from_iter(1..=2)));
    /// assert_eq!(source.to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn recover_with_retries<M: 'static>(
        self,
        attempts: u64,
        fallback: impl FnMut(StreamError) -> Result<Source<Out, M>, StreamError> + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Out: Send,
    {
        self.via(Flow::from_stage("recover_with_retries", move |input, output| RecoverWith {
            input,
            output,
            fallback,
            attempts,
            replacement: None,
        }))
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

struct RecoverWith<T, F> {
    input: Inlet<T>,
    output: Outlet<T>,
    fallback: F,
    attempts: u64,
    replacement: Option<Receiver<T>>,
}

impl<T: Send + 'static, M: 'static, F> GraphStage for RecoverWith<T, F>
where
    F: FnMut(StreamError) -> Result<Source<T, M>, StreamError> + 'static,
{
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.output.push(self.input.grab());
        Ok(())
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.input.try_pull();
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        let Some(replacement) = &mut self.replacement else { return Ok(()) };
        replacement.refresh(ctx.waker());
        match replacement.forward(&self.output, ctx.waker()) {
            None => Ok(()),
            Some(Ok(())) => self.on_upstream_finish(0, ctx),
            Some(Err(error)) => self.on_upstream_failure(0, error, ctx),
        }
    }

    fn on_upstream_failure(&mut self, _: usize, error: StreamError, ctx: &mut Context<Self>) -> StageResult {
        self.attempts = self.attempts.checked_sub(1).ok_or_else(|| error.clone())?;
        self.replacement = Some(ctx.run_source((self.fallback)(error)?, OnDrain::Drain)?);
        ctx.waker().wake_by_ref();
        Ok(())
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        if let Some(mut replacement) = self.replacement {
            replacement.cancel(CancelCause::of(outcome.err()));
        }
    }
}
