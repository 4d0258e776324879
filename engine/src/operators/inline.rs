//! A chain of simple operators as one stage.

use std::marker::PhantomData;

use crate::interpreter::relay;
use crate::supervision::supervise;
use crate::{BoxError, Chain};

/// The function that an [`Inline`] chain amounts to.
pub trait InlineStep<In, Out>:
    FnMut(In) -> Result<Option<Out>, BoxError> + Clone + Send + Sync + 'static
{
}

impl<In, Out, F> InlineStep<In, Out> for F where
    F: FnMut(In) -> Result<Option<Out>, BoxError> + Clone + Send + Sync + 'static
{
}

/// Steps that the compiler joins into one function. See [`inline`](crate::Graph::inline).
#[must_use = "the steps run only when they are given to `inline`"]
pub struct Inline<In, Out, F>(F, PhantomData<fn(In) -> Out>);

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits what `steps` make of each element. They are compiled into one stage, with no call or
    /// edge between them, and [supervised](crate::Supervision) as one operator.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let steps = Inline::new().map(|n: u32| n * 3).filter(|n| n % 2 == 0).map(|n| n + 1);
    /// assert_eq!(Source::from_iter(1..=4).inline(steps).to_vec().await?, [7, 13]);
    /// # Ok(()) }
    /// ```
    pub fn inline<T: 'static>(self, steps: Inline<Out, T, impl InlineStep<Out, T>>) -> Chain<Head, T, Mat> {
        let mut apply = supervise(steps.0);
        self.via(relay("inline", move |element, supervisor| apply(element, supervisor).map(Option::flatten)))
    }
}

impl<T: 'static> Inline<T, T, ()> {
    /// No steps yet.
    #[allow(clippy::new_ret_no_self, reason = "the function's type cannot be named")]
    pub fn new() -> Inline<T, T, impl InlineStep<T, T>> {
        Inline(|element| Ok(Some(element)), PhantomData)
    }
}

impl<In: 'static, Out: 'static, F: InlineStep<In, Out>> Inline<In, Out, F> {
    /// As [`Graph::map`](crate::Graph::map).
    pub fn map<T: 'static>(
        self,
        mut map: impl FnMut(Out) -> T + Clone + Send + Sync + 'static,
    ) -> Inline<In, T, impl InlineStep<In, T>> {
        self.then(move |element| Ok(Some(map(element))))
    }

    /// As [`Graph::try_map`](crate::Graph::try_map).
    pub fn try_map<T: 'static, E: Into<BoxError> + 'static>(
        self,
        mut map: impl FnMut(Out) -> Result<T, E> + Clone + Send + Sync + 'static,
    ) -> Inline<In, T, impl InlineStep<In, T>> {
        self.then(move |element| map(element).map(Some).map_err(Into::into))
    }

    /// As [`Graph::filter`](crate::Graph::filter).
    pub fn filter(
        self,
        mut matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static,
    ) -> Inline<In, Out, impl InlineStep<In, Out>> {
        self.then(move |element| Ok(matches(&element).then_some(element)))
    }

    /// As [`Graph::collect`](crate::Graph::collect).
    pub fn collect<T: 'static>(
        self,
        mut pick: impl FnMut(Out) -> Option<T> + Clone + Send + Sync + 'static,
    ) -> Inline<In, T, impl InlineStep<In, T>> {
        self.then(move |element| Ok(pick(element)))
    }

    fn then<T: 'static>(self, mut next: impl InlineStep<Out, T>) -> Inline<In, T, impl InlineStep<In, T>> {
        let mut earlier = self.0;
        Inline(move |element| earlier(element)?.map_or(Ok(None), &mut next), PhantomData)
    }
}
