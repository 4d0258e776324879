//! Sources of elements that are at hand, made on demand, or due by the clock. A drain completes each.

use std::time::Duration;
use std::{iter, mem};

use futures::{StreamExt, stream};

use crate::interop::{OnError, poll_stream};
use crate::{BoxError, Context, GraphStage, Outlet, Source, StageResult, StreamError, TimerKey};

impl<Out: 'static> Source<Out> {
    /// Emits the items of a fresh clone of `items` on demand, and completes after the last.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).to_vec().await?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    #[allow(clippy::should_implement_trait, reason = "`FromIterator` cannot ask for `Clone`")]
    pub fn from_iter(items: impl IntoIterator<Item = Out> + Clone + Send + Sync + 'static) -> Self {
        iterate("from_iter", || items.into_iter())
    }

    /// Emits one element and completes.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::single(1).to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn single(element: Out) -> Self
    where
        Out: Clone + Send + Sync,
    {
        iterate("single", || iter::once(element))
    }

    /// Emits `element` on every demand, and never completes.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::repeat('a').take(2).to_vec().await?, ['a', 'a']);
    /// # Ok(()) }
    /// ```
    pub fn repeat(element: Out) -> Self
    where
        Out: Clone + Send + Sync,
    {
        iterate("repeat", || iter::repeat(element))
    }

    /// Completes at once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert!(Source::<u8>::empty().to_vec().await?.is_empty());
    /// # Ok(()) }
    /// ```
    pub fn empty() -> Self {
        Self::from_stage("empty", |_| Silent(Some(Ok(()))))
    }

    /// Fails at once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::<u8>::failed("no luck").to_vec().await.unwrap_err().to_string(), "no luck");
    /// # Ok(()) }
    /// ```
    pub fn failed(error: impl Into<BoxError>) -> Self {
        let error = StreamError::new(error);
        Self::from_stage("failed", |_| Silent(Some(Err(error))))
    }

    /// Never emits and never completes.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert!(Source::<u8>::never().take_within(Duration::from_millis(1)).to_vec().await?.is_empty());
    /// # Ok(()) }
    /// ```
    pub fn never() -> Self {
        Self::from_stage("never", |_| Silent(None))
    }

    /// On each demand, has `step` turn the state into the next state and an element. Completes when
    /// it returns `None`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let halves = Source::unfold(8, |n| (n > 1).then_some((n / 2, n)));
    /// assert_eq!(halves.to_vec().await?, [8, 4, 2]);
    /// # Ok(()) }
    /// ```
    pub fn unfold<S: Clone + Send + Sync + 'static>(
        state: S,
        mut step: impl FnMut(S) -> Option<(S, Out)> + Clone + Send + Sync + 'static,
    ) -> Self {
        let mut state = Some(state);
        let next = move || {
            let (next, element) = step(state.take()?)?;
            state = Some(next);
            Some(element)
        };
        iterate("unfold", || iter::from_fn(next))
    }

    /// Emits the output of the future that `start` makes, which is first polled on demand, and
    /// completes.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::future(|| async { 1 }).to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn future<Fut: Future<Output = Out> + 'static>(
        start: impl FnOnce() -> Fut + Clone + Send + Sync + 'static,
    ) -> Self {
        poll_stream("future", OnError::Fail, || Ok(stream::once(start()).map(Ok::<_, BoxError>)))
    }

    /// Emits `element` after `initial_delay` and then every `interval`, and never completes. A tick
    /// that finds no demand is skipped. With no initial delay, the first waits for demand until the
    /// second is due.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let ticks = Source::tick(Duration::ZERO, Duration::from_millis(2), "tick");
    /// assert_eq!(ticks.take(2).to_vec().await?, ["tick", "tick"]);
    /// # Ok(()) }
    /// ```
    pub fn tick(initial_delay: Duration, interval: Duration, element: Out) -> Self
    where
        Out: Clone + Send + Sync,
    {
        assert!(!interval.is_zero(), "`tick` needs an interval above zero");
        Self::from_stage("tick", move |output| Tick { output, element, initial_delay, interval, owed: false })
    }
}

fn iterate<I: Iterator + 'static>(
    name: &'static str,
    items: impl FnOnce() -> I + Clone + Send + Sync + 'static,
) -> Source<I::Item> {
    Source::from_stage(name, |output| Iterate { output, items: items() })
}

struct Iterate<I: Iterator> {
    output: Outlet<I::Item>,
    items: I,
}

impl<I: Iterator> Iterate<I> {
    /// An iterator that knows it is spent lets the stream complete without demand.
    #[inline]
    fn is_spent(&self) -> bool {
        self.items.size_hint().1 == Some(0)
    }
}

impl<I: Iterator + 'static> GraphStage for Iterate<I> {
    #[inline]
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        if self.is_spent() {
            self.output.complete();
        }
        Ok(())
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        while let Some(item) = self.items.next() {
            if !self.output.pass(item) || self.is_spent() || !self.output.keep_turn() {
                return self.pre_start(ctx);
            }
        }
        self.output.complete();
        Ok(())
    }
}

/// Emits nothing, and ends at once if it is told how.
pub(crate) struct Silent(pub(crate) Option<Result<(), StreamError>>);

impl GraphStage for Silent {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.0.take().into_iter().for_each(|end| ctx.end_stage(end));
        Ok(())
    }
}

struct Tick<T> {
    output: Outlet<T>,
    element: T,
    initial_delay: Duration,
    interval: Duration,
    /// Whether a tick at the very start, which no demand can precede, is still to be emitted.
    owed: bool,
}

const TICK: TimerKey = "tick";

impl<T: Clone + 'static> GraphStage for Tick<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.owed = self.initial_delay.is_zero();
        ctx.schedule_once(TICK, if self.owed { self.interval } else { self.initial_delay });
        Ok(())
    }

    fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.output.emit_all(mem::take(&mut self.owed).then(|| self.element.clone()));
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.owed = false;
        self.output.emit_all(self.output.is_available().then(|| self.element.clone()));
        ctx.schedule_once(TICK, self.interval);
        Ok(())
    }
}
