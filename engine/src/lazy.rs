//! A sink that is built only if an element comes for it.

use std::task::Poll;

use futures::FutureExt;

use crate::channel::{Receive, Sender};
use crate::interpreter::OnDrain;
use crate::{Completion, Context, GraphStage, Inlet, Keep, Promise, Sink, StageResult, StreamError};

impl<In: Send + 'static, T: Send + 'static> Sink<In, Completion<Option<T>>> {
    /// Runs the sink that `create` makes once the first element is here, and gives its result, or
    /// `None` if upstream completes without one. Backpressures and cancels when that sink does.
    ///
    /// A graph that is run often can keep its seldom used part here, at the cost of one stage.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=2).start_with(Sink::lazy(Sink::seq)).await?, Some(vec![1, 2]));
    /// assert_eq!(Source::<u8>::empty().start_with(Sink::lazy(Sink::seq)).await?, None);
    /// # Ok(()) }
    /// ```
    pub fn lazy(create: impl FnOnce() -> Sink<In, Completion<T>> + Clone + Send + Sync + 'static) -> Self {
        Self::from_stage_mat("lazy", move || {
            let ((promise, completion), create) = (Promise::new(), Some(create.clone()));
            (|input| Lazy { input, create, inner: None, result: None, promise }, completion)
        })
    }
}

struct Lazy<In, T, F> {
    input: Inlet<In>,
    create: Option<F>,
    inner: Option<(Sender<In>, Completion<T>)>,
    result: Option<T>,
    promise: Promise<Option<T>>,
}

impl<In: Send + 'static, T: 'static, F> GraphStage for Lazy<In, T, F>
where
    F: FnOnce() -> Sink<In, Completion<T>> + 'static,
{
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        self.input.pull();
        Ok(())
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if let Some(create) = self.create.take() {
            let graph = Receive::from_outer().to_mat(create(), Keep::both);
            let (sender, _) = self.inner.insert(ctx.run_inner(&graph, OnDrain::Finish)?);
            ctx.show(sender.crossing());
            ctx.set_keep_going(true);
        }
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        let Some((sender, completion)) = &mut self.inner else { return Ok(()) };
        match sender.forward(&self.input, ctx.waker()) {
            Ok(()) if self.input.is_exhausted() => sender.close(Ok(())),
            Ok(()) => {}
            Err(cause) => self.input.cancel(cause),
        }
        if let Poll::Ready(result) = completion.poll_unpin(&mut ctx.task()) {
            self.result = Some(result?);
            ctx.complete_stage();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        if let Some((mut sender, _)) = self.inner {
            sender.close(outcome.clone());
        }
        self.promise.settle(outcome.map(|()| self.result));
    }
}
