//! Junctions whose number of like ports is decided where they are wired.

use std::array;
use std::sync::Arc;

use super::ports::Many;
use crate::{Builder, Graph, GraphStage, InPort, Inlet, Linear, OutPort, Outlet};

type AddWithWidth<Shape> = Arc<dyn Fn(&mut Builder, usize) -> Shape + Send + Sync>;

/// A junction with one inlet and any number of outlets. See [`Builder::fan_out`].
#[must_use = "a junction does nothing until it is wired"]
pub struct FanOut<In, Out = In>(AddWithWidth<(InPort<In>, Vec<OutPort<Out>>)>);

/// A junction with any number of inlets and one outlet. See [`Builder::fan_in`].
#[must_use = "a junction does nothing until it is wired"]
pub struct FanIn<In, Out = In>(AddWithWidth<(Vec<InPort<In>>, OutPort<Out>)>);

impl<In: 'static, Out: 'static> FanOut<In, Out> {
    /// A junction that is one [`GraphStage`].
    pub fn from_stage<S: GraphStage>(
        name: &'static str,
        construct: impl FnOnce(Inlet<In>, Vec<Outlet<Out>>) -> S + Clone + Send + Sync + 'static,
    ) -> Self {
        Self(any_width(name, |(input, Many(outputs))| construct(input, outputs)))
    }

    /// The junction as a blueprint with `count` outlets, for when that is not a constant.
    pub fn with_outputs(self, count: usize) -> Graph<(InPort<In>, Vec<OutPort<Out>>)> {
        with_width(self.0, count)
    }
}

impl<In: 'static, Out: 'static> FanIn<In, Out> {
    /// A junction that is one [`GraphStage`].
    pub fn from_stage<S: GraphStage>(
        name: &'static str,
        construct: impl FnOnce(Vec<Inlet<In>>, Outlet<Out>) -> S + Clone + Send + Sync + 'static,
    ) -> Self {
        Self(any_width(name, |(Many(inputs), output)| construct(inputs, output)))
    }

    /// The junction as a blueprint with `count` inlets, for when that is not a constant.
    pub fn with_inputs(self, count: usize) -> Graph<(Vec<InPort<In>>, OutPort<Out>)> {
        with_width(self.0, count)
    }
}

impl Builder {
    /// Adds `junction`. Returns the way through it, from its inlet to outlet 0, and as many further
    /// outlets as the pattern that receives them has names.
    pub fn fan_out<In, Out, const N: usize>(
        &mut self,
        junction: FanOut<In, Out>,
    ) -> (Linear<InPort<In>, Out>, [OutPort<Out>; N]) {
        let (input, outputs) = (junction.0)(self, N + 1);
        let (output, others) = first_and_others(outputs);
        (Linear { input, output }, others)
    }

    /// Adds `junction`. Returns the way through it, from inlet 0 to its outlet, and as many further
    /// inlets as the pattern that receives them has names.
    pub fn fan_in<In, Out, const N: usize>(
        &mut self,
        junction: FanIn<In, Out>,
    ) -> (Linear<InPort<In>, Out>, [InPort<In>; N]) {
        let (inputs, output) = (junction.0)(self, N + 1);
        let (input, others) = first_and_others(inputs);
        (Linear { input, output }, others)
    }
}

fn any_width<P: crate::Ports, S: GraphStage>(
    name: &'static str,
    construct: impl FnOnce(P) -> S + Clone + Send + Sync + 'static,
) -> AddWithWidth<P::Open> {
    Arc::new(move |builder, width| {
        let construct = construct.clone();
        builder.add_stage_of_width(name, move || width, construct)
    })
}

fn with_width<Shape: 'static>(add: AddWithWidth<Shape>, width: usize) -> Graph<Shape> {
    assert!(width > 0, "a junction needs at least 1 port on each side");
    Graph::create(move |builder| add(builder, width))
}

fn first_and_others<P, const N: usize>(ports: Vec<P>) -> (P, [P; N]) {
    let mut ports = ports.into_iter();
    let mut next = || ports.next().expect("the junction is as wide as it was asked to be");
    (next(), array::from_fn(|_| next()))
}

impl<In, Out> Clone for FanOut<In, Out> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<In, Out> Clone for FanIn<In, Out> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
