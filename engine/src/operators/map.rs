//! Operators that turn each element into at most one, at once.

use crate::interpreter::relay;
use crate::supervision::supervise;
use crate::{BoxError, Chain, Flow};

impl<T: 'static> Flow<T, T> {
    /// The flow that passes every element on: the start of a chain of operators.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let evens = Flow::identity().filter(|n| n % 2 == 0);
    /// assert_eq!(Source::from_iter(1..=4).via(evens).to_vec().await?, [2, 4]);
    /// # Ok(()) }
    /// ```
    pub fn identity() -> Self {
        step("identity", Some)
    }
}

impl<In: 'static, Out: 'static> Flow<In, Out> {
    /// The flow of one [`map`](Self::map).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::single("four").via(Flow::from_fn(str::len)).to_vec().await?, [4]);
    /// # Ok(()) }
    /// ```
    pub fn from_fn(mut map: impl FnMut(In) -> Out + Clone + Send + Sync + 'static) -> Self {
        step("map", move |element| Some(map(element)))
    }
}

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits the result of `map` for each element. Each run has its own clone of the closure, so
    /// what that captures by value is the operator's state.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).map(|n| n * 10).to_vec().await?, [10, 20, 30]);
    /// # Ok(()) }
    /// ```
    pub fn map<T: 'static>(
        self,
        map: impl FnMut(Out) -> T + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(Flow::from_fn(map))
    }

    /// Emits each `Ok` that `map` returns. An `Err` is [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(["1", "2"]).try_map(str::parse::<u8>).to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn try_map<T: 'static, E: Into<BoxError> + 'static>(
        self,
        map: impl FnMut(Out) -> Result<T, E> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(relay("try_map", supervise(map)))
    }

    /// Emits the elements that match.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=4).filter(|n| n % 2 == 0).to_vec().await?, [2, 4]);
    /// # Ok(()) }
    /// ```
    pub fn filter(self, mut matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static) -> Self {
        self.via(step("filter", move |element| matches(&element).then_some(element)))
    }

    /// Emits the elements for which `matches` returns `Ok(true)`. An `Err` is
    /// [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let big = Source::from_iter(["1", "20"]).try_filter(|text| text.parse().map(|n: u8| n > 9));
    /// assert_eq!(big.to_vec().await?, ["20"]);
    /// # Ok(()) }
    /// ```
    pub fn try_filter<E: Into<BoxError> + 'static>(
        self,
        mut matches: impl FnMut(&Out) -> Result<bool, E> + Clone + Send + Sync + 'static,
    ) -> Self {
        let mut pick = supervise(move |element| matches(&element).map(|keep| keep.then_some(element)));
        self.via(relay("try_filter", move |element, supervisor| {
            pick(element, supervisor).map(Option::flatten)
        }))
    }

    /// Emits each `Some` that `pick` returns.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let numbers = Source::from_iter(["1", "x"]).collect(|text| text.parse::<u8>().ok());
    /// assert_eq!(numbers.to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn collect<T: 'static>(
        self,
        pick: impl FnMut(Out) -> Option<T> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(step("collect", pick))
    }

    /// Emits each element after showing it to `look`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::single(1).inspect(|n| println!("saw {n}")).to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn inspect(self, mut look: impl FnMut(&Out) + Clone + Send + Sync + 'static) -> Self {
        self.via(step("inspect", move |element| Some(element).inspect(&mut look)))
    }

    /// Emits each element with its position, from zero.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(['a', 'b']).zip_with_index().to_vec().await?, [('a', 0), ('b', 1)]);
    /// # Ok(()) }
    /// ```
    pub fn zip_with_index(self) -> Chain<Head, (Out, u64), Mat> {
        let mut indexes = 0..;
        self.via(step("zip_with_index", move |element| Some((element, indexes.next()?))))
    }

    /// Emits the elements after the first `count`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=4).drop(2).to_vec().await?, [3, 4]);
    /// # Ok(()) }
    /// ```
    pub fn drop(self, count: u64) -> Self {
        let mut unwanted = 0..count;
        self.via(step("drop", move |element| unwanted.next().is_none().then_some(element)))
    }

    /// Emits the first element that does not match, and all after it.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter([1, 5, 2]).drop_while(|n| *n < 3).to_vec().await?, [5, 2]);
    /// # Ok(()) }
    /// ```
    pub fn drop_while(self, mut matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static) -> Self {
        let mut dropping = true;
        self.via(step("drop_while", move |element| {
            dropping = dropping && matches(&element);
            (!dropping).then_some(element)
        }))
    }
}

fn step<In: 'static, Out: 'static>(
    name: &'static str,
    mut apply: impl FnMut(In) -> Option<Out> + Clone + Send + Sync + 'static,
) -> Flow<In, Out> {
    relay(name, move |element, _| Ok(apply(element)))
}
