//! The one stage behind every operator with a state.

use std::{mem, slice};

use crate::interpreter::Direct;
use crate::{Attempt, BoxError, Context, Flow, GraphStage, Inlet, Outlet, StageResult};

/// What a step gives: an element or none, or an error.
type Emitted<T> = Result<Option<T>, BoxError>;

/// `first` may emit from a fresh state, `step` for each element, and `last` from the final state.
pub(super) fn accumulate<In: 'static, S: 'static, Out: 'static>(
    name: &'static str,
    fresh_state: impl Fn() -> S + Clone + Send + Sync + 'static,
    first: fn(&S) -> Option<Out>,
    step: impl FnMut(&mut S, In) -> Emitted<Out> + Clone + Send + Sync + 'static,
    last: impl FnMut(S) -> Emitted<Out> + Clone + Send + Sync + 'static,
) -> Flow<In, Out> {
    Flow::from_stage(name, move |input, output| {
        let fresh = move || (fresh_state(), step.clone());
        let (state, step) = fresh();
        Accumulate { input, output, state, step, fresh, first, last }
    })
}

struct Accumulate<In, Out, S, Step, Fresh, Last> {
    input: Inlet<In>,
    output: Outlet<Out>,
    state: S,
    step: Step,
    fresh: Fresh,
    first: fn(&S) -> Option<Out>,
    last: Last,
}

impl<In: 'static, Out: 'static, S: 'static, Step, Fresh, Last> Direct
    for Accumulate<In, Out, S, Step, Fresh, Last>
where
    Step: FnMut(&mut S, In) -> Emitted<Out> + 'static,
    Fresh: Fn() -> (S, Step) + 'static,
    Last: FnMut(S) -> Emitted<Out> + 'static,
{
    type In = In;

    fn inputs(&self) -> &[Inlet<In>] {
        slice::from_ref(&self.input)
    }

    #[inline]
    fn accept(&mut self, _: usize, element: In, ctx: &mut Context<Self>) -> Result<bool, BoxError> {
        let step = |element| (self.step)(&mut self.state, element);
        let emitted = match ctx.supervisor().attempt(element, step)? {
            Attempt::Done(emitted) => emitted,
            Attempt::Resume => None,
            Attempt::Restart => {
                (self.state, self.step) = (self.fresh)();
                (self.first)(&self.state)
            }
        };
        Ok(emitted.is_none_or(|element| self.output.pass(element)))
    }
}

impl<In: 'static, Out: 'static, S: 'static, Step, Fresh, Last> GraphStage
    for Accumulate<In, Out, S, Step, Fresh, Last>
where
    Step: FnMut(&mut S, In) -> Emitted<Out> + 'static,
    Fresh: Fn() -> (S, Step) + 'static,
    Last: FnMut(S) -> Emitted<Out> + 'static,
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        self.output.emit_all((self.first)(&self.state));
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let state = mem::replace(&mut self.state, (self.fresh)().0);
        self.output.emit_all((self.last)(state)?);
        ctx.complete_stage();
        Ok(())
    }
}
