//! Sinks that make one result of a stream. Each materializes a [`Completion`], which gives the
//! stream's failure if there is one.

use std::slice;

use crate::interpreter::Direct;
use crate::sources::Silent;
use crate::{
    BoxError, Completion, Context, EngineError, Flow, GraphStage, Inlet, Keep, Promise, Sink, StageResult,
    StreamError,
};

impl<In: 'static, T: Send + 'static> Sink<In, Completion<T>> {
    /// Folds every element into `zero`, and gives the result when upstream completes. Never
    /// backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).start_with(Sink::fold(0, |sum, n| sum + n)).await?, 6);
    /// # Ok(()) }
    /// ```
    pub fn fold(zero: T, step: impl FnMut(T, In) -> T + Clone + Send + Sync + 'static) -> Self
    where
        T: Clone + Sync,
    {
        fold("fold", move || zero.clone(), step, Some)
    }
}

impl<In: Send + 'static> Sink<In, Completion<Vec<In>>> {
    /// Collects every element. Never backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=2).start_with(Sink::seq()).await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn seq() -> Self {
        let push = |mut all: Vec<In>, element| {
            all.push(element);
            all
        };
        fold("seq", Vec::new, push, Some)
    }
}

impl<In: 'static> Sink<In, Completion<u64>> {
    /// Counts the elements. Never backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter("abc".chars()).start_with(Sink::count()).await?, 3);
    /// # Ok(()) }
    /// ```
    pub fn count() -> Self {
        fold("count", || 0, |count, _| count + 1, Some)
    }
}

impl<T: Send + 'static> Sink<T, Completion<T>> {
    /// Gives the first element and cancels, or fails with [`EngineError::Empty`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..).start_with(Sink::head()).await?, 1);
    /// # Ok(()) }
    /// ```
    pub fn head() -> Self {
        Flow::identity().take(1).to_mat(Self::last(), Keep::right)
    }

    /// Gives the last element, or fails with [`EngineError::Empty`]. Never backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).start_with(Sink::last()).await?, 3);
    /// # Ok(()) }
    /// ```
    pub fn last() -> Self {
        fold("last", || None, |_, element| Some(element), |last| last)
    }

    /// Like [`fold`](Self::fold) from the first element, or fails with [`EngineError::Empty`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter([2, 5, 3]).start_with(Sink::reduce(i32::max)).await?, 5);
    /// # Ok(()) }
    /// ```
    pub fn reduce(step: impl FnMut(T, T) -> T + Clone + Send + Sync + 'static) -> Self {
        Flow::identity().reduce(step).to_mat(Self::last(), Keep::right)
    }
}

impl<T: Send + 'static> Sink<T, Completion<Option<T>>> {
    /// Gives the first element, if there is one, and cancels.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::<u8>::empty().start_with(Sink::head_option()).await?, None);
    /// # Ok(()) }
    /// ```
    pub fn head_option() -> Self {
        Flow::identity().take(1).to_mat(Self::last_option(), Keep::right)
    }

    /// Gives the last element, if there is one. Never backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).start_with(Sink::last_option()).await?, Some(3));
    /// # Ok(()) }
    /// ```
    pub fn last_option() -> Self {
        fold("last_option", || None, |_, element| Some(element), Some)
    }
}

impl<In: 'static> Sink<In, Completion<()>> {
    /// Calls `each` with every element. Never backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// Source::from_iter(1..=3).start_with(Sink::for_each(|n| println!("{n}"))).await?;
    /// # Ok(()) }
    /// ```
    pub fn for_each(mut each: impl FnMut(In) + Clone + Send + Sync + 'static) -> Self {
        fold("for_each", || (), move |(), element| each(element), Some)
    }

    /// Like [`for_each`](Self::for_each), but an `Err` is [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// use std::io::{Write, stdout};
    /// Source::from_iter(1..=3).start_with(Sink::try_for_each(|n| writeln!(stdout(), "{n}"))).await?;
    /// # Ok(()) }
    /// ```
    pub fn try_for_each<E: Into<BoxError> + 'static>(
        each: impl FnMut(In) -> Result<(), E> + Clone + Send + Sync + 'static,
    ) -> Self {
        Flow::identity().try_map(each).to_mat(Sink::ignore(), Keep::right)
    }

    /// Runs a future for every element, and backpressures while `parallelism` are running. An `Err`
    /// is [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let store = Sink::for_each_async(4, |n: i32| async move { u8::try_from(n).map(drop) });
    /// Source::from_iter(1..=3).start_with(store).await?;
    /// # Ok(()) }
    /// ```
    pub fn for_each_async<E: Into<BoxError> + 'static, Fut: Future<Output = Result<(), E>> + 'static>(
        parallelism: usize,
        start: impl FnMut(In) -> Fut + Clone + Send + Sync + 'static,
    ) -> Self {
        Flow::identity().try_map_async_unordered(parallelism, start).to_mat(Sink::ignore(), Keep::right)
    }

    /// Discards every element. Never backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// Source::from_iter(1..=3).start_with(Sink::ignore()).await?;
    /// # Ok(()) }
    /// ```
    pub fn ignore() -> Self {
        fold("ignore", || (), |(), _| (), Some)
    }
}

impl<In: 'static> Sink<In> {
    /// Cancels at once.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// Source::repeat(1).watch_termination(Keep::right).to(Sink::cancelled()).start().await?;
    /// # Ok(()) }
    /// ```
    pub fn cancelled() -> Self {
        Self::from_stage("cancelled", |_| Silent(Some(Ok(()))))
    }
}

/// `result` gives `None` if the stream was too empty to have one.
fn fold<In: 'static, S: 'static, T: Send + 'static>(
    name: &'static str,
    zero: impl FnOnce() -> S + Clone + Send + Sync + 'static,
    step: impl FnMut(S, In) -> S + Clone + Send + Sync + 'static,
    result: fn(S) -> Option<T>,
) -> Sink<In, Completion<T>> {
    Sink::from_stage_mat(name, move || {
        let (promise, completion) = Promise::new();
        let (zero, step) = (zero.clone(), step.clone());
        (move |input| Fold { input, state: Some(zero()), step, result, promise }, completion)
    })
}

struct Fold<In, S, T, F> {
    input: Inlet<In>,
    /// Absent only after `step` has panicked.
    state: Option<S>,
    step: F,
    result: fn(S) -> Option<T>,
    promise: Promise<T>,
}

impl<In: 'static, S: 'static, T: 'static, F: FnMut(S, In) -> S + 'static> Direct for Fold<In, S, T, F> {
    type In = In;

    fn inputs(&self) -> &[Inlet<In>] {
        slice::from_ref(&self.input)
    }

    #[inline(always)]
    fn accept(&mut self, _: usize, element: In, _: &mut Context<Self>) -> Result<bool, BoxError> {
        self.state = self.state.take().map(|state| (self.step)(state, element));
        Ok(true)
    }
}

impl<In: 'static, S: 'static, T: 'static, F: FnMut(S, In) -> S + 'static> GraphStage for Fold<In, S, T, F> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        self.input.pull();
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }

    fn post_stop(self, outcome: Result<(), StreamError>) {
        let result = || self.state.and_then(self.result).ok_or_else(|| StreamError::new(EngineError::Empty));
        self.promise.settle(outcome.and_then(|()| result()));
    }
}
