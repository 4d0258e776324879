//! What a custom stage is written against.

mod callback;
mod context;
mod ports;
mod timers;

pub use callback::AsyncCallback;
pub use context::Context;
pub use ports::{Inlet, Outlet};
pub use timers::TimerKey;

use crate::{BoxError, CancelCause, StreamError};

/// What a handler returns. An error fails the stage.
pub type StageResult = Result<(), BoxError>;

/// The logic of one running stage: a state machine that owns its ports.
///
/// Handlers run one at a time on the island's thread and never nest. `inlet` and `outlet` number
/// the stage's ports of that kind from zero. A stage stops once all its ports are closed, unless
/// it asked to [keep going](Context::set_keep_going).
///
/// ```
/// use sluicebox_engine::{Context, GraphStage, Outlet, Source, StageResult};
///
/// struct Doubling { output: Outlet<u64>, next: u64 }
///
/// impl GraphStage for Doubling {
///     fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
///         self.output.push(self.next);
///         self.next *= 2;
///         Ok(())
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let powers = Source::from_stage("doubling", |output| Doubling { output, next: 1 });
/// assert_eq!(powers.take(4).to_vec().await?, [1, 2, 4, 8]);
/// # Ok(()) }
/// ```
#[allow(unused_variables)]
pub trait GraphStage: Sized + 'static {
    /// Runs first, unless the graph is aborted before it starts; then only `post_stop` runs.
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        Ok(())
    }

    /// An element is ready to be [grabbed](Inlet::grab).
    fn on_push(&mut self, inlet: usize, ctx: &mut Context<Self>) -> StageResult {
        Ok(())
    }

    /// Downstream wants one element. By default, passes the demand to every idle inlet.
    fn on_pull(&mut self, outlet: usize, ctx: &mut Context<Self>) -> StageResult {
        ctx.relay_demand(outlet);
        Ok(())
    }

    /// Upstream has no more elements. By default, completes the stage.
    fn on_upstream_finish(&mut self, inlet: usize, ctx: &mut Context<Self>) -> StageResult {
        ctx.complete_stage();
        Ok(())
    }

    /// Upstream failed. By default, fails the stage.
    fn on_upstream_failure(
        &mut self,
        inlet: usize,
        error: StreamError,
        ctx: &mut Context<Self>,
    ) -> StageResult {
        Err(error.into())
    }

    /// Downstream cancelled. By default, completes the stage, or fails it if downstream failed.
    fn on_downstream_finish(
        &mut self,
        outlet: usize,
        cause: CancelCause,
        ctx: &mut Context<Self>,
    ) -> StageResult {
        ctx.end_stage(cause.into_result());
        Ok(())
    }

    /// A timer set through the [`Context`] is due.
    fn on_timer(&mut self, key: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        Ok(())
    }

    /// The stage's [waker](Context::waker) was woken. May also be called for no reason.
    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        Ok(())
    }

    /// The graph was asked to [drain](crate::Control::drain). By default, a source completes and
    /// any other stage carries on.
    fn on_drain(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if ctx.is_source() {
            ctx.complete_stage();
        }
        Ok(())
    }

    /// Runs once, last, with the error that failed or aborted the stage, if any.
    fn post_stop(self, outcome: Result<(), StreamError>) {}
}
