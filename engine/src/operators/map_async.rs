//! Operators that run a future for each element.

use std::collections::VecDeque;
use std::task::Poll;

use futures::stream::{FuturesOrdered, FuturesUnordered};
use futures::{Stream, StreamExt};

use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Runs up to `parallelism` futures on the island's thread and emits their outputs in the order
    /// of the input. Backpressures while that many are running or waiting to be emitted.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..=3).map_async(2, |n| async move { n + 1 });
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [2, 3, 4]);
    /// # Ok(()) }
    /// ```
    pub fn map_async<Fut: Future + 'static>(
        self,
        parallelism: usize,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Fut::Output, Mat> {
        self.via(map_async::<_, _, FuturesOrdered<Fut>>("map_async", parallelism, start))
    }

    /// Like [`map_async`](Self::map_async), but emits each output as soon as it is ready.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter([7, 7]).map_async_unordered(2, |n| async move { n + 1 });
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [8, 8]);
    /// # Ok(()) }
    /// ```
    pub fn map_async_unordered<Fut: Future + 'static>(
        self,
        parallelism: usize,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Fut::Output, Mat> {
        self.via(map_async::<_, _, FuturesUnordered<Fut>>("map_async_unordered", parallelism, start))
    }
}

fn map_async<In: 'static, Fut, Set>(
    name: &'static str,
    parallelism: usize,
    start: impl FnMut(In) -> Fut + Clone + Send + Sync + 'static,
) -> Flow<In, Set::Item>
where
    Set: Stream + Extend<Fut> + Default + Unpin + 'static,
{
    assert!(parallelism > 0, "`{name}` needs a parallelism of at least 1");
    Flow::from_stage(name, move |input, output| MapAsync {
        input,
        output,
        start,
        running: Set::default(),
        finished: VecDeque::new(),
        occupied: 0,
        parallelism,
    })
}

struct MapAsync<In, F, Set: Stream> {
    input: Inlet<In>,
    output: Outlet<Set::Item>,
    start: F,
    running: Set,
    finished: VecDeque<Set::Item>,
    /// Futures that are running, and outputs that are not emitted yet.
    occupied: usize,
    parallelism: usize,
}

impl<In: 'static, Fut, F, Set> GraphStage for MapAsync<In, F, Set>
where
    F: FnMut(In) -> Fut + 'static,
    Set: Stream + Extend<Fut> + Unpin + 'static,
{
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.running.extend([(self.start)(self.input.grab())]);
        self.occupied += 1;
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_available()
            && let Some(element) = self.finished.pop_front()
        {
            self.output.push(element);
            self.occupied -= 1;
        }
        if self.input.is_closed() && self.occupied == 0 {
            ctx.complete_stage();
        } else if self.occupied < self.parallelism {
            self.input.try_pull();
        }
        Ok(())
    }

    // Futures advance without demand too: one may hold what another stream is waiting for.
    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        while let Poll::Ready(Some(element)) = self.running.poll_next_unpin(&mut ctx.task()) {
            self.finished.push_back(element);
        }
        self.on_pull(0, ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}
