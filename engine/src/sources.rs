//! Sources of elements that are at hand.

use crate::{Context, GraphStage, Outlet, Source, StageResult};

impl<Out: 'static> Source<Out> {
    /// Emits the items of a fresh clone of `items` on demand, and completes after the last.
    #[allow(clippy::should_implement_trait, reason = "`FromIterator` cannot ask for `Clone`")]
    pub fn from_iter(items: impl IntoIterator<Item = Out> + Clone + Send + Sync + 'static) -> Self {
        Self::from_stage("from_iter", |output| Iterate { output, items: items.into_iter() })
    }

    /// Emits one element and completes.
    pub fn single(element: Out) -> Self
    where
        Out: Clone + Send + Sync,
    {
        Self::from_iter([element])
    }
}

struct Iterate<I: Iterator> {
    output: Outlet<I::Item>,
    items: I,
}

impl<I: Iterator + 'static> GraphStage for Iterate<I> {
    fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        match self.items.next() {
            Some(item) => self.output.push(item),
            None => self.output.complete(),
        }
        Ok(())
    }
}
