//! The source that awaits each of its elements.

use std::pin::Pin;
use std::task::Poll;

use crate::{Attempt, BoxError, Context, GraphStage, Outlet, Source, StageResult};

impl<Out: 'static> Source<Out> {
    /// Like [`unfold`](Self::unfold) with an asynchronous step. An `Err` is
    /// [supervised](crate::Supervision): resuming tries the step again from the same state, and a
    /// restart goes back to the first. A drain drops a step that is under way.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let pages = Source::unfold_async(1, |page| async move { Ok::<_, BoxError>((page < 3).then_some((page + 1, page))) });
    /// assert_eq!(pages.to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn unfold_async<S: Clone + Send + Sync + 'static, E: Into<BoxError> + 'static, Fut>(
        state: S,
        step: impl FnMut(S) -> Fut + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Option<(S, Out)>, E>> + 'static,
    {
        Self::from_stage("unfold_async", |output| Unfold {
            output,
            state: Some(state),
            step,
            fresh: None,
            running: Box::pin(None),
        })
    }
}

struct Unfold<Out, S, F, Fut> {
    output: Outlet<Out>,
    /// Only a supervised stage keeps it while a step runs.
    state: Option<S>,
    step: F,
    /// What a restart goes back to, if the stage is supervised.
    fresh: Option<(Option<S>, F)>,
    running: Pin<Box<Option<Fut>>>,
}

impl<Out: 'static, S: Clone + 'static, E: Into<BoxError>, F, Fut> GraphStage for Unfold<Out, S, F, Fut>
where
    F: FnMut(S) -> Fut + Clone + 'static,
    Fut: Future<Output = Result<Option<(S, Out)>, E>> + 'static,
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.fresh = ctx.supervisor().is_set().then(|| (self.state.clone(), self.step.clone()));
        Ok(())
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if self.running.is_none() && self.output.is_available() {
            let state = if self.fresh.is_some() { self.state.clone() } else { self.state.take() };
            self.running.set(state.map(&mut self.step));
        }
        let polled = self.running.as_mut().as_pin_mut().map(|step| step.poll(&mut ctx.task()));
        let Some(Poll::Ready(result)) = polled else { return Ok(()) };
        self.running.set(None);
        match ctx.supervisor().attempt((), |()| result)? {
            Attempt::Done(Some((state, element))) => {
                self.state = Some(state);
                self.output.push(element);
            }
            Attempt::Done(None) => ctx.complete_stage(),
            // By way of a wake, so that endless errors cannot hold the thread.
            Attempt::Resume => ctx.waker().wake_by_ref(),
            Attempt::Restart => {
                if let Some(fresh) = self.fresh.clone() {
                    (self.state, self.step) = fresh;
                }
                ctx.waker().wake_by_ref();
            }
        }
        Ok(())
    }
}
