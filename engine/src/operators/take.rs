//! Operators that end a stream early. They complete downstream and cancel upstream.

use std::pin::Pin;
use std::slice;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;

use crate::interpreter::Direct;
use crate::{BoxError, Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult, StreamError};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits the first `count` elements, and completes with the last of them.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..).take(2).to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn take(self, count: u64) -> Self {
        self.via(Flow::from_stage("take", move |input, output| Take {
            input,
            output,
            left: count,
            matches: |_: &Out| true,
        }))
    }

    /// Emits elements while they match, and completes at the first that does not.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..).take_while(|n| *n < 3).to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn take_while(self, matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static) -> Self {
        self.via(Flow::from_stage("take_while", |input, output| Take {
            input,
            output,
            left: u64::MAX,
            matches,
        }))
    }

    /// Emits every element until the future that `signal` makes is ready, and completes then.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..).take_until(|| async {}).to_vec().await?, [0; 0]);
    /// # Ok(()) }
    /// ```
    pub fn take_until<Fut: Future + 'static>(
        self,
        signal: impl FnOnce() -> Fut + Clone + Send + Sync + 'static,
    ) -> Self {
        self.via(Flow::from_stage("take_until", |input, output| {
            Until::new(input, output, signal().map(|_| Ok(())))
        }))
    }

    /// Emits every element for `period`, and completes then.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let first = Source::single(1).concat(Source::never()).take_within(Duration::from_millis(200));
    /// assert_eq!(first.to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn take_within(self, period: Duration) -> Self {
        self.take_until(move || tokio::time::sleep(period))
    }
}

struct Take<T, F> {
    input: Inlet<T>,
    output: Outlet<T>,
    left: u64,
    matches: F,
}

impl<T: 'static, F: FnMut(&T) -> bool + 'static> Direct for Take<T, F> {
    type In = T;

    fn inputs(&self) -> &[Inlet<T>] {
        slice::from_ref(&self.input)
    }

    #[inline]
    fn accept(&mut self, _: usize, element: T, ctx: &mut Context<Self>) -> Result<bool, BoxError> {
        if (self.matches)(&element) {
            let wants_more = self.output.pass(element);
            self.left -= 1;
            if self.left > 0 {
                return Ok(wants_more);
            }
        }
        ctx.complete_stage();
        Ok(false)
    }
}

impl<T: 'static, F: FnMut(&T) -> bool + 'static> GraphStage for Take<T, F> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        if self.left == 0 {
            ctx.complete_stage();
        }
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }
}

/// Passes elements on until a future says how the stream ends.
pub(super) struct Until<T, Fut> {
    input: Inlet<T>,
    output: Outlet<T>,
    signal: Pin<Box<Fut>>,
}

impl<T, Fut> Until<T, Fut> {
    pub(super) fn new(input: Inlet<T>, output: Outlet<T>, signal: Fut) -> Self {
        Self { input, output, signal: Box::pin(signal) }
    }
}

impl<T: 'static, Fut: Future<Output = Result<(), StreamError>> + 'static> Direct for Until<T, Fut> {
    type In = T;

    fn inputs(&self) -> &[Inlet<T>] {
        slice::from_ref(&self.input)
    }

    #[inline]
    fn accept(&mut self, _: usize, element: T, _: &mut Context<Self>) -> Result<bool, BoxError> {
        Ok(self.output.pass(element))
    }
}

impl<T: 'static, Fut: Future<Output = Result<(), StreamError>> + 'static> GraphStage for Until<T, Fut> {
    // A signal that has come already lets no element through.
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        self.on_wake(ctx)
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if let Poll::Ready(end) = self.signal.as_mut().poll(&mut ctx.task()) {
            ctx.end_stage(end);
        }
        Ok(())
    }
}
