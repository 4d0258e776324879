//! The start of a stream as a value, and the rest as a source.

use std::mem;

use crate::channel::{Receive, Sender};
use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, Source, StageResult, StreamError};

impl<Head: 'static, Out: Send + 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits once: the first `count` elements, or all if there are fewer, and a source of the rest
    /// that can be run once. Backpressures while that source does, and cancels when it is cancelled
    /// or dropped.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let table = Source::from_iter(["name", "ann", "bo"]).prefix_and_tail(1);
    /// let fields = table.flat_map_concat(|(header, rows)| rows.map(move |row| format!("{}={row}", header[0])));
    /// assert_eq!(fields.to_vec().await?, ["name=ann", "name=bo"]);
    /// # Ok(()) }
    /// ```
    pub fn prefix_and_tail(self, count: usize) -> Chain<Head, (Vec<Out>, Source<Out>), Mat> {
        self.via(Flow::from_stage("prefix_and_tail", move |input, output| PrefixAndTail {
            input,
            output,
            count,
            prefix: Vec::new(),
            tail: None,
        }))
    }
}

struct PrefixAndTail<T> {
    input: Inlet<T>,
    output: Outlet<(Vec<T>, Source<T>)>,
    count: usize,
    prefix: Vec<T>,
    tail: Option<Sender<T>>,
}

impl<T: Send + 'static> PrefixAndTail<T> {
    fn gather_prefix(&mut self, ctx: &mut Context<Self>) {
        self.prefix.extend(self.input.try_grab());
        if self.prefix.len() < self.count && !self.input.is_closed() {
            return self.input.try_pull();
        }
        let (sender, source) = Receive::substream();
        ctx.show(sender.crossing());
        self.tail = Some(sender);
        self.output.emit((mem::take(&mut self.prefix), source));
        self.output.complete();
    }
}

impl<T: Send + 'static> GraphStage for PrefixAndTail<T> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if self.tail.is_none() {
            self.gather_prefix(ctx);
        }
        if let Some(Err(cause)) = self.tail.as_mut().map(|tail| tail.forward(&self.input, ctx.waker())) {
            ctx.end_stage(cause.into_result());
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        if let Some(mut tail) = self.tail {
            tail.close(outcome);
        }
    }
}
