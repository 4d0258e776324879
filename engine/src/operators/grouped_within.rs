//! Groups bounded by size and time.

use std::mem;
use std::time::Duration;

use super::batch::Scale;
use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult, TimerKey};

const DUE: TimerKey = "group is due";

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits a group when it holds `size` elements, `within` has passed since its first, or upstream
    /// completes; never an empty one. Backpressures while a full group waits for demand.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let groups = Source::from_iter(1..=3).grouped_within(2, Duration::from_secs(60));
    /// assert_eq!(groups.to_vec().await?, [vec![1, 2], vec![3]]);
    /// # Ok(()) }
    /// ```
    pub fn grouped_within(self, size: usize, within: Duration) -> Chain<Head, Vec<Out>, Mat> {
        self.via(grouped("grouped_within", size as u64, within, |_| 1))
    }

    /// Like [`grouped_within`](Self::grouped_within), up to a total `cost` of `max`. It may hold one
    /// element more than a full group. An element above `max` goes alone.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let words = Source::from_iter(["ab", "cd", "e", "fghij"]);
    /// let groups = words.grouped_weighted_within(4, Duration::from_secs(60), |word| word.len() as u64);
    /// assert_eq!(groups.to_vec().await?, [vec!["ab", "cd"], vec!["e"], vec!["fghij"]]);
    /// # Ok(()) }
    /// ```
    pub fn grouped_weighted_within(
        self,
        max: u64,
        within: Duration,
        cost: impl FnMut(&Out) -> u64 + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Vec<Out>, Mat> {
        self.via(grouped("grouped_weighted_within", max, within, cost))
    }
}

fn grouped<T: 'static>(
    name: &'static str,
    max: u64,
    within: Duration,
    cost: impl FnMut(&T) -> u64 + Clone + Send + Sync + 'static,
) -> Flow<T, Vec<T>> {
    assert!(max > 0, "`{name}` needs a size of at least 1");
    Flow::from_stage(name, move |input, output| GroupedWithin {
        input,
        output,
        within,
        scale: Scale::new(max, cost),
        group: Vec::new(),
        due: false,
    })
}

struct GroupedWithin<T, Cost> {
    input: Inlet<T>,
    output: Outlet<Vec<T>>,
    within: Duration,
    scale: Scale<T, Cost>,
    group: Vec<T>,
    due: bool,
}

impl<T: 'static, Cost: FnMut(&T) -> u64 + 'static> GroupedWithin<T, Cost> {
    fn add(&mut self, element: Option<T>, ctx: &mut Context<Self>) {
        if self.group.is_empty() && element.is_some() {
            ctx.schedule_once(DUE, self.within);
        }
        self.group.extend(element);
    }

    fn emit_group(&mut self, ctx: &mut Context<Self>) {
        self.output.emit(mem::take(&mut self.group));
        self.due = false;
        ctx.cancel_timer(DUE);
        let first = self.scale.reset();
        self.add(first, ctx);
    }
}

impl<T: 'static, Cost: FnMut(&T) -> u64 + 'static> GraphStage for GroupedWithin<T, Cost> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let admitted = self.scale.admit(self.input.grab());
        self.add(admitted, ctx);
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_available() && (self.due || self.scale.is_full()) {
            self.emit_group(ctx);
        }
        if !self.scale.is_full() {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.due = true;
        self.on_pull(0, ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        while !self.group.is_empty() {
            self.emit_group(ctx);
        }
        ctx.complete_stage();
        Ok(())
    }
}
