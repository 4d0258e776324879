//! Builds an island on its own thread: makes each typed edge and hands its ends to the stages.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::mem;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use smallvec::SmallVec;

use super::edge::Slot;
use super::link::Endpoint;
use super::running::{Berth, Running, Stillborn};
use super::{Edge, Host, Interpreter, Link, Route, StageWaker};
use crate::graph::StageName;
use crate::{Context, GraphStage, Inlet, Outlet, StreamError, Supervision, Supervisor};

/// A stage that is ready to be built. Most need no allocation, which another thread would have to free.
pub(crate) struct PlannedStage {
    pub(crate) name: StageName,
    pub(crate) supervision: Option<Supervision>,
    /// The graph-wide number of the edge at each inlet, once it is connected.
    pub(crate) inlets: SmallVec<[Option<u32>; 2]>,
    /// The graph-wide numbers of the edges at the outlets.
    pub(crate) outlets: Range<u32>,
    pub(crate) construct: Box<dyn FnOnce(&mut Wiring) + Send>,
}

/// The edges at all the ports of one stage.
#[derive(Default)]
pub(crate) struct PortLinks {
    inlets: SmallVec<[Rc<Link>; 1]>,
    outlets: SmallVec<[Rc<Link>; 1]>,
}

impl PortLinks {
    #[inline]
    pub(crate) fn inlets(&self) -> impl ExactSizeIterator<Item = &Link> {
        self.inlets.iter().map(Rc::as_ref)
    }

    #[inline]
    pub(crate) fn outlets(&self) -> impl Iterator<Item = &Link> {
        self.outlets.iter().map(Rc::as_ref)
    }

    /// Has demand on `outlet` go straight to the stage's inlet from now on, if there is just one.
    pub(crate) fn relay_demand(&self, outlet: usize) {
        if let ([inlet], Some(outlet)) = (&self.inlets[..], self.outlets.get(outlet))
            && !outlet.queued_only.get()
        {
            outlet.relayed_to.set(Some(inlet.id));
        }
    }
}

/// The island under construction, and the ports of the stage whose turn it is.
pub struct Wiring {
    island: Interpreter,
    /// Edges of which one end has been handed out, by graph-wide number.
    half_wired: SmallVec<[(u32, usize); 4]>,
    links: SmallVec<[Rc<Link>; 8]>,
    turn: Turn,
    /// The edges handed out to the current stage.
    ports: PortLinks,
}

#[derive(Default)]
struct Turn {
    supervision: Option<Supervision>,
    inlets: SmallVec<[Option<u32>; 2]>,
    outlets: Range<u32>,
}

impl Wiring {
    pub(super) fn build(stages: Vec<PlannedStage>, host: Rc<dyn Host>) -> Interpreter {
        let edges = stages.iter().map(|stage| stage.outlets.len()).sum();
        let island = Interpreter::empty(stages.len(), edges, host);
        let (half_wired, links, turn, ports) = Default::default();
        let mut wiring = Self { island, half_wired, links, turn, ports };
        for PlannedStage { name, supervision, inlets, outlets, construct } in stages {
            wiring.island.names.push(name);
            wiring.turn = Turn { supervision, inlets, outlets };
            construct(&mut wiring);
        }
        let Self { mut island, links, .. } = wiring;
        for link in links {
            let stage = |end: Endpoint| island.stages[end.stage as usize].clone().expect("none has stopped");
            let (from, to) = (stage(link.upstream.get()), stage(link.downstream.get()));
            island.routes.push(Route { link, from, to });
        }
        island
    }

    pub(crate) fn next_inlet<T: 'static>(&mut self) -> Inlet<T> {
        let port = self.ports.inlets.len();
        let edge = self.edge(self.turn.inlets[port].expect("only a fully wired graph is started"));
        edge.link.downstream.set(Endpoint { stage: self.stage(), port: port as u32 });
        self.ports.inlets.push(edge.link.clone());
        Inlet(edge)
    }

    pub(crate) fn next_outlet<T: 'static>(&mut self) -> Outlet<T> {
        let port = self.ports.outlets.len() as u32;
        let edge = self.edge(self.turn.outlets.start + port);
        edge.link.upstream.set(Endpoint { stage: self.stage(), port });
        self.ports.outlets.push(edge.link.clone());
        Outlet(edge, OnceCell::new())
    }

    /// Adds the stage that owns the ports handed out since the last one.
    pub(crate) fn install<S: GraphStage>(&mut self, construct: impl FnOnce() -> S) {
        match catch_unwind(AssertUnwindSafe(construct)) {
            Ok(logic) => self.install_logic(logic),
            Err(panic) => self.install_logic(Stillborn(StreamError::from_panic(self.name(), &*panic))),
        }
    }

    fn install_logic<S: GraphStage>(&mut self, logic: S) {
        let berth = Rc::new(Berth(RefCell::new(None)));
        let ctx = Box::new(Context::new(
            Rc::downgrade(&berth),
            mem::take(&mut self.ports),
            StageWaker::new(self.stage(), self.island.woken.clone()),
            Supervisor::new(self.name().clone(), self.turn.supervision.take()),
            self.island.host.clone(),
        ));
        berth.0.borrow_mut().get_or_insert(Running { logic, ctx });
        self.island.stages.push(Some(berth));
        self.island.running += 1;
    }

    fn stage(&self) -> u32 {
        self.island.stages.len() as u32
    }

    fn name(&self) -> &StageName {
        &self.island.names[self.stage() as usize]
    }

    fn edge<T: 'static>(&mut self, number: u32) -> Edge<T> {
        if let Some(found) = self.half_wired.iter().position(|(planned, _)| *planned == number) {
            let (_, id) = self.half_wired.swap_remove(found);
            let slot: Rc<dyn Any> = self.island.slots[id].clone();
            let slot = slot.downcast().expect("only ports of one type can be connected");
            return Edge { link: self.links[id].clone(), slot };
        }
        let id = self.links.len();
        let (link, slot) = (Rc::new(Link::new(id as u32, self.island.events.clone())), Rc::new(Slot::new()));
        self.links.push(link.clone());
        self.island.slots.push(slot.clone());
        self.half_wired.push((number, id));
        Edge { link, slot }
    }
}
