//! Junctions that emit from one input at a time, in a fixed order.

use crate::{Context, FanIn, GraphStage, Inlet, Outlet, StageResult};

/// The junction that emits all of one input before any of the next.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let joined = Graph::create(|b| {
///     let (concat, [second]) = b.fan_in(Concat::all());
///     b.add(Source::single(3) >> second);
///     b.add(Source::from_iter(1..=2) >> concat)
/// });
/// assert_eq!(joined.to_vec().await?, [1, 2, 3]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Concat {}

impl Concat {
    /// Reads one element ahead on every input. Completes when all have, and fails when any does.
    pub fn all<T: 'static>() -> FanIn<T> {
        in_turn("concat", u64::MAX)
    }
}

/// The junction that takes turns among its inputs.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let mixed = Graph::create(|b| {
///     let (interleave, [second]) = b.fan_in(Interleave::by(2));
///     b.add(Source::from_iter(7..=9) >> second);
///     b.add(Source::from_iter(1..=3) >> interleave)
/// });
/// assert_eq!(mixed.to_vec().await?, [1, 2, 7, 8, 3, 9]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Interleave {}

impl Interleave {
    /// Emits `segment` elements from each open input in turn, and reads one ahead on each. Completes
    /// when all have, and fails when any does.
    pub fn by<T: 'static>(segment: u64) -> FanIn<T> {
        assert!(segment > 0, "`interleave` needs a segment of at least 1");
        in_turn("interleave", segment)
    }
}

fn in_turn<T: 'static>(name: &'static str, segment: u64) -> FanIn<T> {
    FanIn::from_stage(name, move |inputs, output| InTurn { inputs, output, segment, current: 0, taken: 0 })
}

struct InTurn<T> {
    inputs: Vec<Inlet<T>>,
    output: Outlet<T>,
    segment: u64,
    current: usize,
    taken: u64,
}

impl<T> InTurn<T> {
    /// Moves on if the current input's turn is over. Returns false if no input has more.
    fn find_turn(&mut self) -> bool {
        if self.taken < self.segment && !self.inputs[self.current].is_exhausted() {
            return true;
        }
        let mut others = (1..=self.inputs.len()).map(|step| (self.current + step) % self.inputs.len());
        let Some(next) = others.find(|&inlet| !self.inputs[inlet].is_exhausted()) else { return false };
        (self.current, self.taken) = (next, 0);
        true
    }
}

impl<T: 'static> GraphStage for InTurn<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.pull_idle_inlets();
        Ok(())
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.find_turn()
            && self.output.is_available()
            && let Some(element) = self.inputs[self.current].try_grab()
        {
            self.output.push(element);
            self.inputs[self.current].try_pull();
            self.taken += 1;
        }
        if !self.find_turn() {
            ctx.complete_stage();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}
