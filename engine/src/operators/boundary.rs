//! The async boundary: two stages on different islands, joined by a queue with explicit credit.
//!
//! The sender spends one credit on each element. The receiver takes all that has queued up as one
//! batch, and returns its credit only after emitting it, so at most `capacity` elements are between
//! them, whatever an actor's mailbox would accept.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use parking_lot::Mutex;

use crate::{
    CancelCause, Chain, Context, Graph, GraphStage, Inlet, Linear, Outlet, StageResult, StreamError,
};

const DEFAULT_CAPACITY: usize = 16;

impl<Head: 'static, Out: Send + 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Runs all that comes before as an island of its own, with up to 16 elements in between.
    /// Completion arrives after those elements; failure discards them.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..=3).async_boundary().map(|n| n * 2);
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [2, 4, 6]);
    /// # Ok(()) }
    /// ```
    pub fn async_boundary(self) -> Self {
        self.async_boundary_of(DEFAULT_CAPACITY)
    }

    /// An [`async_boundary`](Self::async_boundary) with up to `capacity` elements in between.
    pub fn async_boundary_of(self, capacity: usize) -> Self {
        assert!(capacity > 0, "an async boundary needs a capacity of at least 1");
        self.via(Graph::from_factory(move |builder| {
            let channel = Arc::new(Mutex::new(Channel::default()));
            let shared = channel.clone();
            let input = builder.add_stage("boundary_out", move |input| Sender {
                input,
                channel: shared,
                batch: Vec::new(),
                credit: capacity,
            });
            let output = builder.add_stage("boundary_in", move |output| Receiver {
                output,
                channel,
                batch: VecDeque::new(),
                owed: 0,
                refill: capacity.div_ceil(2),
            });
            (Linear { input, output }, ())
        }))
    }
}

struct Channel<T> {
    elements: VecDeque<T>,
    credit: usize,
    end: Option<Result<(), StreamError>>,
    cancelled: Option<CancelCause>,
    sender: Option<Waker>,
    receiver: Option<Waker>,
}

impl<T> Default for Channel<T> {
    fn default() -> Self {
        Self {
            elements: VecDeque::new(),
            credit: 0,
            end: None,
            cancelled: None,
            sender: None,
            receiver: None,
        }
    }
}

fn wake(side: &Option<Waker>) {
    side.iter().for_each(Waker::wake_by_ref);
}

struct Sender<T> {
    input: Inlet<T>,
    channel: Arc<Mutex<Channel<T>>>,
    batch: Vec<T>,
    credit: usize,
}

impl<T: 'static> GraphStage for Sender<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.channel.lock().sender = Some(ctx.waker().clone());
        self.on_wake(ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.batch.is_empty() {
            // The batch crosses after this round of events.
            ctx.waker().wake_by_ref();
        }
        self.batch.push(self.input.grab());
        self.credit -= 1;
        if self.credit > 0 {
            self.input.pull();
        }
        Ok(())
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        let mut channel = self.channel.lock();
        if let Some(cause) = channel.cancelled.take() {
            drop(channel);
            return self.on_downstream_finish(0, cause, ctx);
        }
        if !self.batch.is_empty() {
            channel.elements.extend(self.batch.drain(..));
            wake(&channel.receiver);
        }
        self.credit += mem::take(&mut channel.credit);
        if self.credit > 0 {
            self.input.try_pull();
        }
        Ok(())
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        let mut channel = self.channel.lock();
        channel.elements.extend(self.batch);
        channel.end = Some(outcome);
        wake(&channel.receiver);
    }
}

struct Receiver<T> {
    output: Outlet<T>,
    channel: Arc<Mutex<Channel<T>>>,
    batch: VecDeque<T>,
    /// Credit for elements emitted, returned once it reaches `refill`.
    owed: usize,
    refill: usize,
}

impl<T: 'static> GraphStage for Receiver<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.channel.lock().receiver = Some(ctx.waker().clone());
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.push_next();
        if self.batch.is_empty() || self.owed >= self.refill { self.on_wake(ctx) } else { Ok(()) }
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        let shared = self.channel.clone();
        let mut channel = shared.lock();
        if let Some(Err(error)) = &channel.end {
            return Err(error.clone().into());
        }
        self.batch.append(&mut channel.elements);
        self.push_next();
        if channel.end.is_some() && self.batch.is_empty() {
            ctx.complete_stage();
        } else if self.owed >= self.refill {
            channel.credit += mem::take(&mut self.owed);
            wake(&channel.sender);
        }
        Ok(())
    }

    // Not a source of the graph: the drain reaches it as upstream's completion.
    fn on_drain(&mut self, _: &mut Context<Self>) -> StageResult {
        Ok(())
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        let mut channel = self.channel.lock();
        channel.cancelled = Some(CancelCause::of(outcome.err()));
        wake(&channel.sender);
    }
}

impl<T> Receiver<T> {
    fn push_next(&mut self) {
        if self.output.is_available()
            && let Some(element) = self.batch.pop_front()
        {
            self.output.push(element);
            self.owed += 1;
        }
    }
}
