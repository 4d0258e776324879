//! The two ends of a stream under a test's control. An expectation that is not met panics.

use std::fmt::Debug;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use tokio::time::timeout;

use super::patiently;
use crate::channel::{Credit, Receive, Receiver, Sender, Transmit};
use crate::{BoxError, CancelCause, Flow, Keep, Sink, Source, StreamError};

/// Starts `flow` between two probes.
pub fn probe<In: Send + 'static, Out: Send + 'static, Mat: 'static>(
    flow: Flow<In, Out, Mat>,
) -> (SourceProbe<In>, SinkProbe<Out>) {
    source_probe().via(flow).to_mat(sink_probe(), Keep::both).start()
}

/// A source that emits what the test says.
pub fn source_probe<T: Send + 'static>() -> Source<T, SourceProbe<T>> {
    Receive::source("source_probe", Credit::OnDemand, SourceProbe)
}

/// A sink that asks for what the test says.
pub fn sink_probe<T: Send + 'static>() -> Sink<T, SinkProbe<T>> {
    Transmit::sink("sink_probe", Credit::Window { size: 0, refill: 1 }, SinkProbe)
}

/// The test's end of a [`source_probe`]. Dropping it fails a stream that is still open.
pub struct SourceProbe<T>(Sender<T>);

impl<T> SourceProbe<T> {
    /// Waits for demand, and emits `element`.
    pub async fn send_next(&mut self, element: T) {
        self.expect_request().await;
        // A cancellation that has just come is for `expect_cancellation` to find.
        let _ = self.0.send(element, Waker::noop());
    }

    /// Completes the stream.
    pub fn send_complete(&mut self) {
        self.0.close(Ok(()));
    }

    /// Fails the stream.
    pub fn send_error(&mut self, error: impl Into<BoxError>) {
        self.0.close(Err(StreamError::new(error)));
    }

    /// Waits until downstream wants an element.
    pub async fn expect_request(&mut self) {
        if let Err(cause) = patiently("a request", self.signal()).await {
            panic!("expected a request, but downstream cancelled: {cause:?}");
        }
    }

    /// Checks that downstream neither asks nor cancels for `period`.
    pub async fn expect_no_request(&mut self, period: Duration) {
        if let Ok(signal) = timeout(period, self.signal()).await {
            panic!(
                "expected silence, but got {}",
                if signal.is_ok() { "a request" } else { "a cancellation" }
            );
        }
    }

    /// Waits until downstream cancels, and returns why.
    pub async fn expect_cancellation(&mut self) -> CancelCause {
        let cancelled = poll_fn(|cx| self.0.exchange(cx.waker()).err().map_or(Poll::Pending, Poll::Ready));
        patiently("a cancellation", cancelled).await
    }

    async fn signal(&mut self) -> Result<(), CancelCause> {
        poll_fn(|cx| if self.0.is_ready(cx.waker())? { Poll::Ready(Ok(())) } else { Poll::Pending }).await
    }
}

/// The test's end of a [`sink_probe`]. Dropping it cancels the stream.
pub struct SinkProbe<T>(Receiver<T>);

impl<T> SinkProbe<T> {
    /// Asks for `count` more elements.
    pub fn request(&mut self, count: u64) {
        self.0.grant(count);
    }

    /// Cancels, as a sink that is satisfied.
    pub fn cancel(&mut self) {
        self.0.cancel(CancelCause::Satisfied);
    }

    /// Cancels, as a sink that has failed.
    pub fn cancel_with(&mut self, error: impl Into<BoxError>) {
        self.0.cancel(CancelCause::Failed(StreamError::new(error)));
    }

    /// Waits for whatever comes next: an element, completion (`Ok(None)`) or failure.
    pub async fn receive(&mut self) -> Result<Option<T>, StreamError> {
        patiently("an element or the end", self.signal()).await
    }

    async fn signal(&mut self) -> Result<Option<T>, StreamError> {
        poll_fn(|cx| {
            self.0.refresh(cx.waker());
            let element = self.0.pop().map(|element| Ok(Some(element)));
            element.or_else(|| Some(self.0.end()?.map(|()| None))).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl<T: Debug> SinkProbe<T> {
    /// Waits for an element that was requested, and returns it.
    pub async fn next(&mut self) -> T {
        match self.receive().await {
            Ok(Some(element)) => element,
            other => panic!("expected an element, but got {}", describe(&other)),
        }
    }

    /// Waits for `count` elements that were requested, and returns them.
    pub async fn next_n(&mut self, count: usize) -> Vec<T> {
        let mut elements = Vec::new();
        while elements.len() < count {
            elements.push(self.next().await);
        }
        elements
    }

    /// Waits for completion.
    pub async fn expect_complete(&mut self) {
        let signal = self.receive().await;
        assert!(matches!(signal, Ok(None)), "expected completion, but got {}", describe(&signal));
    }

    /// Waits for a failure, and returns it.
    pub async fn expect_error(&mut self) -> StreamError {
        match self.receive().await {
            Err(error) => error,
            other => panic!("expected a failure, but got {}", describe(&other)),
        }
    }

    /// Checks that nothing comes for `period`.
    pub async fn expect_no_message(&mut self, period: Duration) {
        if let Ok(signal) = timeout(period, self.signal()).await {
            panic!("expected silence, but got {}", describe(&signal));
        }
    }
}

impl<T: Debug + PartialEq> SinkProbe<T> {
    /// Waits for an element that was requested, and checks it.
    pub async fn expect_next(&mut self, expected: T) {
        assert_eq!(self.next().await, expected);
    }

    /// Asks for one element, and checks it.
    pub async fn request_next(&mut self, expected: T) {
        self.request(1);
        self.expect_next(expected).await;
    }

    /// Waits for these elements, which were requested, in any order.
    pub async fn expect_next_unordered(&mut self, expected: impl IntoIterator<Item = T>) {
        let mut missing = Vec::from_iter(expected);
        while !missing.is_empty() {
            let element = self.next().await;
            let found = missing.iter().position(|wanted| *wanted == element);
            missing.swap_remove(
                found.unwrap_or_else(|| panic!("expected one of {missing:?}, but got {element:?}")),
            );
        }
    }
}

fn describe<T: Debug>(signal: &Result<Option<T>, StreamError>) -> String {
    match signal {
        Ok(Some(element)) => format!("the element {element:?}"),
        Ok(None) => "completion".to_owned(),
        Err(error) => format!("the failure `{error}`"),
    }
}
