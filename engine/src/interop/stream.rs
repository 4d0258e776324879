//! Between a [`Source`] and a [`futures::Stream`].

use std::pin::Pin;
use std::task::{self, Poll};

use futures::{Stream, StreamExt};

use super::CAPACITY;
use crate::channel::{Credit, Receiver, Transmit};
use crate::once::Once;
use crate::{
    Attempt, BoxError, Context, EngineError, GraphStage, Outlet, Sink, Source, StageResult, StreamError,
};

impl<Out: 'static> Source<Out> {
    /// Polls `stream` on demand, emits its items and completes with it. Can be run once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_stream(futures::stream::iter(1..=2)).to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn from_stream(stream: impl Stream<Item = Out> + Send + 'static) -> Self {
        Self::from_try_stream(stream.map(Ok::<_, BoxError>))
    }

    /// Like [`from_stream`](Self::from_stream), but an `Err` is [supervised](crate::Supervision).
    /// To resume or restart is to poll on, so the stream must be one that goes on after an error.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let parsed = futures::stream::iter(["1", "x"].map(str::parse::<u8>));
    /// assert!(Source::from_try_stream(parsed).to_vec().await.is_err());
    /// # Ok(()) }
    /// ```
    pub fn from_try_stream<E: Into<BoxError>>(
        stream: impl Stream<Item = Result<Out, E>> + Send + 'static,
    ) -> Self {
        let stream = Once::new(stream);
        poll_stream("from_stream", OnError::Supervise, move || stream.take("from_stream"))
    }

    /// Like [`from_try_stream`](Self::from_try_stream), but each run has the stream that `open`
    /// makes, which need not be `Send`. An `Err` always fails the stream: for another try, use
    /// [`restart_with_backoff`](Self::restart_with_backoff).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_stream_with(|| futures::stream::iter(["1"].map(str::parse::<u8>)));
    /// assert_eq!(source.clone().concat(source).to_vec().await?, [1, 1]);
    /// # Ok(()) }
    /// ```
    pub fn from_stream_with<E: Into<BoxError>, S: Stream<Item = Result<Out, E>> + 'static>(
        open: impl FnOnce() -> S + Clone + Send + Sync + 'static,
    ) -> Self {
        poll_stream("from_stream", OnError::Fail, || Ok(open()))
    }
}

impl<Out: Send + 'static, Mat: 'static> Source<Out, Mat> {
    /// Runs this source on the [shared](crate::Materializer::shared) materializer into
    /// [`Sink::as_stream`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use futures::StreamExt;
    /// let mut numbers = Source::from_iter(1..).into_stream();
    /// assert_eq!(numbers.next().await.transpose()?, Some(1));
    /// # Ok(()) }
    /// ```
    pub fn into_stream(self) -> ElementStream<Out> {
        self.start_with(Sink::as_stream())
    }
}

impl<T: Send + 'static> Sink<T, ElementStream<T>> {
    /// Materializes a stream of the elements, and backpressures when that is 16 behind.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use futures::TryStreamExt;
    /// let numbers = Source::from_iter(1..=2).start_with(Sink::as_stream());
    /// assert_eq!(numbers.try_collect::<Vec<_>>().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn as_stream() -> Self {
        Transmit::sink("as_stream", Credit::window(CAPACITY), ElementStream)
    }
}

/// The elements of a running graph, and last its failure, if any. Dropping it cancels upstream.
#[must_use = "dropping the stream cancels the graph"]
pub struct ElementStream<T>(Receiver<T>);

impl<T> Stream for ElementStream<T> {
    type Item = Result<T, StreamError>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum OnError {
    Supervise,
    /// For a stream that may end with its error, where going on would pass for completion.
    Fail,
}

/// A source that polls the stream that `open` gives.
pub(crate) fn poll_stream<T: 'static, E: Into<BoxError>, S: Stream<Item = Result<T, E>> + 'static>(
    name: &'static str,
    on_error: OnError,
    open: impl FnOnce() -> Result<S, EngineError> + Clone + Send + Sync + 'static,
) -> Source<T> {
    Source::from_stage(name, move |output| PollStream {
        output,
        on_error,
        stream: open().map(Box::pin).map_err(StreamError::new),
    })
}

struct PollStream<T, S> {
    output: Outlet<T>,
    on_error: OnError,
    stream: Result<Pin<Box<S>>, StreamError>,
}

impl<T: 'static, E: Into<BoxError>, S: Stream<Item = Result<T, E>> + 'static> GraphStage
    for PollStream<T, S>
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        let stream = self.stream.as_mut().map_err(|error| error.clone())?;
        if self.output.is_available()
            && let Poll::Ready(item) = stream.poll_next_unpin(&mut ctx.task())
        {
            let attempt = match (item.transpose(), self.on_error) {
                (item, OnError::Supervise) => ctx.supervisor().attempt((), |()| item)?,
                (item, OnError::Fail) => Attempt::Done(item.map_err(Into::into)?),
            };
            match attempt {
                Attempt::Done(Some(item)) => self.output.push(item),
                Attempt::Done(None) => ctx.complete_stage(),
                // By way of a wake, so that endless errors cannot hold the thread.
                Attempt::Resume | Attempt::Restart => ctx.waker().wake_by_ref(),
            }
        }
        Ok(())
    }
}
