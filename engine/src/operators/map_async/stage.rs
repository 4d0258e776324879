//! The one stage behind every `map_async`.

use std::collections::VecDeque;
use std::pin::Pin;
use std::task::{self, Poll, Waker, ready};

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::{Attempt, BoxError, Context, Flow, GraphStage, Inlet, Outlet, StageResult};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Input,
    Ready,
}

/// Makes the future for each element.
pub(super) trait Start<In>: 'static {
    type Future: Future + 'static;

    fn start(&mut self, element: In) -> Self::Future;
    /// Forgets what the user's closure has gathered.
    fn restart(&mut self);
}

/// A user's closure, and the clone that a restart goes back to.
pub(super) struct Restartable<F> {
    current: F,
    fresh: F,
}

impl<F: Clone> Restartable<F> {
    pub(super) fn new(fresh: F) -> Self {
        Self { current: fresh.clone(), fresh }
    }
}

impl<In, Fut: Future + 'static, F: FnMut(In) -> Fut + Clone + 'static> Start<In> for Restartable<F> {
    type Future = Fut;

    fn start(&mut self, element: In) -> Fut {
        (self.current)(element)
    }

    fn restart(&mut self) {
        self.current = self.fresh.clone();
    }
}

type Output<In, S> = <<S as Start<In>>::Future as Future>::Output;

/// `settle` tells a future's result from its failure.
pub(super) fn map_async<In: 'static, S: Start<In>, Out: 'static>(
    name: &'static str,
    parallelism: usize,
    order: Order,
    starter: impl FnOnce() -> S + Clone + Send + Sync + 'static,
    settle: impl Fn(Output<In, S>) -> Result<Out, BoxError> + Clone + Send + Sync + 'static,
) -> Flow<In, Out> {
    assert!(parallelism > 0, "`{name}` needs a parallelism of at least 1");
    Flow::from_stage(name, move |input, output| MapAsync {
        input,
        output,
        starter: starter(),
        settle,
        parallelism,
        order,
        running: FuturesUnordered::new(),
        spare: None,
        results: VecDeque::new(),
        emitted: 0,
    })
}

/// A place for a future, which can be used again.
type Berth<Fut> = Pin<Box<Option<Fut>>>;

struct Job<In, Fut> {
    future: Berth<Fut>,
    number: usize,
    /// The element, if a failure would divert it.
    kept: Option<In>,
}

impl<In, Fut> Unpin for Job<In, Fut> {}

impl<In, Fut: Future> Future for Job<In, Fut> {
    type Output = (usize, Option<In>, Fut::Output);

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        let output = ready!(self.future.as_mut().as_pin_mut().expect("a job ends once").poll(cx));
        self.future.set(None);
        Poll::Ready((self.number, self.kept.take(), output))
    }
}

struct MapAsync<In, S: Start<In>, Out, Settle> {
    input: Inlet<In>,
    output: Outlet<Out>,
    starter: S,
    settle: Settle,
    parallelism: usize,
    order: Order,
    running: FuturesUnordered<Job<In, S::Future>>,
    spare: Option<Berth<S::Future>>,
    /// In the order of emission: `Pending` keeps a running job's place, and `None` is a dropped one.
    results: VecDeque<Poll<Option<Out>>>,
    /// The number of the job at the front of `results`.
    emitted: usize,
}

impl<In: 'static, S: Start<In>, Out: 'static, Settle> MapAsync<In, S, Out, Settle>
where
    Settle: Fn(Output<In, S>) -> Result<Out, BoxError> + 'static,
{
    #[inline]
    fn finish(
        &mut self,
        (number, kept, output): (usize, Option<In>, Output<In, S>),
        ctx: &Context<Self>,
    ) -> StageResult {
        let result = Poll::Ready(match ctx.supervisor().judge(kept, (self.settle)(output))? {
            Attempt::Done(element) => Some(element),
            Attempt::Resume => None,
            Attempt::Restart => {
                self.starter.restart();
                None
            }
        });
        match self.order {
            Order::Input => self.results[number.wrapping_sub(self.emitted)] = result,
            Order::Ready => self.results.push_back(result),
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, ctx: &mut Context<Self>) -> StageResult {
        while let Some(Poll::Ready(result)) = self.results.front_mut()
            && (result.is_none() || self.output.is_available())
        {
            self.output.emit_all(result.take());
            self.results.pop_front();
            self.emitted = self.emitted.wrapping_add(1);
        }
        let occupied = self.results.len() + if self.order == Order::Ready { self.running.len() } else { 0 };
        if occupied == 0 && self.input.is_closed() {
            ctx.complete_stage();
        } else if occupied < self.parallelism {
            self.input.try_pull();
        }
        Ok(())
    }
}

impl<In: 'static, S: Start<In>, Out: 'static, Settle> GraphStage for MapAsync<In, S, Out, Settle>
where
    Settle: Fn(Output<In, S>) -> Result<Out, BoxError> + 'static,
{
    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let element = self.input.grab();
        let (number, kept) = (self.emitted.wrapping_add(self.results.len()), ctx.supervisor().keep(&element));
        let mut job = Job { future: self.spare.take().unwrap_or_else(|| Box::pin(None)), number, kept };
        job.future.set(Some(self.starter.start(element)));
        if self.order == Order::Input {
            self.results.push_back(Poll::Pending);
        }
        // A future that is ready at once needs no waker and no allocation. Any other is polled again
        // right away, with a waker of its own.
        match Pin::new(&mut job).poll(&mut task::Context::from_waker(Waker::noop())) {
            Poll::Ready(finished) => {
                self.spare = Some(job.future);
                self.finish(finished, ctx)?;
                self.advance(ctx)
            }
            Poll::Pending => {
                self.running.push(job);
                self.on_wake(ctx)
            }
        }
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    // Futures advance without demand too: one may hold what another stream is waiting for.
    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        while let Poll::Ready(Some(finished)) = self.running.poll_next_unpin(&mut ctx.task()) {
            self.finish(finished, ctx)?;
        }
        self.advance(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }
}
