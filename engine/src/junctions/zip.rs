//! Junctions between two streams and one of pairs.

use crate::{CancelCause, Context, Graph, GraphStage, InPort, Inlet, Linear, OutPort, Outlet, StageResult};

/// The way through a zip from its left inlet, and its right inlet.
type ZipShape<Left, Right, Out> = (Linear<InPort<Left>, Out>, InPort<Right>);

/// The way through an unzip to its left outlet, and its right outlet.
type UnzipShape<Left, Right> = (Linear<InPort<(Left, Right)>, Left>, OutPort<Right>);

/// The junction that emits when both inputs have an element. It backpressures the early one, and
/// completes when either has.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let pairs = Graph::create(|b| {
///     let (zip, right) = b.add(Zip::pairs());
///     b.add(Source::from_iter(1..) >> right);
///     b.add(Source::from_iter(['a', 'b']) >> zip)
/// });
/// assert_eq!(pairs.to_vec().await?, [('a', 1), ('b', 2)]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Zip {}

impl Zip {
    /// Emits pairs. Its shape is the way through from the left inlet, and the right inlet.
    pub fn pairs<Left: 'static, Right: 'static>() -> Graph<ZipShape<Left, Right, (Left, Right)>> {
        Self::with(|left, right| (left, right))
    }

    /// Emits what `combine` makes of each pair.
    pub fn with<Left: 'static, Right: 'static, Out: 'static>(
        combine: impl FnMut(Left, Right) -> Out + Clone + Send + Sync + 'static,
    ) -> Graph<ZipShape<Left, Right, Out>> {
        let stage =
            Graph::from_ports("zip", |(left, right, output)| Zipping { left, right, output, combine });
        Graph::create(move |builder| {
            let (input, right, output) = builder.add(&stage);
            (Linear { input, output }, right)
        })
    }
}

struct Zipping<Left, Right, Out, F> {
    left: Inlet<Left>,
    right: Inlet<Right>,
    output: Outlet<Out>,
    combine: F,
}

impl<Left: 'static, Right: 'static, Out: 'static, F> GraphStage for Zipping<Left, Right, Out, F>
where
    F: FnMut(Left, Right) -> Out + 'static,
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_available() && self.left.is_available() && self.right.is_available() {
            self.output.push((self.combine)(self.left.grab(), self.right.grab()));
        }
        if self.left.is_exhausted() || self.right.is_exhausted() {
            ctx.complete_stage();
        }
        ctx.pull_idle_inlets();
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}

/// The junction that emits the halves of each pair when both outputs have asked. It backpressures
/// when either does, and cancels when both have.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let swapped = Graph::create(|b| {
///     let (unzip, numbers) = b.add(Unzip::pairs());
///     let (zip, right) = b.add(Zip::pairs());
///     b.add(Source::single(('a', 1)) >> unzip >> right);
///     b.add(numbers >> zip)
/// });
/// assert_eq!(swapped.to_vec().await?, [(1, 'a')]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Unzip {}

impl Unzip {
    /// Its shape is the way through to the left outlet, and the right outlet.
    pub fn pairs<Left: 'static, Right: 'static>() -> Graph<UnzipShape<Left, Right>> {
        Graph::create(|builder| {
            let (input, output, right) =
                builder.add_stage("unzip", |(input, left, right)| Unzipping { input, left, right });
            (Linear { input, output }, right)
        })
    }
}

struct Unzipping<Left, Right> {
    input: Inlet<(Left, Right)>,
    left: Outlet<Left>,
    right: Outlet<Right>,
}

impl<Left: 'static, Right: 'static> GraphStage for Unzipping<Left, Right> {
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        let (left, right) = self.input.grab();
        self.left.emit(left);
        self.right.emit(right);
        Ok(())
    }

    fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        if !self.left.is_backpressuring() && !self.right.is_backpressuring() {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_downstream_finish(&mut self, _: usize, cause: CancelCause, ctx: &mut Context<Self>) -> StageResult {
        if self.left.is_closed() && self.right.is_closed() {
            ctx.end_stage(cause.into_result());
        }
        self.on_pull(0, ctx)
    }
}
