//! Wiring graphs of any shape with `>>`.

use std::ops::Shr;

use crate::{Builder, Graph, InPort, Linear, OutPort};

impl<Shape: 'static> Graph<Shape> {
    /// A blueprint of any shape. `wire` runs for each materialization, and returns the ports that
    /// it leaves open: none for a [`RunnableGraph`](crate::RunnableGraph), or those of a source, a
    /// flow, a sink or anything else.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let both_ways: Flow<i32, i32> = Graph::create(|b| {
    ///     let (broadcast, [copy]) = b.fan_out(Broadcast::all());
    ///     let (merge, [other]) = b.fan_in(Merge::sorted());
    ///     b.add(copy >> Flow::from_fn(|n| n * 100) >> other);
    ///     b.add(broadcast >> Flow::from_fn(|n| n * 10) >> merge)
    /// });
    /// assert_eq!(Source::single(1).via(both_ways).to_vec().await?, [10, 100]);
    /// # Ok(()) }
    /// ```
    ///
    /// A cycle is a wire that leads back. As in Akka, it needs a buffer or a way to shed elements:
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let countdown = Graph::create(|b| {
    ///     let (merge, [back]) = b.fan_in(Merge::all());
    ///     let (broadcast, [again]) = b.fan_out(Broadcast::eager());
    ///     let one_less = Flow::from_fn(|n: i32| n - 1).buffer(2, Overflow::Backpressure);
    ///     b.add(again >> one_less >> back);
    ///     b.add(Source::single(3) >> merge >> broadcast)
    /// });
    /// assert_eq!(countdown.take(4).to_vec().await?, [3, 2, 1, 0]);
    /// # Ok(()) }
    /// ```
    ///
    /// A port that is left unwired is an error that names it:
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let graph = Graph::create(|b| {
    ///     let (broadcast, [_forgotten]) = b.fan_out(Broadcast::all());
    ///     b.add(Source::single(1) >> broadcast >> Sink::ignore())
    /// });
    /// let error = graph.try_run(&Materializer::shared()).unwrap_err();
    /// assert_eq!(error.to_string(), "outlet 1 of stage `broadcast` is not wired");
    /// # Ok(()) }
    /// ```
    ///
    /// Ports of different types cannot be wired:
    ///
    /// ```compile_fail,E0277
    /// # use sluicebox_engine::*;
    /// Graph::create(|b| b.add(Source::single("text") >> Sink::for_each(|_: u8| ())));
    /// ```
    ///
    /// Nor can a port be wired twice:
    ///
    /// ```compile_fail,E0382
    /// # use sluicebox_engine::*;
    /// Graph::create(|b| {
    ///     let source = b.add(Source::single(1));
    ///     b.add(source >> Sink::ignore());
    ///     b.add(source >> Sink::ignore());
    /// });
    /// ```
    pub fn create(wire: impl Fn(&mut Builder) -> Shape + Send + Sync + 'static) -> Self {
        Self::create_mat(move |builder| (wire(builder), ()))
    }
}

impl Builder {
    /// Adds a blueprint, or a path of blueprints and ports joined by `>>`, and returns the ports
    /// that it leaves open. Materialized values are dropped.
    #[allow(clippy::should_implement_trait, reason = "Akka's name, and no sum")]
    pub fn add<P: Piece>(&mut self, piece: P) -> P::Shape {
        piece.place(self)
    }

    /// Adds a blueprint, and returns its open ports and its materialized value.
    pub fn add_mat<Shape: 'static, Mat: 'static>(&mut self, graph: Graph<Shape, Mat>) -> (Shape, Mat) {
        graph.build(self)
    }
}

/// What [`Builder::add`] takes and `>>` joins: a blueprint, a reference to one, open ports, or a path.
pub trait Piece {
    /// The ports that it leaves open.
    type Shape;

    /// Adds its stages and wires to `builder`.
    fn place(self, builder: &mut Builder) -> Self::Shape;
}

/// A shape that can come after an outlet of `T`.
#[diagnostic::on_unimplemented(message = "an outlet of `{T}` cannot be wired to `{Self}`")]
pub trait Follows<T> {
    /// What is left open when the outlet's own path starts with `Head`.
    type After<Head>;

    /// Wires `upstream` to this shape's inlet.
    fn follow<Head>(self, upstream: Linear<Head, T>, builder: &mut Builder) -> Self::After<Head>;
}

impl<T> Follows<T> for InPort<T> {
    type After<Head> = Head;

    fn follow<Head>(self, upstream: Linear<Head, T>, builder: &mut Builder) -> Head {
        builder.connect(upstream.output, self);
        upstream.input
    }
}

impl<T, Out> Follows<T> for Linear<InPort<T>, Out> {
    type After<Head> = Linear<Head, Out>;

    fn follow<Head>(self, upstream: Linear<Head, T>, builder: &mut Builder) -> Linear<Head, Out> {
        Linear { input: self.input.follow(upstream, builder), output: self.output }
    }
}

/// The path `A >> B`.
#[must_use = "a path is wired only when it is given to `Builder::add`"]
pub struct Then<A, B>(A, B);

impl<Head, T, A: Piece<Shape = Linear<Head, T>>, B: Piece<Shape: Follows<T>>> Piece for Then<A, B> {
    type Shape = <B::Shape as Follows<T>>::After<Head>;

    fn place(self, builder: &mut Builder) -> Self::Shape {
        let upstream = self.0.place(builder);
        self.1.place(builder).follow(upstream, builder)
    }
}

impl<Shape: 'static, Mat: 'static> Piece for &Graph<Shape, Mat> {
    type Shape = Shape;

    fn place(self, builder: &mut Builder) -> Shape {
        self.build(builder).0
    }
}

impl<Shape: 'static, Mat: 'static> Piece for Graph<Shape, Mat> {
    type Shape = Shape;

    fn place(self, builder: &mut Builder) -> Shape {
        builder.add(&self)
    }
}

impl<T> Piece for InPort<T> {
    type Shape = Self;

    fn place(self, _: &mut Builder) -> Self {
        self
    }
}

impl<T> Piece for OutPort<T> {
    type Shape = Linear<(), T>;

    fn place(self, _: &mut Builder) -> Linear<(), T> {
        Linear { input: (), output: self }
    }
}

impl<Head, T> Piece for Linear<Head, T> {
    type Shape = Self;

    fn place(self, _: &mut Builder) -> Self {
        self
    }
}

// Types are checked where the path is added, as its `Piece` implementation asks.
macro_rules! starts_a_path {
    ($(<$($parameter:ident),+> $piece:ty;)+) => {$(
        impl<$($parameter,)+ Next: Piece> Shr<Next> for $piece {
            type Output = Then<Self, Next>;

            fn shr(self, next: Next) -> Self::Output {
                Then(self, next)
            }
        }
    )+};
}

starts_a_path! {
    <T> OutPort<T>;
    <Head, T> Linear<Head, T>;
    <Head, T, Mat> Graph<Linear<Head, T>, Mat>;
    <Head, T, Mat> &Graph<Linear<Head, T>, Mat>;
    <A, B> Then<A, B>;
}
