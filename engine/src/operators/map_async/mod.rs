//! Operators that run a future for each element.

mod running;
mod stage;
mod turns;

use std::hash::Hash;

use stage::{Order, Restartable, map_async};
use turns::turns;

use crate::{BoxError, Chain};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Runs up to `parallelism` futures on the island's thread, with or without demand, and emits
    /// their outputs in the order of the input. Backpressures while that many are running or waiting
    /// to be emitted. Ending the stream early drops them.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_iter(1..=3).map_async(2, |n| async move { n + 1 });
    /// assert_eq!(source.to_vec().await?, [2, 3, 4]);
    /// # Ok(()) }
    /// ```
    pub fn map_async<Fut: Future + 'static>(
        self,
        parallelism: usize,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Fut::Output, Mat> {
        self.via(map_async("map_async", parallelism, Order::Input, || Restartable::new(start), Ok))
    }

    /// Like [`map_async`](Self::map_async), but an `Err` is [supervised](crate::Supervision) as soon
    /// as it is ready, ahead of earlier outputs.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_iter(["1", "2"]).try_map_async(2, |text| async { text.parse::<u8>() });
    /// assert_eq!(source.to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn try_map_async<
        T: 'static,
        E: Into<BoxError> + 'static,
        Fut: Future<Output = Result<T, E>> + 'static,
    >(
        self,
        parallelism: usize,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(map_async("try_map_async", parallelism, Order::Input, || Restartable::new(start), boxed))
    }

    /// Like [`map_async`](Self::map_async), but emits each output as soon as it is ready.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_iter([7, 7]).map_async_unordered(2, |n| async move { n + 1 });
    /// assert_eq!(source.to_vec().await?, [8, 8]);
    /// # Ok(()) }
    /// ```
    pub fn map_async_unordered<Fut: Future + 'static>(
        self,
        parallelism: usize,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Fut::Output, Mat> {
        self.via(map_async("map_async_unordered", parallelism, Order::Ready, || Restartable::new(start), Ok))
    }

    /// Like [`map_async_unordered`](Self::map_async_unordered), but an `Err` is
    /// [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let source = Source::from_iter(["x", "2"]).try_map_async_unordered(2, |text| async { text.parse::<u8>() });
    /// assert_eq!(source.supervised(Supervision::resume()).to_vec().await?, [2]);
    /// # Ok(()) }
    /// ```
    pub fn try_map_async_unordered<
        T: 'static,
        E: Into<BoxError> + 'static,
        Fut: Future<Output = Result<T, E>> + 'static,
    >(
        self,
        parallelism: usize,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(map_async(
            "try_map_async_unordered",
            parallelism,
            Order::Ready,
            || Restartable::new(start),
            boxed,
        ))
    }

    /// Like [`map_async`](Self::map_async), but of the futures with one `key` only `per_key` are
    /// polled at a time, oldest first. Those that wait count towards `parallelism`. The closure is
    /// called on arrival, so the work belongs inside its future.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let updates = Source::from_iter([("a", 1), ("b", 2), ("a", 3)]);
    /// let applied = updates.map_async_partitioned(8, 1, |(key, _)| *key, |(_, n)| async move { n });
    /// assert_eq!(applied.to_vec().await?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    pub fn map_async_partitioned<K: Hash + Eq + 'static, Fut: Future + 'static>(
        self,
        parallelism: usize,
        per_key: usize,
        key: impl FnMut(&Out) -> K + Clone + Send + Sync + 'static,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Fut::Output, Mat> {
        self.via(map_async(
            "map_async_partitioned",
            parallelism,
            Order::Input,
            turns(per_key, key, start),
            Ok,
        ))
    }

    /// Like [`map_async_partitioned`](Self::map_async_partitioned), but an `Err` is
    /// [supervised](crate::Supervision).
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let texts = Source::from_iter(["1", "22"]);
    /// let numbers = texts.try_map_async_partitioned(8, 1, |text| text.len(), |text| async { text.parse::<u8>() });
    /// assert_eq!(numbers.to_vec().await?, [1, 22]);
    /// # Ok(()) }
    /// ```
    pub fn try_map_async_partitioned<K, T: 'static, E: Into<BoxError> + 'static, Fut>(
        self,
        parallelism: usize,
        per_key: usize,
        key: impl FnMut(&Out) -> K + Clone + Send + Sync + 'static,
        start: impl FnMut(Out) -> Fut + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat>
    where
        K: Hash + Eq + 'static,
        Fut: Future<Output = Result<T, E>> + 'static,
    {
        self.via(map_async(
            "try_map_async_partitioned",
            parallelism,
            Order::Input,
            turns(per_key, key, start),
            boxed,
        ))
    }
}

fn boxed<T>(result: Result<T, impl Into<BoxError>>) -> Result<T, BoxError> {
    result.map_err(Into::into)
}
