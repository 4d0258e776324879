//! Operators that run a source for each element.
//!
//! An inner source runs as an actor of its own on the stage's thread, under the same
//! [`Control`](crate::Control). It is work in flight, so a drain lets it run to its end.

use std::task::Poll;

use futures::StreamExt;
use futures::stream::SelectAll;

use crate::channel::Receiver;
use crate::interpreter::OnDrain;
use crate::{CancelCause, Chain, Context, Flow, GraphStage, Inlet, Outlet, Source, StageResult, StreamError};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits the elements of the source that `expand` gives for each element, one source after the
    /// other. Completes when upstream and the last source have, and fails if any of them does. A
    /// drain lets the running source finish.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_iter(1..=2).flat_map_concat(|n| Source::from_iter([n, n * 10]));
    /// assert_eq!(source.to_vec().await?, [1, 10, 2, 20]);
    /// # Ok(()) }
    /// ```
    pub fn flat_map_concat<T: Send + 'static, M: 'static>(
        self,
        expand: impl FnMut(Out) -> Source<T, M> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(flat_map("flat_map_concat", 1, expand))
    }

    /// Like [`flat_map_concat`](Self::flat_map_concat), but emits from any of up to `breadth` sources.
    /// Backpressures while that many are running.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_iter(1..=3).flat_map_merge(2, |n| Source::repeat(n).take(2));
    /// assert_eq!(source.to_vec().await?.iter().sum::<i32>(), 12);
    /// # Ok(()) }
    /// ```
    pub fn flat_map_merge<T: Send + 'static, M: 'static>(
        self,
        breadth: usize,
        expand: impl FnMut(Out) -> Source<T, M> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(flat_map("flat_map_merge", breadth, expand))
    }
}

fn flat_map<In: 'static, T: Send + 'static, M: 'static>(
    name: &'static str,
    breadth: usize,
    expand: impl FnMut(In) -> Source<T, M> + Clone + Send + Sync + 'static,
) -> Flow<In, T> {
    assert!(breadth > 0, "`{name}` needs a breadth of at least 1");
    Flow::from_stage(name, move |input, output| FlatMap {
        input,
        expand,
        breadth,
        inner: Confluence::new(output),
    })
}

/// Emits from any of a changing set of channels.
pub(crate) struct Confluence<T> {
    output: Outlet<T>,
    pub(crate) receivers: SelectAll<Receiver<T>>,
    /// Read ahead of demand, so that a channel's end is seen without any.
    next: Option<T>,
}

impl<T> Confluence<T> {
    pub(crate) fn new(output: Outlet<T>) -> Self {
        Self { output, receivers: SelectAll::new(), next: None }
    }

    /// Pushes an element if it can. An error is the failure of one channel; the others are intact.
    pub(crate) fn advance<S: GraphStage>(&mut self, ctx: &Context<S>) -> Result<(), StreamError> {
        loop {
            self.output.emit_all(self.next.take_if(|_| self.output.is_available()));
            if self.next.is_some() {
                return Ok(());
            }
            let Poll::Ready(Some(next)) = self.receivers.poll_next_unpin(&mut ctx.task()) else {
                return Ok(());
            };
            self.next = Some(next?);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.next.is_none() && self.receivers.is_empty()
    }

    pub(crate) fn cancel(mut self, outcome: Result<(), StreamError>) {
        let cause = CancelCause::of(outcome.err());
        self.receivers.iter_mut().for_each(|receiver| receiver.cancel(cause.clone()));
    }
}

struct FlatMap<In, T, F> {
    input: Inlet<In>,
    expand: F,
    breadth: usize,
    inner: Confluence<T>,
}

impl<In: 'static, T: Send + 'static, M: 'static, F: FnMut(In) -> Source<T, M> + 'static> GraphStage
    for FlatMap<In, T, F>
{
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.inner.receivers.push(ctx.run_source((self.expand)(self.input.grab()), OnDrain::Finish)?);
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.inner.advance(ctx)?;
        if self.input.is_closed() && self.inner.is_empty() {
            ctx.complete_stage();
        } else if self.inner.receivers.len() < self.breadth {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        self.inner.cancel(outcome);
    }
}
