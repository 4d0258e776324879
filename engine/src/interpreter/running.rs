//! A stage's logic and context behind one type, so that an island can hold any mix of them.

use std::any::Any;
use std::cell::{Ref, RefCell};
use std::rc::Rc;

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

pub(crate) trait AnyStage {
    fn pushed(self: Rc<Self>, inlet: usize);
    fn pulled(self: Rc<Self>, outlet: usize);
    fn signal(&self, signal: Signal);
    fn is_finished(&self) -> bool;
    fn crossings(&self) -> Ref<'_, [Crossing]>;
    fn stop(&self);
    /// Drops the stage without `post_stop`.
    fn discard(&self);
}

/// Where a stage lives until it stops. The island shares it with the edges that call it directly.
pub(crate) struct Berth<S>(pub(super) RefCell<Option<Running<S>>>);

pub(super) struct Running<S> {
    pub(super) logic: S,
    /// Boxed, because a stage is moved in and out of its berth.
    pub(super) ctx: Box<Context<S>>,
}

impl<S: GraphStage> Running<S> {
    #[cold]
    #[inline(never)]
    pub(super) fn fail(&mut self, error: BoxError) {
        self.ctx.fail_stage(StreamError::new(error));
    }

    #[cold]
    #[inline(never)]
    pub(super) fn fail_by_panic(&mut self, panic: Box<dyn Any + Send>) {
        self.ctx.fail_stage(StreamError::from_panic(self.ctx.supervisor().stage(), &*panic));
    }
}

impl<S: GraphStage> Berth<S> {
    #[inline(always)]
    fn handle(&self, handler: impl FnOnce(&mut S, &mut Context<S>) -> StageResult) {
        if let Some(stage) = &mut *self.0.borrow_mut()
            && let Err(error) = handler(&mut stage.logic, &mut stage.ctx)
        {
            stage.fail(error);
        }
    }
}

impl<S: GraphStage> AnyStage for Berth<S> {
    fn pushed(self: Rc<Self>, inlet: usize) {
        self.handle(|logic, ctx| logic.on_push(inlet, ctx));
    }

    fn pulled(self: Rc<Self>, outlet: usize) {
        self.handle(|logic, ctx| logic.on_pull(outlet, ctx));
    }

    fn signal(&self, signal: Signal) {
        self.handle(|logic, ctx| match signal {
            Signal::Start => logic.pre_start(ctx),
            Signal::Wake => ctx.handle_wake(logic),
            Signal::Drain => logic.on_drain(ctx),
            Signal::UpstreamEnd(inlet, Ok(())) => logic.on_upstream_finish(inlet, ctx),
            Signal::UpstreamEnd(inlet, Err(error)) => logic.on_upstream_failure(inlet, error, ctx),
            Signal::Cancel(outlet, cause) => logic.on_downstream_finish(outlet, cause, ctx),
            Signal::Fail(error) => Err(error.into()),
        });
    }

    fn is_finished(&self) -> bool {
        self.0.borrow().as_ref().is_none_or(|stage| stage.ctx.is_finished())
    }

    fn crossings(&self) -> Ref<'_, [Crossing]> {
        Ref::map(self.0.borrow(), |stage| stage.as_ref().map_or(&[][..], |stage| stage.ctx.crossings()))
    }

    fn stop(&self) {
        if let Some(Running { logic, ctx }) = self.0.take() {
            logic.post_stop(ctx.into_outcome());
        }
    }

    fn discard(&self) {
        self.0.take();
    }
}

/// Stands in for a stage whose constructor panicked.
pub(super) struct Stillborn(pub(super) StreamError);

impl GraphStage for Stillborn {
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        Err(self.0.clone().into())
    }
}
