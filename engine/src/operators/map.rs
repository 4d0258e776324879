//! Operators that turn each element into at most one, at once.

use crate::{BoxError, Chain, Context, Flow, GraphStage, Inlet, Outlet, StageResult};

impl<T: 'static> Flow<T, T> {
    /// The flow that passes every element on: the start of a chain of operators.
    pub fn identity() -> Self {
        step("identity", |element| Ok(Some(element)))
    }
}

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits the result of `map` for each element.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..=3).map(|n| n * 10);
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [10, 20, 30]);
    /// # Ok(()) }
    /// ```
    pub fn map<T: 'static>(
        self,
        mut map: impl FnMut(Out) -> T + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(step("map", move |element| Ok(Some(map(element)))))
    }

    /// Emits each `Ok` that `map` returns, and fails on the first `Err`.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(["1", "2"]).try_map(str::parse::<u8>);
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [1, 2]);
    /// # Ok(()) }
    /// ```
    pub fn try_map<T: 'static, E: Into<BoxError>>(
        self,
        mut map: impl FnMut(Out) -> Result<T, E> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(step("try_map", move |element| map(element).map(Some).map_err(Into::into)))
    }

    /// Emits the elements that match.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(1..=4).filter(|n| n % 2 == 0);
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [2, 4]);
    /// # Ok(()) }
    /// ```
    pub fn filter(self, mut matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static) -> Self {
        self.via(step("filter", move |element| Ok(matches(&element).then_some(element))))
    }

    /// Emits each `Some` that `pick` returns.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let materializer = Materializer::new("example", 2)?;
    /// let source = Source::from_iter(["1", "x"]).collect(|text| text.parse::<u8>().ok());
    /// assert_eq!(source.run_with(Sink::seq(), &materializer).await?, [1]);
    /// # Ok(()) }
    /// ```
    pub fn collect<T: 'static>(
        self,
        mut pick: impl FnMut(Out) -> Option<T> + Clone + Send + Sync + 'static,
    ) -> Chain<Head, T, Mat> {
        self.via(step("collect", move |element| Ok(pick(element))))
    }
}

fn step<In: 'static, Out: 'static>(
    name: &'static str,
    apply: impl FnMut(In) -> Result<Option<Out>, BoxError> + Clone + Send + Sync + 'static,
) -> Flow<In, Out> {
    Flow::from_stage(name, |input, output| Step { input, output, apply })
}

struct Step<In, Out, F> {
    input: Inlet<In>,
    output: Outlet<Out>,
    apply: F,
}

impl<In: 'static, Out: 'static, F> GraphStage for Step<In, Out, F>
where
    F: FnMut(In) -> Result<Option<Out>, BoxError> + 'static,
{
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        match (self.apply)(self.input.grab())? {
            Some(element) => self.output.push(element),
            None => self.input.pull(),
        }
        Ok(())
    }
}
