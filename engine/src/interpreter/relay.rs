//! Stages that turn each element into at most one, at once, as `map` and `filter` do.
//!
//! Such a *relay* never holds an element and only passes demand on. So at the start each hands its
//! work to the relay before it, and the first of a run owns them all: an element goes from one to
//! the next by a jump, and demand past them in one step. Each keeps its own name, counter and
//! supervision, and ends and cancellations travel edge by edge as usual.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use super::{Direct, Link};
use crate::{
    BoxError, CancelCause, Context, Flow, GraphStage, Inlet, Outlet, StageResult, StreamError, Supervisor,
};

/// A flow of one relay. `apply` returns `None` to skip an element.
pub(crate) fn relay<In: 'static, Out: 'static>(
    name: &'static str,
    apply: impl Apply<In, Out> + Clone + Send + Sync,
) -> Flow<In, Out> {
    Flow::from_stage(name, |input, output: Outlet<Out>| {
        output.0.link.takes_step.set(true);
        Relay(Some(Work { input, output, apply, supervisor: Supervisor::unset(), next: None }))
    })
}

pub(crate) trait Apply<In, Out>:
    FnMut(In, &Supervisor) -> Result<Option<Out>, BoxError> + 'static
{
}

impl<In, Out, F: FnMut(In, &Supervisor) -> Result<Option<Out>, BoxError> + 'static> Apply<In, Out> for F {}

/// The work of a relay and of those after it.
pub(super) trait Step<In> {
    /// Returns whether another element is wanted.
    fn run(&mut self, element: In) -> bool;
    /// The edge that leaves the last of them.
    fn exit(&self) -> &Link;
}

struct Work<In, Out, F> {
    input: Inlet<In>,
    output: Outlet<Out>,
    apply: F,
    supervisor: Supervisor,
    next: Option<Box<dyn Step<Out>>>,
}

impl<In, Out, F> Work<In, Out, F> {
    /// Apart, so that the way to the next step needs no stack frame.
    #[inline(never)]
    fn leave(&self, result: Out) -> bool {
        self.output.pass(result)
    }

    #[cold]
    fn fail(&self, error: StreamError) -> bool {
        self.input.cancel(CancelCause::Failed(error.clone()));
        self.output.fail(error);
        false
    }
}

impl<In, Out, F: Apply<In, Out>> Step<In> for Work<In, Out, F> {
    #[inline(always)]
    fn run(&mut self, element: In) -> bool {
        let result = match catch_unwind(AssertUnwindSafe(|| (self.apply)(element, &self.supervisor))) {
            Ok(Ok(Some(result))) => result,
            Ok(Ok(None)) => return true,
            Ok(Err(error)) => return self.fail(StreamError::new(error)),
            Err(panic) => return self.fail(StreamError::from_panic(self.supervisor.stage(), &*panic)),
        };
        let Some(next) = &mut self.next else { return self.leave(result) };
        self.output.0.link.count_push();
        next.run(result)
    }

    fn exit(&self) -> &Link {
        self.next.as_ref().map_or(&self.output.0.link, |next| next.exit())
    }
}

/// Empty once it has handed its work over.
struct Relay<In, Out, F>(Option<Work<In, Out, F>>);

impl<In: 'static, Out: 'static, F: Apply<In, Out>> Direct for Relay<In, Out, F> {
    type In = In;

    fn inputs(&self) -> &[Inlet<In>] {
        self.0.as_ref().map_or(&[], |work| slice::from_ref(&work.input))
    }

    #[inline(always)]
    fn accept(&mut self, _: usize, element: In, _: &mut Context<Self>) -> Result<bool, BoxError> {
        Ok(self.0.as_mut().is_some_and(|work| work.run(element)))
    }
}

impl<In: 'static, Out: 'static, F: Apply<In, Out>> GraphStage for Relay<In, Out, F> {
    // Stages start sinks first, so the relays after this one have had their turn.
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        let Some(work) = &mut self.0 else { return Ok(()) };
        work.supervisor = ctx.supervisor().duplicate();
        work.output.0.link.takes_step.set(false);
        work.next = work.output.0.slot.step.take();
        let (entry, slot) = (work.input.0.link.clone(), work.input.0.slot.clone());
        if entry.takes_step.get() && entry.allows_calls() {
            entry.demand_shown_by.set(Some(work.exit().id));
            slot.step.set(self.0.take().map(|work| Box::new(work) as _));
        } else {
            work.exit().relayed_to.set(Some(entry.id));
            self.open_inputs(ctx);
        }
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }
}
