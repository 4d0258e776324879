//! A custom flow stage that reads two elements ahead, so that its two sides can work apart.

use std::collections::VecDeque;

use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, Sink, Source, StageResult, StreamError};

const CAPACITY: usize = 2;

struct TwoBuffer<T> {
    input: Inlet<T>,
    output: Outlet<T>,
    buffer: VecDeque<T>,
}

impl<T> TwoBuffer<T> {
    fn advance(&mut self) -> StageResult {
        if self.output.is_available()
            && let Some(oldest) = self.buffer.pop_front()
        {
            self.output.push(oldest);
        }
        if self.buffer.len() < CAPACITY {
            self.input.try_pull();
        }
        Ok(())
    }
}

impl<T: 'static> GraphStage for TwoBuffer<T> {
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        self.advance()
    }

    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.buffer.push_back(self.input.grab());
        self.advance()
    }

    fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.advance()
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        // Completion waits for what is emitted.
        self.output.emit_all(self.buffer.drain(..));
        ctx.complete_stage();
        Ok(())
    }
}

fn two_buffer<T: 'static>() -> Flow<T, T> {
    Flow::from_stage("two_buffer", |input, output| TwoBuffer { input, output, buffer: VecDeque::new() })
}

#[tokio::main]
async fn main() -> Result<(), StreamError> {
    let slow_printer = Sink::for_each_async(1, |number| async move {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        println!("wrote {number}");
        Ok::<_, StreamError>(())
    });
    let numbers = Source::from_iter(1..=5).inspect(|number| println!("read {number}"));
    numbers.via(two_buffer()).start_with(slow_printer).await
}
