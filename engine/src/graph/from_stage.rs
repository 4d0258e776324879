//! Blueprints of one custom stage.
//!
//! A constructor is cloned for each run and called on the island's thread, so the stage itself need
//! not be `Send`. The `_mat` forms take a factory that gives the constructor and the materialized
//! value together, on the thread that runs the graph.

use crate::{Flow, Graph, GraphStage, Inlet, Linear, Outlet, Ports, Sink, Source};

impl<Out: 'static> Source<Out> {
    /// A source that is one [`GraphStage`].
    pub fn from_stage<S, C>(name: &'static str, construct: C) -> Self
    where
        S: GraphStage,
        C: FnOnce(Outlet<Out>) -> S + Clone + Send + Sync + 'static,
    {
        Self::from_stage_mat(name, move || (construct.clone(), ()))
    }
}

impl<Out: 'static, Mat: 'static> Source<Out, Mat> {
    /// A source that is one [`GraphStage`] with a materialized value.
    pub fn from_stage_mat<S, C>(
        name: &'static str,
        factory: impl Fn() -> (C, Mat) + Send + Sync + 'static,
    ) -> Self
    where
        S: GraphStage,
        C: FnOnce(Outlet<Out>) -> S + Send + 'static,
    {
        Graph::create_mat(move |builder| {
            let (construct, value) = factory();
            (Linear { input: (), output: builder.add_stage(name, construct) }, value)
        })
    }
}

impl<In: 'static, Out: 'static> Flow<In, Out> {
    /// A flow that is one [`GraphStage`].
    pub fn from_stage<S, C>(name: &'static str, construct: C) -> Self
    where
        S: GraphStage,
        C: FnOnce(Inlet<In>, Outlet<Out>) -> S + Clone + Send + Sync + 'static,
    {
        Self::from_stage_mat(name, move || (construct.clone(), ()))
    }
}

impl<In: 'static, Out: 'static, Mat: 'static> Flow<In, Out, Mat> {
    /// A flow that is one [`GraphStage`] with a materialized value.
    pub fn from_stage_mat<S, C>(
        name: &'static str,
        factory: impl Fn() -> (C, Mat) + Send + Sync + 'static,
    ) -> Self
    where
        S: GraphStage,
        C: FnOnce(Inlet<In>, Outlet<Out>) -> S + Send + 'static,
    {
        Graph::create_mat(move |builder| {
            let (construct, value) = factory();
            let (input, output) = builder.add_stage(name, |(input, output)| construct(input, output));
            (Linear { input, output }, value)
        })
    }
}

impl<In: 'static> Sink<In> {
    /// A sink that is one [`GraphStage`].
    pub fn from_stage<S, C>(name: &'static str, construct: C) -> Self
    where
        S: GraphStage,
        C: FnOnce(Inlet<In>) -> S + Clone + Send + Sync + 'static,
    {
        Self::from_stage_mat(name, move || (construct.clone(), ()))
    }
}

impl<In: 'static, Mat: 'static> Sink<In, Mat> {
    /// A sink that is one [`GraphStage`] with a materialized value.
    pub fn from_stage_mat<S, C>(
        name: &'static str,
        factory: impl Fn() -> (C, Mat) + Send + Sync + 'static,
    ) -> Self
    where
        S: GraphStage,
        C: FnOnce(Inlet<In>) -> S + Send + 'static,
    {
        Self::from_ports_mat(name, factory)
    }
}

impl<Shape: 'static> Graph<Shape> {
    /// One [`GraphStage`] of any shape. The constructor's argument says which: any tuple or array
    /// of inlets and outlets. [`Builder::add`](crate::Builder::add) gives them back as open ports.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// /// Emits each number under the latest label.
    /// struct Label { numbers: Inlet<u8>, labels: Inlet<char>, output: Outlet<(char, u8)>, label: char }
    ///
    /// impl GraphStage for Label {
    ///     fn on_push(&mut self, inlet: usize, _: &mut Context<Self>) -> StageResult {
    ///         match inlet {
    ///             0 => self.output.push((self.label, self.numbers.grab())),
    ///             _ => self.label = self.labels.grab(),
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let label =
    ///     Graph::from_ports("label", |(numbers, labels, output)| Label { numbers, labels, output, label: '?' });
    /// let labelled = Graph::create(move |b| {
    ///     let (numbers, labels, output) = b.add(&label);
    ///     b.add(Source::single(7) >> numbers);
    ///     b.add(Source::never() >> labels);
    ///     b.add(output)
    /// });
    /// assert_eq!(labelled.to_vec().await?, [('?', 7)]);
    /// # Ok(()) }
    /// ```
    pub fn from_ports<P, S, C>(name: &'static str, construct: C) -> Self
    where
        P: Ports<Open = Shape>,
        S: GraphStage,
        C: FnOnce(P) -> S + Clone + Send + Sync + 'static,
    {
        Self::from_ports_mat(name, move || (construct.clone(), ()))
    }
}

impl<Shape: 'static, Mat: 'static> Graph<Shape, Mat> {
    /// One [`GraphStage`] of any shape with a materialized value.
    pub fn from_ports_mat<P, S, C>(
        name: &'static str,
        factory: impl Fn() -> (C, Mat) + Send + Sync + 'static,
    ) -> Self
    where
        P: Ports<Open = Shape>,
        S: GraphStage,
        C: FnOnce(P) -> S + Send + 'static,
    {
        Graph::create_mat(move |builder| {
            let (construct, value) = factory();
            (builder.add_stage(name, construct), value)
        })
    }
}
