//! Between a [`Source`] and a [`futures::Stream`].

use std::pin::Pin;
use std::task::{self, Poll};

use futures::{Stream, StreamExt};

use super::CAPACITY;
use crate::channel::{Credit, Receiver, Transmit};
use crate::once::Once;
use crate::{BoxError, Context, EngineError, GraphStage, Outlet, Sink, Source, StageResult, StreamError};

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

    /// Like [`from_stream`](Self::from_stream), but fails at the first `Err`.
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
        poll_stream("from_stream", move || stream.take("from_stream"))
    }

    /// Like [`from_try_stream`](Self::from_try_stream), but each run has the stream that `open`
    /// makes, which need not be `Send`.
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
        poll_stream("from_stream", || Ok(open()))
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

/// A source that polls the stream that `open` gives.
pub(crate) fn poll_stream<T: 'static, E: Into<BoxError>, S: Stream<Item = Result<T, E>> + 'static>(
    name: &'static str,
    open: impl FnOnce() -> Result<S, EngineError> + Clone + Send + Sync + 'static,
) -> Source<T> {
    Source::from_stage(name, |output| PollStream {
        output,
        stream: open().map(Box::pin).map_err(StreamError::new),
    })
}

struct PollStream<T, S> {
    output: Outlet<T>,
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
            match item {
                Some(item) => self.output.push(item.map_err(Into::into)?),
                None => ctx.complete_stage(),
            }
        }
        Ok(())
    }
}
