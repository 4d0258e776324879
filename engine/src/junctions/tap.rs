//! The junction behind `wire_tap`: outlet 0 sets the pace, and outlet 1 gets what it has time for.

use crate::{CancelCause, Context, FanOut, GraphStage, Inlet, Outlet, StageResult};

const MAIN: usize = 0;
const TAP: usize = 1;

pub(super) fn tap<T: Clone + 'static>() -> FanOut<T> {
    FanOut::from_stage("wire_tap", |input, outputs| Tap { input, outputs, latest: None })
}

struct Tap<T> {
    input: Inlet<T>,
    outputs: Vec<Outlet<T>>,
    latest: Option<T>,
}

impl<T: Clone + 'static> GraphStage for Tap<T> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let element = self.input.grab();
        self.latest = (!self.outputs[TAP].is_closed()).then(|| element.clone());
        self.outputs[MAIN].push(element);
        self.on_pull(TAP, ctx)
    }

    fn on_pull(&mut self, outlet: usize, _: &mut Context<Self>) -> StageResult {
        match outlet {
            MAIN => self.input.pull(),
            _ => self.outputs[TAP].emit_all(self.latest.take_if(|_| self.outputs[TAP].is_available())),
        }
        Ok(())
    }

    fn on_downstream_finish(
        &mut self,
        outlet: usize,
        cause: CancelCause,
        ctx: &mut Context<Self>,
    ) -> StageResult {
        if outlet == MAIN {
            ctx.end_stage(cause.into_result());
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.outputs[TAP].emit_all(self.latest.take());
        ctx.complete_stage();
        Ok(())
    }
}
