//! The stage that produces a stream's batches and emits what became of them.

use std::task::Poll;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_record::{Decoded, RecordBatch, Rejection};

use crate::Topic;
use crate::lane::Lane;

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
    /// backpressures while the topic's memory pool is full, records are being retried, or downstream
    /// does. If the topic is [`keyed`](crate::TopicOptions::keyed), records with one key keep their order.
    pub fn flow(&self) -> Flow<Decoded, Result<Delivered, Rejection>> {
        let topic = self.clone();
        Flow::from_stage("kafka", |input, output| Produce {
            input,
            output,
            lane: Lane::new(topic.clone()),
            topic,
            charging: None,
            charged: None,
        })
    }
}

struct Produce {
    input: Inlet<Decoded>,
    output: Outlet<Result<Delivered, Rejection>>,
    topic: Topic,
    /// The one batch that waits for memory.
    charging: Option<LocalBoxFuture<'static, RecordBatch>>,
    /// Or for the lane to open.
    charged: Option<RecordBatch>,
    lane: Lane,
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
            (self.charging, self.charged) = (None, Some(batch));
        }
        loop {
            while let Poll::Ready((delivered, rejections)) = self.lane.poll(&mut ctx.task()) {
                rejections.into_iter().for_each(|rejection| self.output.emit(Err(rejection)));
                self.output.emit(Ok(delivered));
            }
            let Some(batch) = self.charged.take_if(|_| self.lane.is_open()) else { break };
            self.lane.send(batch);
        }
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.charging.is_some() || self.charged.is_some() {
            return Ok(());
        }
        if self.input.is_closed() && self.lane.is_empty() {
            ctx.complete_stage();
        } else if self.input.is_closed() {
            self.lane.end();
        } else if self.output.is_available() {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}
