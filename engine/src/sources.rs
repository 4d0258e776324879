//! Sources of elements that are at hand, made on demand, or due by the clock. A drain completes each.

use std::iter;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};

use crate::interop::poll_stream;
use crate::{Attempt, BoxError, Context, GraphStage, Outlet, Source, StageResult, StreamError, TimerKey};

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

    /// Like [`unfold`](Self::unfold) with an asynchronous step, whose `Err` fails the stream. A drain
    /// drops a step that is under way.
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
        mut step: impl FnMut(S) -> Fut + Clone + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Option<(S, Out)>, E>> + 'static,
    {
        let swap = |next: Result<Option<(S, Out)>, E>| {
            next.map(|next| next.map(|(state, element)| (element, state)))
        };
        poll_stream("unfold_async", move || Ok(stream::try_unfold(state, move |state| step(state).map(swap))))
    }

    /// Opens a resource for each run, and emits what `read` gives on demand until that is `None`.
    /// However the stream ends, the resource goes to `close`. An error from `read` is
    /// [supervised](crate::Supervision), where a restart closes the resource and opens another.
    ///
    /// The calls block the island's thread, so give slow ones a [`Materializer`](crate::Materializer)
    /// of their own.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use std::io::{BufRead, Cursor};
    /// let lines = Source::unfold_resource(|| Ok(Cursor::new("a\nb").lines()), |lines| lines.next().transpose(), drop);
    /// assert_eq!(lines.to_vec().await?, ["a", "b"]);
    /// # Ok(()) }
    /// ```
    pub fn unfold_resource<R: 'static, E: Into<BoxError> + 'static>(
        open: impl FnMut() -> Result<R, E> + Clone + Send + Sync + 'static,
        read: impl FnMut(&mut R) -> Result<Option<Out>, E> + Clone + Send + Sync + 'static,
        close: impl FnMut(R) + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::from_stage("unfold_resource", |output| Resource { output, open, read, close, resource: None })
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
        poll_stream("future", || Ok(stream::once(start()).map(Ok::<_, BoxError>)))
    }

    /// Emits `element` after `initial_delay` and then every `interval`, and never completes. A tick
    /// that finds no demand is skipped.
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
        Self::from_stage("tick", move |output| Tick { output, element, initial_delay, interval })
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

impl<I: Iterator + 'static> GraphStage for Iterate<I> {
    // An iterator that knows it is spent lets the stream complete without demand.
    #[inline]
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        if self.items.size_hint().1 == Some(0) {
            self.output.complete();
        }
        Ok(())
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        match self.items.next() {
            Some(item) => self.output.push(item),
            None => self.output.complete(),
        }
        self.pre_start(ctx)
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

struct Resource<Out, R, Open, Read, Close> {
    output: Outlet<Out>,
    open: Open,
    read: Read,
    close: Close,
    resource: Option<R>,
}

impl<Out: 'static, R: 'static, E: Into<BoxError>, Open, Read, Close> GraphStage
    for Resource<Out, R, Open, Read, Close>
where
    Open: FnMut() -> Result<R, E> + 'static,
    Read: FnMut(&mut R) -> Result<Option<Out>, E> + 'static,
    Close: FnMut(R) + 'static,
{
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        self.resource.take().into_iter().for_each(&mut self.close);
        self.resource = Some((self.open)().map_err(Into::into)?);
        Ok(())
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let Some(resource) = self.resource.as_mut().filter(|_| self.output.is_available()) else {
            return Ok(());
        };
        match ctx.supervisor().attempt((), |()| (self.read)(resource))? {
            Attempt::Done(Some(element)) => self.output.push(element),
            Attempt::Done(None) => ctx.complete_stage(),
            // By way of the event queue, so that endless errors cannot hold the thread.
            Attempt::Resume => ctx.waker().wake_by_ref(),
            Attempt::Restart => {
                ctx.waker().wake_by_ref();
                return self.pre_start(ctx);
            }
        }
        Ok(())
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn post_stop(self, _: Result<(), StreamError>) {
        self.resource.into_iter().for_each(self.close);
    }
}

struct Tick<T> {
    output: Outlet<T>,
    element: T,
    initial_delay: Duration,
    interval: Duration,
}

const TICK: TimerKey = "tick";

impl<T: Clone + 'static> GraphStage for Tick<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.schedule_once(TICK, self.initial_delay);
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.output.emit_all(self.output.is_available().then(|| self.element.clone()));
        ctx.schedule_once(TICK, self.interval);
        Ok(())
    }
}
