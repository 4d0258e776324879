//! One element in, any number out.

use std::iter::Peekable;
use std::slice;

use crate::interpreter::Direct;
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

impl<In, I: IntoIterator, F> MapConcat<In, I, F> {
    /// Emits as far as there is demand, and returns whether that outlasted the items.
    #[inline]
    fn emit_items(&mut self) -> bool {
        while let Some(item) = self.items.as_mut().and_then(Iterator::next) {
            let wants_more = self.output.pass(item);
            self.items.take_if(|items| items.peek().is_none());
            if !wants_more || (self.items.is_some() && !self.output.keep_turn()) {
                return false;
            }
        }
        self.items = None;
        true
    }
}

impl<In: 'static, I: IntoIterator + 'static, F> Direct for MapConcat<In, I, F>
where
    F: FnMut(In, &Supervisor) -> Result<Option<I>, BoxError> + 'static,
{
    type In = In;

    fn inputs(&self) -> &[Inlet<In>] {
        slice::from_ref(&self.input)
    }

    #[inline]
    fn accept(&mut self, _: usize, element: In, ctx: &mut Context<Self>) -> Result<bool, BoxError> {
        self.items = (self.expand)(element, ctx.supervisor())?.map(|items| items.into_iter().peekable());
        Ok(self.emit_items())
    }
}

impl<In: 'static, I: IntoIterator + 'static, F> GraphStage for MapConcat<In, I, F>
where
    F: FnMut(In, &Supervisor) -> Result<Option<I>, BoxError> + 'static,
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.emit_items() {
            self.input.try_pull();
        }
        if self.input.is_closed() { self.on_upstream_finish(0, ctx) } else { Ok(()) }
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.items.is_none() {
            ctx.complete_stage();
        }
        Ok(())
    }
}
