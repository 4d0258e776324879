//! A stage's logic and context behind one type, so that an island can hold any mix of them.

use crate::{CancelCause, Context, GraphStage, StageResult, StreamError};

/// Everything but the two signals that carry elements.
pub(crate) enum Signal {
    Start,
    Wake,
    Drain,
    UpstreamEnd(usize, Result<(), StreamError>),
    Cancel(usize, CancelCause),
    Fail(StreamError),
}

pub(crate) trait AnyStage {
    fn pushed(&mut self, inlet: usize);
    fn pulled(&mut self, outlet: usize);
    fn signal(&mut self, signal: Signal);
    fn is_finished(&self) -> bool;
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
            self.ctx.fail_stage(StreamError::new(error));
        }
    }
}

impl<S: GraphStage> AnyStage for Running<S> {
    fn pushed(&mut self, inlet: usize) {
        let result = self.logic.on_push(inlet, &mut self.ctx);
        self.fail_on_error(result);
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
