//! Open ports of a blueprint, and how they correspond to the ports of a running stage.

use std::array;
use std::marker::PhantomData;

use crate::interpreter::Wiring;
use crate::{Builder, Inlet, Outlet};

/// An inlet that is not connected yet. Connecting consumes it.
#[must_use = "every port must be wired"]
pub struct InPort<T> {
    pub(super) stage: usize,
    pub(super) port: usize,
    pub(super) element: PhantomData<fn(T)>,
}

/// An outlet that is not connected yet. Connecting consumes it.
#[must_use = "every port must be wired"]
pub struct OutPort<T> {
    pub(super) stage: usize,
    pub(super) edge: u32,
    pub(super) element: PhantomData<fn() -> T>,
}

/// The shape of a source (`Head` is `()`) or a flow (`Head` is an [`InPort`]).
#[must_use = "every port must be wired"]
pub struct Linear<Head, Out> {
    /// Where elements enter, if anywhere.
    pub input: Head,
    /// Where they leave.
    pub output: OutPort<Out>,
}

/// The ports that a stage's constructor takes: an [`Inlet`], an [`Outlet`], or a tuple or array of
/// those. Handlers number the inlets, and the outlets, from left to right.
pub trait Ports: 'static {
    /// The same ports while the graph is being wired.
    type Open;

    #[doc(hidden)]
    fn declare(builder: &mut Builder, width: usize) -> Self::Open;
    #[doc(hidden)]
    fn bind(wiring: &mut Wiring, width: usize) -> Self;
}

impl<T: 'static> Ports for Inlet<T> {
    type Open = InPort<T>;

    fn declare(builder: &mut Builder, _: usize) -> Self::Open {
        builder.declare_inlet()
    }

    fn bind(wiring: &mut Wiring, _: usize) -> Self {
        wiring.next_inlet()
    }
}

impl<T: 'static> Ports for Outlet<T> {
    type Open = OutPort<T>;

    fn declare(builder: &mut Builder, _: usize) -> Self::Open {
        builder.declare_outlet()
    }

    fn bind(wiring: &mut Wiring, _: usize) -> Self {
        wiring.next_outlet()
    }
}

impl<P: Ports, const N: usize> Ports for [P; N] {
    type Open = [P::Open; N];

    fn declare(builder: &mut Builder, width: usize) -> Self::Open {
        array::from_fn(|_| P::declare(builder, width))
    }

    fn bind(wiring: &mut Wiring, width: usize) -> Self {
        array::from_fn(|_| P::bind(wiring, width))
    }
}

/// As many ports as the junction turns out to be wide.
pub(super) struct Many<P>(pub(super) Vec<P>);

impl<P: Ports> Ports for Many<P> {
    type Open = Vec<P::Open>;

    fn declare(builder: &mut Builder, width: usize) -> Self::Open {
        (0..width).map(|_| P::declare(builder, width)).collect()
    }

    fn bind(wiring: &mut Wiring, width: usize) -> Self {
        Self((0..width).map(|_| P::bind(wiring, width)).collect())
    }
}

macro_rules! tuple_of_ports {
    ($($part:ident)+) => {
        impl<$($part: Ports),+> Ports for ($($part,)+) {
            type Open = ($($part::Open,)+);

            fn declare(builder: &mut Builder, width: usize) -> Self::Open {
                ($($part::declare(builder, width),)+)
            }

            fn bind(wiring: &mut Wiring, width: usize) -> Self {
                ($($part::bind(wiring, width),)+)
            }
        }
    };
}

tuple_of_ports!(A B);
tuple_of_ports!(A B C);
tuple_of_ports!(A B C D);
tuple_of_ports!(A B C D E);
tuple_of_ports!(A B C D E F);
