//! One element in, any number out.

use std::iter::Peekable;

use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits each item that `expand` gives for an element, and backpressures while items remain.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..=2).map_concat(|n| vec![n; n]);
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [1, 2, 2]);
    /// # Ok(()) }
    /// ```
    pub fn map_concat<I: IntoIterator + 'static>(
        self,
        expand: impl FnMut(Out) -> I + Clone + Send + Sync + 'static,
    ) -> Chain<Head, I::Item, Mat> {
        self.via(Flow::from_stage("map_concat", |input, output| MapConcat {
            input,
            output,
            expand,
            items: None,
        }))
    }
}

struct MapConcat<In, I: IntoIterator, F> {
    input: Inlet<In>,
    output: Outlet<I::Item>,
    expand: F,
    /// Never an exhausted iterator, so that completion does not wait for demand.
    items: Option<Peekable<I::IntoIter>>,
}

impl<In: 'static, I: IntoIterator + 'static, F: FnMut(In) -> I + 'static> GraphStage for MapConcat<In, I, F> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.items = Some((self.expand)(self.input.grab()).into_iter().peekable());
        self.on_pull(0, ctx)
    }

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
