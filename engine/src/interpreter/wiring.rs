//! Builds an island on its own thread: makes each typed edge and hands its ends to the stages.

use std::any::Any;
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::edge::Endpoint;
use super::running::{Running, Stillborn};
use super::{AnyEdge, Edge, Event, Interpreter, Slot, StageWaker};
use crate::{Context, GraphStage, Inlet, Outlet, StreamError};

/// A stage that is ready to be built.
pub(crate) struct PlannedStage {
    pub(crate) name: &'static str,
    /// The graph-wide number of the edge at each port.
    pub(crate) inlets: Vec<usize>,
    pub(crate) outlets: Vec<usize>,
    pub(crate) construct: Box<dyn FnOnce(&mut Wiring) + Send>,
}

/// The island under construction, and the ports of the stage whose turn it is.
#[derive(Default)]
pub struct Wiring {
    island: Interpreter,
    /// Edges of which one end has been handed out, by graph-wide number.
    half_wired: Vec<(usize, Rc<dyn Any>)>,
    planned_inlets: Vec<usize>,
    planned_outlets: Vec<usize>,
    inlets: Vec<AnyEdge>,
    outlets: Vec<AnyEdge>,
}

impl Wiring {
    pub(super) fn build(stages: Vec<PlannedStage>) -> Interpreter {
        let mut wiring = Self::default();
        for stage in stages {
            // Queued before any constructor can pull, so that `pre_start` always comes first.
            wiring.island.events.push_first(Event::Start(wiring.stage()));
            wiring.island.names.push(stage.name);
            (wiring.planned_inlets, wiring.planned_outlets) = (stage.inlets, stage.outlets);
            (stage.construct)(&mut wiring);
        }
        wiring.island
    }

    pub(crate) fn next_inlet<T: 'static>(&mut self) -> Inlet<T> {
        let port = self.inlets.len();
        let edge = self.edge(self.planned_inlets[port]);
        edge.link.downstream.set(Endpoint { stage: self.stage(), port: port as u32 });
        self.inlets.push(edge.clone());
        Inlet(edge)
    }

    pub(crate) fn next_outlet<T: 'static>(&mut self) -> Outlet<T> {
        let port = self.outlets.len();
        let edge = self.edge(self.planned_outlets[port]);
        edge.link.upstream.set(Endpoint { stage: self.stage(), port: port as u32 });
        self.outlets.push(edge.clone());
        Outlet(edge)
    }

    /// Adds the stage that owns the ports handed out since the last one.
    pub(crate) fn install<S: GraphStage>(&mut self, construct: impl FnOnce() -> S) {
        match catch_unwind(AssertUnwindSafe(construct)) {
            Ok(logic) => self.add(logic),
            Err(panic) => {
                let name = self.island.names[self.stage() as usize];
                self.add(Stillborn(StreamError::from_panic(name, &*panic)));
            }
        }
    }

    fn add<S: GraphStage>(&mut self, logic: S) {
        let waker = StageWaker::new(self.stage(), self.island.woken.clone());
        let ctx = Context::new(take(&mut self.inlets), take(&mut self.outlets), waker);
        self.island.stages.push(Some(Box::new(Running { logic, ctx })));
        self.island.running += 1;
    }

    fn stage(&self) -> u32 {
        self.island.stages.len() as u32
    }

    fn edge<T: 'static>(&mut self, number: usize) -> Rc<Edge<Slot<T>>> {
        if let Some(found) = self.half_wired.iter().position(|(planned, _)| *planned == number) {
            let (_, edge) = self.half_wired.swap_remove(found);
            return edge.downcast().expect("only ports of one type can be connected");
        }
        let edge = Rc::new(Edge::new(self.island.edges.len() as u32, self.island.events.clone()));
        self.island.edges.push(edge.clone());
        self.half_wired.push((number, edge.clone()));
        edge
    }
}
