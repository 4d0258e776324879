//! Delivering an element by a typed call instead of an event.
//!
//! The engine's own stages [pass](Outlet::pass) an element on. If the next stage is [`Direct`], it
//! runs there and then, and answers whether it wants another. While it does, the edge's demand
//! simply stands. So an element crosses any tree of such stages without a queue, slot or pull.
//!
//! That is one of the orders in which the events could have been delivered. A custom stage never
//! sees a difference: its pushes and pulls are queued, and its handlers never nest.

use std::hint::cold_path;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::Edge;
use super::running::Berth;
use crate::{BoxError, Context, GraphStage, Inlet, Outlet, StageResult};

/// A stage that can take its elements as arguments.
pub(crate) trait Direct: GraphStage {
    type In: 'static;

    fn inputs(&self) -> &[Inlet<Self::In>];

    /// Stands in for `on_push`. Instead of pulling `inlet`, it returns whether to.
    fn accept(&mut self, inlet: usize, element: Self::In, ctx: &mut Context<Self>) -> Result<bool, BoxError>;

    /// For `pre_start`: lets upstream call [`accept`](Self::accept).
    fn open_inputs(&self, ctx: &Context<Self>) {
        for Inlet(edge) in self.inputs() {
            if edge.link.allows_calls() {
                edge.slot.callee.set(Some(ctx.berth()));
            }
        }
    }

    /// For `on_push`: accepts an element that came as an event.
    #[inline]
    fn accept_pushed(&mut self, inlet: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.accept(inlet, self.inputs()[inlet].grab(), ctx)? {
            self.inputs()[inlet].try_pull();
        }
        Ok(())
    }
}

/// The stage that an outlet calls. The outlet itself holds it, and calls with a clone, because a
/// chain is as fast as one stage leads to the next: this way that is a single load.
pub(crate) type Callee<T> = Rc<dyn Accept<T>>;

pub(crate) trait Accept<T> {
    fn accept(self: Rc<Self>, edge: &Edge<T>, element: T) -> Answer;
}

pub(crate) enum Answer {
    WantsMore,
    Enough,
    /// A cycle has led back to the stage, so the element is on its way as an event.
    Busy,
}

impl<S: Direct> Accept<S::In> for Berth<S> {
    fn accept(self: Rc<Self>, edge: &Edge<S::In>, element: S::In) -> Answer {
        let Ok(mut berth) = self.0.try_borrow_mut() else { return busy(edge, element) };
        let Some(stage) = &mut *berth else { return busy(edge, element) };
        edge.link.count_push();
        let inlet = edge.link.downstream.get().port as usize;
        // Caught here, so that the stages up the stack carry on as they would after an event.
        match catch_unwind(AssertUnwindSafe(|| stage.logic.accept(inlet, element, &mut stage.ctx))) {
            Ok(Ok(true)) => return Answer::WantsMore,
            Ok(Ok(false)) => {}
            Ok(Err(error)) => stage.fail(error),
            Err(panic) => stage.fail_by_panic(panic),
        }
        Answer::Enough
    }
}

#[cold]
#[inline(never)]
fn busy<T>(edge: &Edge<T>, element: T) -> Answer {
    edge.put(element);
    Answer::Busy
}

impl<T> Outlet<T> {
    /// [Emits](Self::emit) `element`, and returns whether downstream has asked for the next already.
    /// If so, `on_pull` is not called for that demand.
    #[inline(always)]
    pub(crate) fn pass(&self, element: T) -> bool {
        let Some(callee) = self.1.get().filter(|_| self.is_available() && !self.0.link.is_inlet_closed())
        else {
            return self.pass_slowly(element);
        };
        match Rc::clone(callee).accept(&self.0, element) {
            Answer::WantsMore => return true,
            Answer::Enough => self.0.link.settle(),
            Answer::Busy => {}
        }
        cold_path();
        false
    }

    #[cold]
    #[inline(never)]
    fn pass_slowly(&self, element: T) -> bool {
        if let Some(callee) = self.0.slot.callee.take() {
            self.1.get_or_init(|| callee);
            return self.pass(element);
        }
        self.emit(element);
        false
    }

    /// For a stage with more to [pass](Self::pass) to standing demand: whether it may go on now. If
    /// anything else is waiting to run, the demand goes to the back of the queue instead.
    #[inline]
    pub(crate) fn keep_turn(&self) -> bool {
        self.0.link.keep_turn()
    }
}
