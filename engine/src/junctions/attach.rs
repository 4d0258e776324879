//! Junctions as operators: one more source in, or one more sink out.

use super::tap::tap;
use crate::{
    Broadcast, Chain, Concat, FanIn, FanOut, Flow, Graph, Interleave, Keep, Merge, Partition, Sink, Source,
    Zip,
};

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits from whichever stream is ready, and completes when both have. See [`Merge::all`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::never().merge(Source::single(1)).take(1).to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn merge<M: 'static>(self, other: Source<Out, M>) -> Self {
        self.fan_in(Merge::all(), other)
    }

    /// Like [`merge`](Self::merge), but when both are ready, `preferred` goes first.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::never().merge_preferred(Source::single(1)).take(1).to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn merge_preferred<M: 'static>(self, preferred: Source<Out, M>) -> Self {
        self.fan_in(Merge::preferred(1), preferred)
    }

    /// Emits the lesser of the two streams' next elements. See [`Merge::sorted`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let sorted = Source::from_iter([1, 4]).merge_sorted(Source::from_iter([2, 3]));
    /// assert_eq!(sorted.to_vec().await?, [1, 2, 3, 4]);
    /// # Ok(()) }
    /// ```
    pub fn merge_sorted<M: 'static>(self, other: Source<Out, M>) -> Self
    where
        Out: Ord,
    {
        self.fan_in(Merge::sorted(), other)
    }

    /// Emits this stream and then `next`, which starts at once. See [`Concat::all`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::single(1).concat(Source::single(2)).to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn concat<M: 'static>(self, next: Source<Out, M>) -> Self {
        self.fan_in(Concat::all(), next)
    }

    /// Emits `segment` elements from each stream in turn. See [`Interleave::by`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let mixed = Source::from_iter(1..=3).interleave(Source::single(0), 1);
    /// assert_eq!(mixed.to_vec().await?, [1, 0, 2, 3]);
    /// # Ok(()) }
    /// ```
    pub fn interleave<M: 'static>(self, other: Source<Out, M>, segment: u64) -> Self {
        self.fan_in(Interleave::by(segment), other)
    }

    /// Emits a pair when both streams have an element, and completes when either has. See [`Zip`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::single('a').zip(Source::from_iter(1..)).to_vec().await?, [('a', 1)]);
    /// # Ok(()) }
    /// ```
    pub fn zip<T: 'static, M: 'static>(self, other: Source<T, M>) -> Chain<Head, (Out, T), Mat> {
        self.zip_with(other, |left, right| (left, right))
    }

    /// Like [`zip`](Self::zip), but emits what `combine` makes of each pair.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let sums = Source::from_iter(1..=2).zip_with(Source::repeat(10), |a, b| a + b);
    /// assert_eq!(sums.to_vec().await?, [11, 12]);
    /// # Ok(()) }
    /// ```
    pub fn zip_with<T: 'static, M: 'static, Combined: 'static>(
        self,
        other: Source<T, M>,
        combine: impl FnMut(Out, T) -> Combined + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Combined, Mat> {
        let junction = Zip::with(combine);
        self.via(Graph::create(move |builder| {
            let (through, right) = builder.add(&junction);
            builder.add(&other >> right);
            through
        }))
    }

    /// Emits each element here and to `sink`. Backpressures when either does, and cancels when
    /// either does.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let logged = Source::from_iter(1..=2).also_to(Sink::for_each(|n| println!("{n}")));
    /// assert_eq!(logged.to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn also_to<M: 'static>(self, sink: Sink<Out, M>) -> Self
    where
        Out: Clone,
    {
        self.also_to_mat(sink, Keep::left)
    }

    /// Like [`also_to`](Self::also_to), combining the materialized values.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let count = Source::from_iter(1..=2).also_to_mat(Sink::count(), Keep::right).to(Sink::ignore());
    /// assert_eq!(count.start().await?, 2);
    /// # Ok(()) }
    /// ```
    pub fn also_to_mat<M: 'static, Kept: 'static>(
        self,
        sink: Sink<Out, M>,
        combine: impl Fn(Mat, M) -> Kept + Send + Sync + 'static,
    ) -> Chain<Head, Out, Kept>
    where
        Out: Clone,
    {
        self.via_mat(fan_out(Broadcast::eager(), sink), combine)
    }

    /// Emits each element, and offers it to `sink`, which never backpressures: while it is busy, only
    /// the latest is kept for it. The stream goes on if `sink` cancels or fails.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=2).wire_tap(Sink::cancelled()).to_vec().await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn wire_tap<M: 'static>(self, sink: Sink<Out, M>) -> Self
    where
        Out: Clone,
    {
        self.via(fan_out(tap(), sink))
    }

    /// Sends the elements that match to `sink`, and emits the others. Backpressures when the chosen
    /// side does, and cancels when either does.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let odd = Source::from_iter(1..=4).divert_to(Sink::ignore(), |n| n % 2 == 0);
    /// assert_eq!(odd.to_vec().await?, [1, 3]);
    /// # Ok(()) }
    /// ```
    pub fn divert_to<M: 'static>(
        self,
        sink: Sink<Out, M>,
        matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static,
    ) -> Self {
        self.divert_to_mat(sink, matches, Keep::left)
    }

    /// Like [`divert_to`](Self::divert_to), combining the materialized values.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let even = Source::from_iter(1..=4).divert_to_mat(Sink::seq(), |n| n % 2 == 0, Keep::right);
    /// assert_eq!(even.to(Sink::ignore()).start().await?, [2, 4]);
    /// # Ok(()) }
    /// ```
    pub fn divert_to_mat<M: 'static, Kept: 'static>(
        self,
        sink: Sink<Out, M>,
        mut matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static,
        combine: impl Fn(Mat, M) -> Kept + Send + Sync + 'static,
    ) -> Chain<Head, Out, Kept> {
        self.via_mat(fan_out(Partition::eager_by(move |element| matches(element).into()), sink), combine)
    }

    fn fan_in<M: 'static>(self, junction: FanIn<Out>, other: Source<Out, M>) -> Self {
        self.via(Graph::create(move |builder| {
            let (through, [side]) = builder.fan_in(junction.clone());
            builder.add(&other >> side);
            through
        }))
    }
}

impl<Head: 'static, T: 'static, E: 'static, Mat: 'static> Chain<Head, Result<T, E>, Mat> {
    /// Emits each `Ok`, and sends each `Err` to `sink`, as [`divert_to`](Self::divert_to) does.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let parsed = Source::from_iter(["1", "x"]).map(|text| text.parse::<u8>().map_err(|_| text));
    /// let numbers = parsed.divert_errors_to(Sink::for_each(|text| eprintln!("not a number: {text}")));
    /// assert_eq!(numbers.to_vec().await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn divert_errors_to<M: 'static>(self, sink: Sink<E, M>) -> Chain<Head, T, Mat> {
        self.divert_to(Flow::identity().collect(Result::err).to(sink), Result::is_err).collect(Result::ok)
    }
}

fn fan_out<T: 'static, M: 'static>(junction: FanOut<T>, sink: Sink<T, M>) -> Flow<T, T, M> {
    Graph::create_mat(move |builder| {
        let (through, [side]) = builder.fan_out(junction.clone());
        let (input, value) = builder.add_mat(sink.clone());
        builder.connect(side, input);
        (through, value)
    })
}
