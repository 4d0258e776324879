//! The stage that produces a stream's batches and emits what became of them.

use std::task::Poll;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_record::{Decoded, RecordBatch, Rejection};

use crate::Topic;

/// What became of the good records of a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Delivered {
    /// Records that the brokers have acknowledged.
    pub records: u64,
    /// Blank lines that the batch had left out.
    pub skipped: u64,
}

impl Topic {
    /// Produces each batch, and emits its count once the brokers have acknowledged it.
    ///
    /// A record that they refuse is emitted as a rejection, and so are upstream's rejections. Any
    /// other failure is retried for ever. So when this flow completes, nothing is in doubt. It
    /// backpressures while the topic's memory pool is full, or downstream does.
    pub fn flow(&self) -> Flow<Decoded, Result<Delivered, Rejection>> {
        let topic = self.clone();
        Flow::from_stage("kafka", |input, output| Produce {
            input,
            output,
            topic,
            charging: None,
            in_flight: FuturesUnordered::new(),
        })
    }
}

struct Produce {
    input: Inlet<Decoded>,
    output: Outlet<Result<Delivered, Rejection>>,
    topic: Topic,
    /// The one batch that waits for memory.
    charging: Option<LocalBoxFuture<'static, RecordBatch>>,
    in_flight: FuturesUnordered<LocalBoxFuture<'static, (Delivered, Vec<Rejection>)>>,
}

impl GraphStage for Produce {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        match self.input.grab() {
            Ok(batch) => self.charging = Some(self.topic.clone().charge(batch).boxed_local()),
            Err(rejection) => self.output.emit(Err(rejection)),
        }
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if let Some(Poll::Ready(batch)) =
            self.charging.as_mut().map(|charging| charging.poll_unpin(&mut ctx.task()))
        {
            self.charging = None;
            self.in_flight.push(self.topic.clone().deliver(batch).boxed_local());
        }
        while let Poll::Ready(Some((delivered, rejections))) = self.in_flight.poll_next_unpin(&mut ctx.task())
        {
            rejections.into_iter().for_each(|rejection| self.output.emit(Err(rejection)));
            self.output.emit(Ok(delivered));
        }
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.charging.is_some() {
            return Ok(());
        }
        if self.input.is_closed() && self.in_flight.is_empty() {
            ctx.complete_stage();
        } else if self.output.is_available() {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}
