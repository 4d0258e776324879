//! Passes a drain on to partitions' graphs, which are runs of their own.

use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_kafka::Consumer;

/// Passes elements on unchanged. A drain ends all of `consumer`'s sources.
pub(crate) fn draining<T: 'static>(consumer: Consumer) -> Flow<T, T> {
    Flow::from_stage("draining", |input, output| Draining { input, output, consumer })
}

struct Draining<T> {
    input: Inlet<T>,
    output: Outlet<T>,
    consumer: Consumer,
}

impl<T: 'static> GraphStage for Draining<T> {
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.output.push(self.input.grab());
        Ok(())
    }

    fn on_drain(&mut self, _: &mut Context<Self>) -> StageResult {
        self.consumer.drain();
        Ok(())
    }
}
