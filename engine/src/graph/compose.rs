//! Joining blueprints end to end.

use crate::{Chain, Flow, Graph, Linear, Sink, Source};

/// Ways to combine the materialized values of two joined blueprints.
#[derive(Debug)]
pub enum Keep {}

impl Keep {
    /// Keeps the upstream value.
    pub fn left<L, R>(left: L, _: R) -> L {
        left
    }

    /// Keeps the downstream value.
    pub fn right<L, R>(_: L, right: R) -> R {
        right
    }

    /// Keeps both values.
    pub fn both<L, R>(left: L, right: R) -> (L, R) {
        (left, right)
    }

    /// Keeps neither.
    pub fn none<L, R>(_: L, _: R) {}
}

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Appends `flow`, keeping this blueprint's materialized value.
    pub fn via<T: 'static, M: 'static>(self, flow: Flow<Out, T, M>) -> Chain<Head, T, Mat> {
        self.via_mat(flow, Keep::left)
    }

    /// Appends `flow`, combining the materialized values.
    pub fn via_mat<T: 'static, M: 'static, Kept: 'static>(
        self,
        flow: Flow<Out, T, M>,
        combine: impl Fn(Mat, M) -> Kept + Send + Sync + 'static,
    ) -> Chain<Head, T, Kept> {
        Graph::create_mat(move |builder| {
            let (upstream, left) = self.build(builder);
            let (downstream, right) = flow.build(builder);
            builder.connect(upstream.output, downstream.input);
            (Linear { input: upstream.input, output: downstream.output }, combine(left, right))
        })
    }

    /// Ends in `sink`, keeping this blueprint's materialized value. A source becomes a
    /// [`RunnableGraph`](crate::RunnableGraph) and a flow becomes a [`Sink`].
    pub fn to<M: 'static>(self, sink: Sink<Out, M>) -> Graph<Head, Mat> {
        self.to_mat(sink, Keep::left)
    }

    /// Ends in `sink`, combining the materialized values.
    pub fn to_mat<M: 'static, Kept: 'static>(
        self,
        sink: Sink<Out, M>,
        combine: impl Fn(Mat, M) -> Kept + Send + Sync + 'static,
    ) -> Graph<Head, Kept> {
        Graph::create_mat(move |builder| {
            let (upstream, left) = self.build(builder);
            let (input, right) = sink.build(builder);
            builder.connect(upstream.output, input);
            (upstream.input, combine(left, right))
        })
    }
}

impl<In: 'static, Out: 'static> Flow<In, Out> {
    /// A flow that sends its input to `sink` and takes its output from `source`. Neither side's end
    /// reaches the other.
    pub fn from_sink_and_source<L: 'static, R: 'static>(sink: Sink<In, L>, source: Source<Out, R>) -> Self {
        Graph::create(move |b| Linear { input: b.add(&sink), output: b.add(&source).output })
    }
}
