//! The plan of one materialization: stages, the edges between them, and the islands they form.

use std::marker::PhantomData;

use super::ports::Ports;
use crate::interpreter::{PlannedStage, Wiring};
use crate::{GraphStage, InPort, OutPort};

const UNCONNECTED: usize = usize::MAX;

#[derive(Default)]
pub(crate) struct Builder {
    stages: Vec<PlannedStage>,
    edges: usize,
    /// For each stage, an earlier one that it is fused with, or itself: a union-find forest.
    fused_with: Vec<usize>,
}

impl Builder {
    /// Plans a stage whose constructor will run on its island's thread.
    pub(crate) fn add_stage<P: Ports, S: GraphStage>(
        &mut self,
        name: &'static str,
        construct: impl FnOnce(P) -> S + Send + 'static,
    ) -> P::Open {
        let construct = Box::new(move |wiring: &mut Wiring| {
            let ports = P::bind(wiring);
            wiring.install(|| construct(ports));
        });
        self.fused_with.push(self.stages.len());
        self.stages.push(PlannedStage { name, inlets: Vec::new(), outlets: Vec::new(), construct });
        P::declare(self)
    }

    pub(super) fn declare_inlet<T>(&mut self) -> InPort<T> {
        let stage = self.stages.len() - 1;
        let inlets = &mut self.stages[stage].inlets;
        inlets.push(UNCONNECTED);
        InPort { stage, port: inlets.len() - 1, element: PhantomData }
    }

    pub(super) fn declare_outlet<T>(&mut self) -> OutPort<T> {
        let (stage, edge) = (self.stages.len() - 1, self.edges);
        self.edges += 1;
        self.stages[stage].outlets.push(edge);
        OutPort { stage, edge, element: PhantomData }
    }

    pub(crate) fn connect<T>(&mut self, from: OutPort<T>, to: InPort<T>) {
        self.stages[to.stage].inlets[to.port] = from.edge;
        let (left, right) = (self.island_of(from.stage), self.island_of(to.stage));
        self.fused_with[left.max(right)] = left.min(right);
    }

    /// Stages joined by edges are fused. An async boundary is two stages with no edge between them.
    pub(crate) fn into_islands(mut self) -> impl Iterator<Item = Vec<PlannedStage>> {
        let mut islands: Vec<Vec<_>> = self.stages.iter().map(|_| Vec::new()).collect();
        for (index, stage) in std::mem::take(&mut self.stages).into_iter().enumerate() {
            islands[self.island_of(index)].push(stage);
        }
        islands.into_iter().filter(|stages| !stages.is_empty())
    }

    fn island_of(&self, mut stage: usize) -> usize {
        while self.fused_with[stage] != stage {
            stage = self.fused_with[stage];
        }
        stage
    }
}
