//! Sinks that fold a stream into one result. None of them backpressures.

use crate::{Completion, Context, GraphStage, Inlet, Promise, Sink, StageResult, StreamError};

impl<In: 'static, T: Send + 'static> Sink<In, Completion<T>> {
    /// Folds every element into `zero`, and gives the result when upstream completes.
    pub fn fold(zero: T, step: impl FnMut(T, In) -> T + Clone + Send + Sync + 'static) -> Self
    where
        T: Clone + Sync,
    {
        Self::fold_from(move || zero.clone(), step)
    }

    fn fold_from(
        zero: impl Fn() -> T + Send + Sync + 'static,
        step: impl FnMut(T, In) -> T + Clone + Send + Sync + 'static,
    ) -> Self {
        Self::from_stage_mat("fold", move || {
            let (promise, completion) = Promise::new();
            let (state, step) = (Some(zero()), step.clone());
            (|input| Fold { input, state, step, promise }, completion)
        })
    }
}

impl<In: Send + 'static> Sink<In, Completion<Vec<In>>> {
    /// Collects every element.
    pub fn seq() -> Self {
        Self::fold_from(Vec::new, |mut all, element| {
            all.push(element);
            all
        })
    }
}

impl<In: 'static> Sink<In, Completion<()>> {
    /// Calls `each` with every element.
    pub fn for_each(mut each: impl FnMut(In) + Clone + Send + Sync + 'static) -> Self {
        Self::fold((), move |(), element| each(element))
    }

    /// Discards every element.
    pub fn ignore() -> Self {
        Self::for_each(drop)
    }
}

struct Fold<In, T, F> {
    input: Inlet<In>,
    /// Absent only after `step` has panicked.
    state: Option<T>,
    step: F,
    promise: Promise<T>,
}

impl<In: 'static, T: 'static, F: FnMut(T, In) -> T + 'static> GraphStage for Fold<In, T, F> {
    fn pre_start(&mut self, _: &mut Context<Self>) -> StageResult {
        self.input.pull();
        Ok(())
    }

    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.state = self.state.take().map(|state| (self.step)(state, self.input.grab()));
        self.input.pull();
        Ok(())
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        if let Some(result) = outcome.map(|()| self.state).transpose() {
            self.promise.settle(result);
        }
    }
}
