//! Blueprints of one custom stage.
//!
//! A constructor is cloned for each run and called on the island's thread, so the stage itself need
//! not be `Send`. The `_mat` forms take a factory that gives the constructor and the materialized
//! value together, on the thread that runs the graph.

use crate::{Flow, Graph, GraphStage, Inlet, Linear, Outlet, Sink, Source};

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
        Graph::from_factory(move |builder| {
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
        Graph::from_factory(move |builder| {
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
        Graph::from_factory(move |builder| {
            let (construct, value) = factory();
            (builder.add_stage(name, construct), value)
        })
    }
}
