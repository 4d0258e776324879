//! Blueprints: immutable, reusable descriptions of a graph, typed by the ports they leave open.

mod attributes;
mod builder;
mod compose;
mod dsl;
mod fan;
mod from_stage;
mod ports;

use std::sync::Arc;

pub(crate) use attributes::{Attributes, StageName};
pub use builder::Builder;
pub use compose::Keep;
pub use dsl::{Follows, Piece, Then};
pub use fan::{FanIn, FanOut};
pub use ports::{InPort, Linear, OutPort, Ports};

/// A blueprint with the open ports `Shape`. Each run builds fresh stages and gives a fresh `Mat`.
///
/// Mostly met as one of its aliases: [`Source`], [`Flow`], [`Sink`] and [`RunnableGraph`].
#[must_use = "a blueprint does nothing until it is run"]
pub struct Graph<Shape, Mat = ()>(Arc<Factory<Shape, Mat>>);

type Factory<Shape, Mat> = dyn Fn(&mut Builder) -> (Shape, Mat) + Send + Sync;

/// A [`Source`] or a [`Flow`]: whatever ends in one outlet, and so takes the linear operators.
pub type Chain<Head, Out, Mat> = Graph<Linear<Head, Out>, Mat>;

/// A blueprint with one open outlet.
pub type Source<Out, Mat = ()> = Chain<(), Out, Mat>;

/// A blueprint with one open inlet and one open outlet.
pub type Flow<In, Out, Mat = ()> = Chain<InPort<In>, Out, Mat>;

/// A blueprint with one open inlet.
pub type Sink<In, Mat = ()> = Graph<InPort<In>, Mat>;

/// A blueprint with no open port.
pub type RunnableGraph<Mat = ()> = Graph<(), Mat>;

impl<Shape: 'static, Mat: 'static> Graph<Shape, Mat> {
    /// Like [`create`](Graph::create), but `wire` also returns the materialized value, which it can
    /// make from that of any blueprint given to [`Builder::add_mat`].
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let graph = Graph::create_mat(|b| {
    ///     let (broadcast, [copy]) = b.fan_out(Broadcast::all());
    ///     let (first_sink, first) = b.add_mat(Sink::head());
    ///     let (last_sink, last) = b.add_mat(Sink::last());
    ///     b.add(Source::from_iter(1..=3) >> broadcast >> first_sink);
    ///     b.add(copy >> last_sink);
    ///     ((), (first, last))
    /// });
    /// let (first, last) = graph.start();
    /// assert_eq!((first.await?, last.await?), (1, 3));
    /// # Ok(()) }
    /// ```
    pub fn create_mat(wire: impl Fn(&mut Builder) -> (Shape, Mat) + Send + Sync + 'static) -> Self {
        Self(Arc::new(wire))
    }

    /// Plans this graph's stages in `builder`.
    pub(crate) fn build(&self, builder: &mut Builder) -> (Shape, Mat) {
        (self.0)(builder)
    }

    /// Changes the materialized value.
    pub fn map_materialized_value<M: 'static>(
        self,
        map: impl Fn(Mat) -> M + Send + Sync + 'static,
    ) -> Graph<Shape, M> {
        Graph::create_mat(move |builder| {
            let (shape, value) = self.build(builder);
            (shape, map(value))
        })
    }
}

impl<Shape, Mat> Clone for Graph<Shape, Mat> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
