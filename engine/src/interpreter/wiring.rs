//! Builds an island on its own thread: makes each typed edge and hands its ends to the stages.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::edge::Slot;
use super::link::Endpoint;
use super::relay::{Placed, join_runs};
use super::running::{AnyStage, Running, Stillborn};
use super::{Edge, Host, Interpreter, PortLinks, StageWaker};
use crate::graph::StageName;
use crate::{Context, GraphStage, Inlet, Outlet, StreamError, Supervision, Supervisor};

/// A stage that is ready to be built.
pub(crate) struct PlannedStage {
    pub(crate) name: StageName,
    pub(crate) supervision: Option<Supervision>,
    /// The graph-wide number of the edge at each inlet, once it is connected.
    pub(crate) inlets: Vec<Option<usize>>,
    /// The graph-wide numbers of the edges at the outlets.
    pub(crate) outlets: Range<usize>,
    pub(crate) construct: Box<dyn FnOnce(&mut Wiring) + Send>,
}

/// The island under construction, and the ports of the stage whose turn it is.
pub struct Wiring {
    island: Interpreter,
    /// Edges of which one end has been handed out, by graph-wide number.
    half_wired: Vec<(usize, u32)>,
    relays: Vec<Placed>,
    turn: Turn,
    /// The edges handed out to the current stage.
    inlets: Vec<u32>,
    outlets: Vec<u32>,
}

#[derive(Default)]
struct Turn {
    supervision: Option<Supervision>,
    inlets: Vec<Option<usize>>,
    outlets: Range<usize>,
}

impl Wiring {
    pub(super) fn build(stages: Vec<PlannedStage>, host: Rc<dyn Host>) -> Interpreter {
        let edges = stages.iter().map(|stage| stage.outlets.len()).sum();
        let island = Interpreter::empty(stages.len(), edges, host);
        let (half_wired, relays, turn, inlets, outlets) = Default::default();
        let mut wiring = Self { island, half_wired, relays, turn, inlets, outlets };
        for PlannedStage { name, supervision, inlets, outlets, construct } in stages {
            wiring.island.names.push(name);
            wiring.turn = Turn { supervision, inlets, outlets };
            construct(&mut wiring);
        }
        join_runs(&wiring.relays, &wiring.island.links);
        wiring.island
    }

    pub(crate) fn next_inlet<T: 'static>(&mut self) -> Inlet<T> {
        let port = self.inlets.len();
        let (id, edge) = self.edge(self.turn.inlets[port].expect("only a fully wired graph is started"));
        edge.link().downstream.set(Endpoint { stage: self.stage(), port: port as u32 });
        self.inlets.push(id);
        Inlet(edge)
    }

    pub(crate) fn next_outlet<T: 'static>(&mut self) -> Outlet<T> {
        let port = self.outlets.len();
        let (id, edge) = self.edge(self.turn.outlets.start + port);
        edge.link().upstream.set(Endpoint { stage: self.stage(), port: port as u32 });
        self.outlets.push(id);
        Outlet(edge)
    }

    /// Adds the stage that owns the ports handed out since the last one.
    pub(crate) fn install<S: GraphStage>(&mut self, construct: impl FnOnce() -> S) {
        match catch_unwind(AssertUnwindSafe(construct)) {
            Ok(logic) => self.install_logic(logic),
            Err(panic) => self.install_logic(Stillborn(StreamError::from_panic(self.name(), &*panic))),
        }
    }

    fn install_logic<S: GraphStage>(&mut self, logic: S) {
        let waker = StageWaker::new(self.stage(), self.island.woken.clone());
        let ports = PortLinks::new(
            self.island.links.clone(),
            self.island.events.clone(),
            &self.inlets,
            &self.outlets,
        );
        let ctx = Context::new(ports, waker, self.supervisor(), self.island.host.clone());
        self.add(Box::new(Running { logic, ctx }));
    }

    pub(super) fn install_relay(&mut self, relay: Box<dyn AnyStage>) {
        self.relays.push(Placed { stage: self.stage(), inlet: self.inlets[0], outlet: self.outlets[0] });
        self.add(relay);
    }

    pub(super) fn supervisor(&mut self) -> Supervisor {
        Supervisor::new(self.name().clone(), self.turn.supervision.take())
    }

    fn add(&mut self, stage: Box<dyn AnyStage>) {
        self.island.stages.push(Some(stage));
        self.island.running += 1;
        self.inlets.clear();
        self.outlets.clear();
    }

    fn stage(&self) -> u32 {
        self.island.stages.len() as u32
    }

    fn name(&self) -> &StageName {
        &self.island.names[self.stage() as usize]
    }

    fn edge<T: 'static>(&mut self, number: usize) -> (u32, Edge<T>) {
        let id = match self.half_wired.iter().position(|(planned, _)| *planned == number) {
            Some(found) => self.half_wired.swap_remove(found).1,
            None => {
                let id = self.island.slots.len() as u32;
                self.island.slots.push(Rc::new(Slot::<T>::new()));
                self.half_wired.push((number, id));
                id
            }
        };
        let slot: Rc<dyn Any> = self.island.slots[id as usize].clone();
        let slot = slot.downcast().expect("only ports of one type can be connected");
        (id, Edge::new(self.island.links.clone(), id, self.island.events.clone(), slot))
    }
}
