//! Between a [`Sink`] and a [`futures::Sink`].

use std::pin::Pin;
use std::task::{self, Poll, ready};

use super::CAPACITY;
use crate::channel::{Credit, Receive, Sender};
use crate::once::Once;
use crate::{
    BoxError, CancelCause, Completion, Context, EngineError, GraphStage, Inlet, Keep, Promise, Sink, Source,
    StageResult, StreamError,
};

impl<In: 'static> Sink<In, Completion<()>> {
    /// Sends each element to `sink` and backpressures when that does. Flushes it as it goes, and
    /// closes it when upstream completes; a failure just drops it. Can be run once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use futures::StreamExt;
    /// let (sender, receiver) = futures::channel::mpsc::channel(8);
    /// Source::from_iter(1..=2).start_with(Sink::from_futures_sink(sender)).await?;
    /// assert_eq!(receiver.collect::<Vec<_>>().await, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn from_futures_sink(sink: impl futures::Sink<In, Error: Into<BoxError>> + Send + 'static) -> Self {
        const NAME: &str = "from_futures_sink";
        let sink = Once::new(sink);
        Self::from_stage_mat(NAME, move || {
            let (promise, completion) = Promise::new();
            let sink = sink.take(NAME).map(Box::pin).map_err(StreamError::new);
            (|input| Forward { input, sink, promise, unflushed: false }, completion)
        })
    }
}

impl<In: Send + 'static, Mat: 'static> Sink<In, Mat> {
    /// Runs [`Source::as_futures_sink`] into this sink on the
    /// [shared](crate::Materializer::shared) materializer.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use futures::SinkExt;
    /// let (mut sink, numbers) = Sink::seq().into_futures_sink();
    /// sink.send(1).await?;
    /// sink.close().await?;
    /// assert_eq!(numbers.await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn into_futures_sink(self) -> (ElementSink<In>, Mat) {
        Source::as_futures_sink().to_mat(self, Keep::both).start()
    }
}

impl<T: Send + 'static> Source<T, ElementSink<T>> {
    /// Materializes a sink that can be 16 elements ahead, and emits what is sent to it. Completes
    /// after them when that is closed or the graph is drained.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use futures::SinkExt;
    /// let (mut sink, first) = Source::as_futures_sink().to_mat(Sink::head(), Keep::both).start();
    /// sink.feed(1).await?;
    /// assert_eq!(first.await?, 1);
    /// # Ok(()) }
    /// ```
    pub fn as_futures_sink() -> Self {
        Receive::source("as_futures_sink", Credit::window(CAPACITY), ElementSink)
    }
}

/// The way into a running graph as a [`futures::Sink`]. Dropping it without closing it fails the
/// stream with [`EngineError::AbruptStop`].
#[must_use = "dropping the sink fails the graph"]
pub struct ElementSink<T>(Sender<T>);

impl<T> Unpin for ElementSink<T> {}

fn refusal(cause: CancelCause) -> StreamError {
    cause.into_failure().unwrap_or_else(|| StreamError::new(EngineError::Closed))
}

impl<T> futures::Sink<T> for ElementSink<T> {
    type Error = StreamError;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Result<(), StreamError>> {
        if self.0.is_ready(cx.waker()).map_err(refusal)? { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn start_send(mut self: Pin<&mut Self>, element: T) -> Result<(), StreamError> {
        self.0.send(element, task::Waker::noop()).map_err(refusal)
    }

    // Each element has crossed when it was sent.
    fn poll_flush(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Result<(), StreamError>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Result<(), StreamError>> {
        self.0.close(Ok(()));
        Poll::Ready(Ok(()))
    }
}

struct Forward<In, S> {
    input: Inlet<In>,
    sink: Result<Pin<Box<S>>, StreamError>,
    promise: Promise<()>,
    unflushed: bool,
}

impl<In: 'static, S: futures::Sink<In, Error: Into<BoxError>> + 'static> Forward<In, S> {
    /// Ready when the sink has been closed.
    fn advance(&mut self, flush: bool, cx: &mut task::Context<'_>) -> Poll<StageResult> {
        let mut sink = self.sink.as_mut().map_err(|error| error.clone())?.as_mut();
        if self.input.is_available() {
            ready!(sink.as_mut().poll_ready(cx)).map_err(Into::into)?;
            sink.as_mut().start_send(self.input.grab()).map_err(Into::into)?;
            if !std::mem::replace(&mut self.unflushed, true) {
                // One flush for all that comes in this round of events.
                cx.waker().wake_by_ref();
            }
        }
        if self.input.is_closed() {
            return sink.poll_close(cx).map_err(Into::into);
        }
        self.input.try_pull();
        if flush && self.unflushed {
            ready!(sink.poll_flush(cx)).map_err(Into::into)?;
            self.unflushed = false;
        }
        Poll::Pending
    }

    fn run(&mut self, flush: bool, ctx: &mut Context<Self>) -> StageResult {
        if self.advance(flush, &mut ctx.task())?.is_ready() {
            ctx.complete_stage();
        }
        Ok(())
    }
}

impl<In: 'static, S: futures::Sink<In, Error: Into<BoxError>> + 'static> GraphStage for Forward<In, S> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.set_keep_going(true);
        self.run(false, ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.run(false, ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.run(true, ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.run(false, ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        drop(self.sink);
        self.promise.settle(outcome);
    }
}
