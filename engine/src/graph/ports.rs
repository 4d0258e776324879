//! Open ports of a blueprint, and how they correspond to the ports of a running stage.

use std::marker::PhantomData;

use super::Builder;
use crate::interpreter::Wiring;
use crate::{Inlet, Outlet};

/// An inlet that is not connected yet. Connecting consumes it.
pub struct InPort<T> {
    pub(super) stage: usize,
    pub(super) port: usize,
    pub(super) element: PhantomData<fn(T)>,
}

/// An outlet that is not connected yet. Connecting consumes it.
pub struct OutPort<T> {
    pub(super) stage: usize,
    pub(super) edge: usize,
    pub(super) element: PhantomData<fn() -> T>,
}

/// The shape of a source (`Head` is `()`) or a flow (`Head` is an [`InPort`]).
pub struct Linear<Head, Out> {
    pub(crate) input: Head,
    pub(crate) output: OutPort<Out>,
}

/// The ports that a stage's constructor takes.
pub(crate) trait Ports {
    /// The same ports while the graph is being planned.
    type Open;

    fn declare(builder: &mut Builder) -> Self::Open;
    fn bind(wiring: &mut Wiring) -> Self;
}

impl<T: 'static> Ports for Inlet<T> {
    type Open = InPort<T>;

    fn declare(builder: &mut Builder) -> Self::Open {
        builder.declare_inlet()
    }

    fn bind(wiring: &mut Wiring) -> Self {
        wiring.next_inlet()
    }
}

impl<T: 'static> Ports for Outlet<T> {
    type Open = OutPort<T>;

    fn declare(builder: &mut Builder) -> Self::Open {
        builder.declare_outlet()
    }

    fn bind(wiring: &mut Wiring) -> Self {
        wiring.next_outlet()
    }
}

impl<A: Ports, B: Ports> Ports for (A, B) {
    type Open = (A::Open, B::Open);

    fn declare(builder: &mut Builder) -> Self::Open {
        (A::declare(builder), B::declare(builder))
    }

    fn bind(wiring: &mut Wiring) -> Self {
        (A::bind(wiring), B::bind(wiring))
    }
}
