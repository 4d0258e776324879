//! The one stage behind every `map_async`.

use std::collections::VecDeque;
use std::slice;
use std::task::Poll;

use super::running::Running;
use crate::interpreter::Direct;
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
        running: Running::new(),
        results: VecDeque::new(),
        emitted: 0,
    })
}

/// What is remembered beside a future.
struct Job<In> {
    number: usize,
    /// The element, if a failure would divert it.
    kept: Option<In>,
}

struct MapAsync<In, S: Start<In>, Out, Settle> {
    input: Inlet<In>,
    output: Outlet<Out>,
    starter: S,
    settle: Settle,
    parallelism: usize,
    order: Order,
    running: Running<S::Future, Job<In>>,
    /// In the order of emission: `Pending` keeps a running job's place, and `None` is a dropped one.
    results: VecDeque<Poll<Option<Out>>>,
    /// The number of the job at the front of `results`.
    emitted: usize,
}

impl<In: 'static, S: Start<In>, Out: 'static, Settle> MapAsync<In, S, Out, Settle>
where
    Settle: Fn(Output<In, S>) -> Result<Out, BoxError> + 'static,
{
    /// Gives nothing for an element that supervision drops.
    #[inline]
    fn judge(
        &mut self,
        kept: Option<In>,
        output: Output<In, S>,
        ctx: &Context<Self>,
    ) -> Result<Option<Out>, BoxError> {
        Ok(match ctx.supervisor().judge(kept, (self.settle)(output))? {
            Attempt::Done(element) => Some(element),
            Attempt::Resume => None,
            Attempt::Restart => {
                self.starter.restart();
                None
            }
        })
    }

    #[inline(always)]
    fn occupied(&self) -> usize {
        self.results.len() + if self.order == Order::Ready { self.running.len() } else { 0 }
    }

    fn emit_results(&mut self) {
        while let Some(Poll::Ready(result)) = self.results.front_mut()
            && (result.is_none() || self.output.is_available())
        {
            let wants_more = result.take().is_some_and(|result| self.output.pass(result));
            self.results.pop_front();
            self.emitted = self.emitted.wrapping_add(1);
            if wants_more && matches!(self.results.front(), Some(Poll::Ready(_))) {
                self.output.keep_turn();
            }
        }
    }

    fn advance(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.emit_results();
        if self.occupied() == 0 && self.input.is_closed() {
            ctx.complete_stage();
        } else if self.occupied() < self.parallelism {
            self.input.try_pull();
        }
        Ok(())
    }
}

impl<In: 'static, S: Start<In>, Out: 'static, Settle> Direct for MapAsync<In, S, Out, Settle>
where
    Settle: Fn(Output<In, S>) -> Result<Out, BoxError> + 'static,
{
    type In = In;

    fn inputs(&self) -> &[Inlet<In>] {
        slice::from_ref(&self.input)
    }

    #[inline(always)]
    fn accept(&mut self, _: usize, element: In, ctx: &mut Context<Self>) -> Result<bool, BoxError> {
        let (number, kept) = (self.emitted.wrapping_add(self.results.len()), ctx.supervisor().keep(&element));
        match self.running.start(self.starter.start(element), Job { number, kept }, ctx.waker()) {
            Some((job, output)) => match self.judge(job.kept, output, ctx)? {
                Some(result) if self.results.is_empty() && self.output.is_available() => {
                    self.output.pass(result);
                }
                result => {
                    self.results.push_back(Poll::Ready(result));
                    self.emit_results();
                }
            },
            None if self.order == Order::Input => self.results.push_back(Poll::Pending),
            None => {}
        }
        Ok(self.occupied() < self.parallelism)
    }
}

impl<In: 'static, S: Start<In>, Out: 'static, Settle> GraphStage for MapAsync<In, S, Out, Settle>
where
    Settle: Fn(Output<In, S>) -> Result<Out, BoxError> + 'static,
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    // Futures advance without demand too: one may hold what another stream is waiting for.
    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.running.collect_woken();
        while let Some((Job { number, kept }, output)) = self.running.next() {
            let result = Poll::Ready(self.judge(kept, output, ctx)?);
            match self.order {
                Order::Input => self.results[number.wrapping_sub(self.emitted)] = result,
                Order::Ready => self.results.push_back(result),
            }
        }
        self.advance(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }
}
