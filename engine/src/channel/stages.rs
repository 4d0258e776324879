//! The stages that join a channel to an island, and the inner graphs that are made with them.

use std::slice;
use std::task::Waker;

use super::{Credit, Receiver, Sender, channel};
use crate::interpreter::{Direct, OnDrain};
use crate::once::Once;
use crate::{
    BoxError, CancelCause, Context, EngineError, GraphStage, Inlet, Keep, Outlet, Sink, Source, StageResult,
    StreamError,
};

/// A sink that sends into a channel.
pub(crate) struct Transmit<T> {
    pub(crate) input: Inlet<T>,
    pub(crate) sender: Sender<T>,
}

impl<T: Send + 'static> Transmit<T> {
    /// A sink that materializes `wrap` of the receiver of its elements.
    pub(crate) fn sink<M: 'static>(
        name: &'static str,
        credit: Credit,
        wrap: impl Fn(Receiver<T>) -> M + Send + Sync + 'static,
    ) -> Sink<T, M> {
        Sink::from_stage_mat(name, move || {
            let (sender, receiver) = channel(credit);
            (|input| Self { input, sender }, wrap(receiver))
        })
    }

    /// The sink of an inner graph, which runs only as far as its stage asks.
    pub(crate) fn to_outer() -> Sink<T, Receiver<T>> {
        Self::sink("to_outer", Credit::OnDemand, |receiver| receiver)
    }

    /// Sends the batch, and returns whether there is credit for more.
    fn exchange(&mut self, ctx: &mut Context<Self>) -> bool {
        self.sender.is_ready(ctx.waker()).unwrap_or_else(|cause| {
            ctx.end_stage(cause.into_result());
            false
        })
    }
}

impl<T: Send + 'static> Direct for Transmit<T> {
    type In = T;

    fn inputs(&self) -> &[Inlet<T>] {
        slice::from_ref(&self.input)
    }

    #[inline]
    fn accept(&mut self, _: usize, element: T, ctx: &mut Context<Self>) -> Result<bool, BoxError> {
        let first = self.sender.buffer(element);
        if !self.sender.has_credit() {
            return Ok(self.exchange(ctx));
        }
        if first {
            // The batch crosses after this round of events.
            ctx.waker().wake_by_ref();
        }
        Ok(true)
    }
}

impl<T: Send + 'static> GraphStage for Transmit<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        ctx.show(self.sender.crossing());
        self.on_wake(ctx)
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if self.exchange(ctx) {
            self.input.try_pull();
        }
        Ok(())
    }

    fn post_stop(mut self, outcome: Result<(), StreamError>) {
        self.sender.close(outcome);
    }
}

/// A source that emits from a channel.
pub(crate) struct Receive<T> {
    output: Outlet<T>,
    receiver: Receiver<T>,
    /// The sender is a part of the same run, so a drain arrives as its completion.
    internal: bool,
    failure_overtakes: bool,
}

impl<T: Send + 'static> Receive<T> {
    /// The downstream half of an async boundary.
    pub(crate) fn of_boundary(output: Outlet<T>, receiver: Receiver<T>) -> Self {
        Self { output, receiver, internal: true, failure_overtakes: true }
    }

    fn of_outsider(output: Outlet<T>, receiver: Receiver<T>) -> Self {
        Self { output, receiver, internal: false, failure_overtakes: false }
    }

    /// A source that materializes `wrap` of the sender of its elements.
    pub(crate) fn source<M: 'static>(
        name: &'static str,
        credit: Credit,
        wrap: impl Fn(Sender<T>) -> M + Send + Sync + 'static,
    ) -> Source<T, M> {
        Source::from_stage_mat(name, move || {
            let (sender, receiver) = channel(credit);
            (|output| Self::of_outsider(output, receiver), wrap(sender))
        })
    }

    /// The source of an inner graph, which its stage feeds.
    pub(crate) fn from_outer() -> Source<T, Sender<T>> {
        Source::from_stage_mat("from_outer", || {
            let (sender, receiver) = channel(Credit::OnDemand);
            (|output| Self { output, receiver, internal: true, failure_overtakes: false }, sender)
        })
    }

    /// A sender, and the source of what it sends, which can be run once.
    pub(crate) fn substream() -> (Sender<T>, Source<T>) {
        const NAME: &str = "substream";
        let (sender, receiver) = channel(Credit::OnDemand);
        let receiver = Once::new(receiver);
        let source = Source::from_stage(NAME, move |output| {
            let receiver = receiver.take(NAME).unwrap_or_else(|error| {
                let (mut sender, failed) = channel(Credit::OnDemand);
                sender.close(Err(StreamError::new(error)));
                failed
            });
            Self::of_outsider(output, receiver)
        });
        (sender, source)
    }

    #[inline]
    fn advance(&mut self, ctx: &mut Context<Self>) -> StageResult {
        loop {
            if self.failure_overtakes
                && let Some(error) = self.receiver.failure()
            {
                return Err(error.clone().into());
            }
            let element = if self.output.is_available() { self.receiver.take(ctx.waker()) } else { None };
            let wants_more = element.is_some_and(|element| self.output.pass(element));
            if let Some(end) = self.receiver.end() {
                ctx.end_stage(end);
                return Ok(());
            }
            if !wants_more || !self.output.keep_turn() {
                return Ok(());
            }
        }
    }
}

impl<T: Send + 'static> GraphStage for Receive<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.show(self.receiver.crossing());
        self.on_wake(ctx)
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.receiver.refresh(ctx.waker());
        self.advance(ctx)
    }

    fn on_drain(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if !self.internal {
            self.receiver.drain();
        }
        self.on_wake(ctx)
    }

    fn post_stop(mut self, outcome: Result<(), StreamError>) {
        self.receiver.cancel(CancelCause::of(outcome.err()));
    }
}

impl<S: GraphStage> Context<S> {
    /// Runs `source` as an inner graph, and gives the receiver of its elements.
    pub(crate) fn run_source<T: Send + 'static, M: 'static>(
        &mut self,
        source: Source<T, M>,
        on_drain: OnDrain,
    ) -> Result<Receiver<T>, EngineError> {
        let receiver = self.run_inner(&source.to_mat(Transmit::to_outer(), Keep::right), on_drain)?;
        self.show(receiver.crossing());
        Ok(receiver)
    }
}

impl<T> Receiver<T> {
    /// Pushes an element if `output` wants one. Returns how the stream ended, once it has.
    #[inline]
    pub(crate) fn forward(&mut self, output: &Outlet<T>, waker: &Waker) -> Option<Result<(), StreamError>> {
        if output.is_available()
            && let Some(element) = self.take(waker)
        {
            output.push(element);
        }
        self.end()
    }
}

impl<T> Sender<T> {
    /// Sends the element that `input` holds and pulls the next, as far as there is credit.
    pub(crate) fn forward(&mut self, input: &Inlet<T>, waker: &Waker) -> Result<(), CancelCause> {
        if self.is_ready(waker)?
            && let Some(element) = input.try_grab()
        {
            self.send(element, waker)?;
        }
        if self.has_credit() {
            input.pull_if_idle();
        }
        Ok(())
    }
}
