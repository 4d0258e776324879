//! Groups bounded by size and time.

use std::time::Duration;

use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult, TimerKey};

const DUE: TimerKey = "group is due";

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits a group when it holds `size` elements, `within` has passed since its first, or upstream
    /// completes; never an empty one. Backpressures while a full group waits for demand.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..=3).grouped_within(2, std::time::Duration::from_secs(60));
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [vec![1, 2], vec![3]]);
    /// # Ok(()) }
    /// ```
    pub fn grouped_within(self, size: usize, within: Duration) -> Chain<Head, Vec<Out>, Mat> {
        assert!(size > 0, "`grouped_within` needs a size of at least 1");
        self.via(Flow::from_stage("grouped_within", move |input, output| GroupedWithin {
            input,
            output,
            size,
            within,
            group: Vec::new(),
            due: false,
        }))
    }
}

struct GroupedWithin<T> {
    input: Inlet<T>,
    output: Outlet<Vec<T>>,
    size: usize,
    within: Duration,
    group: Vec<T>,
    due: bool,
}

impl<T: 'static> GraphStage for GroupedWithin<T> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.group.is_empty() {
            ctx.schedule_once(DUE, self.within);
        }
        self.group.push(self.input.grab());
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_available() && (self.due || self.group.len() == self.size) {
            self.output.push(std::mem::take(&mut self.group));
            self.due = false;
            ctx.cancel_timer(DUE);
        }
        if self.group.len() < self.size {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.due = true;
        self.on_pull(0, ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if !self.group.is_empty() {
            self.output.emit(std::mem::take(&mut self.group));
        }
        self.due = false;
        ctx.cancel_timer(DUE);
        ctx.complete_stage();
        Ok(())
    }
}
