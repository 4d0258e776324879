//! One element in, any number out.

use std::iter::Peekable;

use crate::supervision::supervise;
use crate::{BoxError, Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult, Supervisor};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits each item that `expand` gives for an element, and backpressures while items remain.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=2).map_concat(|n| vec![n; n]).to_vec().await?, [1, 2, 2]);
    /// # Ok(()) }
    /// ```
    pub fn map_concat<I: IntoIterator + 'static>(
        self,
        mut expand: impl FnMut(Out) -> I + Clone + Send + Sync + 'static,
    ) -> Chain<Head, I::Item, Mat> {
        self.via(map_concat("map_concat", move |element, _| Ok(Some(expand(element)))))
    }

    /// Like [`map_concat`](Self::map_concat), but an `Err` is [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let counts = Source::single("3").try_map_concat(|text| text.parse().map(|n: u8| 0..n));
    /// assert_eq!(counts.to_vec().await?, [0, 1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn try_map_concat<I: IntoIterator + 'static, E: Into<BoxError> + 'static>(
        self,
        expand: impl FnMut(Out) -> Result<I, E> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, I::Item, Mat> {
        self.via(map_concat("try_map_concat", supervise(expand)))
    }
}

fn map_concat<In: 'static, I: IntoIterator + 'static>(
    name: &'static str,
    expand: impl FnMut(In, &Supervisor) -> Result<Option<I>, BoxError> + Clone + Send + Sync + 'static,
) -> Flow<In, I::Item> {
    Flow::from_stage(name, |input, output| MapConcat::<_, I, _> { input, output, expand, items: None })
}

struct MapConcat<In, I: IntoIterator, F> {
    input: Inlet<In>,
    output: Outlet<I::Item>,
    expand: F,
    /// Never an exhausted iterator, so that completion does not wait for demand.
    items: Option<Peekable<I::IntoIter>>,
}

impl<In: 'static, I: IntoIterator + 'static, F> GraphStage for MapConcat<In, I, F>
where
    F: FnMut(In, &Supervisor) -> Result<Option<I>, BoxError> + 'static,
{
    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.items =
            (self.expand)(self.input.grab(), ctx.supervisor())?.map(|items| items.into_iter().peekable());
        self.on_pull(0, ctx)
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        match self.items.as_mut().and_then(Iterator::next) {
            Some(item) => self.output.push(item),
            None => self.input.try_pull(),
        }
        self.items.take_if(|items| items.peek().is_none());
        if self.input.is_closed() { self.on_upstream_finish(0, ctx) } else { Ok(()) }
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.items.is_none() {
            ctx.complete_stage();
        }
        Ok(())
    }
}
