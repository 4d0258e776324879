//! A stage's logic and context behind one type, so that an island can hold any mix of them.

use crate::channel::Crossing;
use crate::{BoxError, CancelCause, Context, GraphStage, StageResult, StreamError};

/// Everything but the two signals that carry elements.
pub(crate) enum Signal {
    Start,
    Wake,
    Drain,
    UpstreamEnd(usize, Result<(), StreamError>),
    Cancel(usize, CancelCause),
    Fail(StreamError),
}

/// What is left for the interpreter to do with a pushed element.
pub(crate) enum Pushed {
    /// Nothing: the stage has sent its own signals.
    Handled,
    /// A relay has put the result into its outlet's slot.
    Relayed,
    /// A relay has no result and needs another element.
    Skipped,
}

pub(crate) trait AnyStage {
    fn pushed(&mut self, inlet: usize) -> Pushed;
    fn pulled(&mut self, outlet: usize);
    fn signal(&mut self, signal: Signal);
    fn is_finished(&self) -> bool;
    fn crossings(&self) -> &[Crossing];
    fn stop(self: Box<Self>);
}

pub(super) struct Running<S> {
    pub(super) logic: S,
    pub(super) ctx: Context<S>,
}

impl<S: GraphStage> Running<S> {
    #[inline]
    fn fail_on_error(&mut self, result: StageResult) {
        if let Err(error) = result {
            self.fail(error);
        }
    }

    #[cold]
    fn fail(&mut self, error: BoxError) {
        self.ctx.fail_stage(StreamError::new(error));
    }
}

impl<S: GraphStage> AnyStage for Running<S> {
    fn pushed(&mut self, inlet: usize) -> Pushed {
        let result = self.logic.on_push(inlet, &mut self.ctx);
        self.fail_on_error(result);
        Pushed::Handled
    }

    fn pulled(&mut self, outlet: usize) {
        let result = self.logic.on_pull(outlet, &mut self.ctx);
        self.fail_on_error(result);
    }

    fn signal(&mut self, signal: Signal) {
        let Self { logic, ctx } = self;
        let result = match signal {
            Signal::Start => logic.pre_start(ctx),
            Signal::Wake => ctx.handle_wake(logic),
            Signal::Drain => logic.on_drain(ctx),
            Signal::UpstreamEnd(inlet, Ok(())) => logic.on_upstream_finish(inlet, ctx),
            Signal::UpstreamEnd(inlet, Err(error)) => logic.on_upstream_failure(inlet, error, ctx),
            Signal::Cancel(outlet, cause) => logic.on_downstream_finish(outlet, cause, ctx),
            Signal::Fail(error) => Err(error.into()),
        };
        self.fail_on_error(result);
    }

    fn is_finished(&self) -> bool {
        self.ctx.is_finished()
    }

    fn crossings(&self) -> &[Crossing] {
        self.ctx.crossings()
    }

    fn stop(self: Box<Self>) {
        self.logic.post_stop(self.ctx.into_outcome());
    }
}

/// Stands in for a stage whose constructor panicked.
pub(super) struct Stillborn(pub(super) StreamError);

impl GraphStage for Stillborn {
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        Err(self.0.clone().into())
    }
}
