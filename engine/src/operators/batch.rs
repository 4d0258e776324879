//! Operators that aggregate while downstream is slow, and otherwise pass each element on alone.

use crate::{Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits on demand the aggregate of all that came since the last demand. Never backpressures.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let sums = Source::from_iter(1..=100).conflate(|sum, n| sum + n);
    /// assert_eq!(sums.to_vec().await?.iter().sum::<i32>(), 5050);
    /// # Ok(()) }
    /// ```
    pub fn conflate(self, aggregate: impl FnMut(Out, Out) -> Out + Clone + Send + Sync + 'static) -> Self {
        self.conflate_with_seed(|first| first, aggregate)
    }

    /// Like [`conflate`](Self::conflate), with an aggregate that `seed` starts from its first element.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let counts = Source::from_iter(1..=100).conflate_with_seed(|_| 1, |count, _| count + 1);
    /// assert_eq!(counts.to_vec().await?.iter().sum::<i32>(), 100);
    /// # Ok(()) }
    /// ```
    pub fn conflate_with_seed<S: 'static>(
        self,
        seed: impl FnMut(Out) -> S + Clone + Send + Sync + 'static,
        aggregate: impl FnMut(S, Out) -> S + Clone + Send + Sync + 'static,
    ) -> Chain<Head, S, Mat> {
        self.via(batch("conflate", 1, |_| 0, seed, aggregate))
    }

    /// Emits on demand the aggregate of up to `max` elements. Backpressures when it has that many.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let batches = Source::from_iter(1..=5).batch(2, |n| vec![n], |mut all, n| { all.push(n); all });
    /// assert_eq!(batches.to_vec().await?.concat(), [1, 2, 3, 4, 5]);
    /// # Ok(()) }
    /// ```
    pub fn batch<S: 'static>(
        self,
        max: u64,
        seed: impl FnMut(Out) -> S + Clone + Send + Sync + 'static,
        aggregate: impl FnMut(S, Out) -> S + Clone + Send + Sync + 'static,
    ) -> Chain<Head, S, Mat> {
        self.via(batch("batch", max, |_| 1, seed, aggregate))
    }

    /// Like [`batch`](Self::batch), up to a total `cost` of `max`. An element above that goes alone.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let words = Source::from_iter(["ab", "cd", "efghi"]);
    /// let joined = words.batch_weighted(4, |word| word.len() as u64, String::from, |all, word| all + word);
    /// assert_eq!(joined.to_vec().await?.concat(), "abcdefghi");
    /// # Ok(()) }
    /// ```
    pub fn batch_weighted<S: 'static>(
        self,
        max: u64,
        cost: impl FnMut(&Out) -> u64 + Clone + Send + Sync + 'static,
        seed: impl FnMut(Out) -> S + Clone + Send + Sync + 'static,
        aggregate: impl FnMut(S, Out) -> S + Clone + Send + Sync + 'static,
    ) -> Chain<Head, S, Mat> {
        self.via(batch("batch_weighted", max, cost, seed, aggregate))
    }
}

fn batch<In: 'static, S: 'static>(
    name: &'static str,
    max: u64,
    cost: impl FnMut(&In) -> u64 + Clone + Send + Sync + 'static,
    mut seed: impl FnMut(In) -> S + Clone + Send + Sync + 'static,
    mut aggregate: impl FnMut(S, In) -> S + Clone + Send + Sync + 'static,
) -> Flow<In, S> {
    assert!(max > 0, "`{name}` needs a maximum of at least 1");
    let add = move |batch, element| match batch {
        Some(batch) => aggregate(batch, element),
        None => seed(element),
    };
    Flow::from_stage(name, move |input, output| Batch {
        input,
        output,
        add,
        batch: None,
        scale: Scale::new(max, cost),
    })
}

/// Weighs elements into a group, and holds back the one that does not fit.
pub(super) struct Scale<T, Cost> {
    max: u64,
    cost: Cost,
    weight: Option<u64>,
    next: Option<(T, u64)>,
}

impl<T, Cost: FnMut(&T) -> u64> Scale<T, Cost> {
    pub(super) fn new(max: u64, cost: Cost) -> Self {
        Self { max, cost, weight: None, next: None }
    }

    /// Returns `element` if it belongs to the current group.
    pub(super) fn admit(&mut self, element: T) -> Option<T> {
        let cost = (self.cost)(&element);
        match self.weight {
            Some(weight) if weight.saturating_add(cost) > self.max => {
                self.next = Some((element, cost));
                None
            }
            weight => {
                self.weight = Some(weight.unwrap_or(0) + cost);
                Some(element)
            }
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.next.is_some() || self.weight.is_some_and(|weight| weight >= self.max)
    }

    /// Starts a new group, and returns its first element if one was held back.
    pub(super) fn reset(&mut self) -> Option<T> {
        let (first, weight) = self.next.take().unzip();
        self.weight = weight;
        first
    }
}

struct Batch<In, S, Add, Cost> {
    input: Inlet<In>,
    output: Outlet<S>,
    add: Add,
    batch: Option<S>,
    scale: Scale<In, Cost>,
}

impl<In: 'static, S: 'static, Add, Cost> GraphStage for Batch<In, S, Add, Cost>
where
    Add: FnMut(Option<S>, In) -> S + 'static,
    Cost: FnMut(&In) -> u64 + 'static,
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if let Some(element) = self.scale.admit(self.input.grab()) {
            self.batch = Some((self.add)(self.batch.take(), element));
        }
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if let Some(batch) = self.batch.take_if(|_| self.output.is_available()) {
            self.output.push(batch);
            self.batch = self.scale.reset().map(|first| (self.add)(None, first));
        }
        if self.input.is_closed() && self.batch.is_none() {
            ctx.complete_stage();
        } else if !self.scale.is_full() {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}
