//! The plan of one materialization: stages, the edges between them, and the islands they form.

use std::marker::PhantomData;

use super::{Attributes, StageName};
use crate::interpreter::{PlannedStage, Wiring};
use crate::{EngineError, GraphStage, InPort, OutPort, Ports, RunnableGraph};

/// Collects the stages of a graph and the wires between them. See [`Graph::create`].
///
/// [`Graph::create`]: crate::Graph::create
pub struct Builder {
    pub(super) attributes: Attributes,
    stages: Vec<PlannedStage>,
    /// For each outlet, whether it has been connected.
    wired: Vec<bool>,
    /// For each stage, an earlier one that it is fused with, or itself: a union-find forest.
    fused_with: Vec<usize>,
}

impl<Mat: 'static> RunnableGraph<Mat> {
    /// Plans one run: the stages of each island, and the materialized value.
    pub(crate) fn plan(&self, attributes: Attributes) -> Result<(Vec<Vec<PlannedStage>>, Mat), EngineError> {
        let mut builder =
            Builder { attributes, stages: Vec::new(), wired: Vec::new(), fused_with: Vec::new() };
        let ((), value) = self.build(&mut builder);
        builder.check_wiring()?;
        Ok((builder.into_islands(), value))
    }
}

impl Builder {
    /// Plans a stage whose constructor will run on its island's thread.
    pub(crate) fn add_stage<P: Ports, S: GraphStage>(
        &mut self,
        operator: &'static str,
        construct: impl FnOnce(P) -> S + Send + 'static,
    ) -> P::Open {
        self.plan(operator, 0, |ports, wiring| wiring.install(|| construct(ports)))
    }

    /// Plans whatever `install` will put on the island. Each `Vec` of ports gets `width` of them.
    pub(crate) fn plan<P: Ports>(
        &mut self,
        operator: &'static str,
        width: usize,
        install: impl FnOnce(P, &mut Wiring) + Send + 'static,
    ) -> P::Open {
        let Attributes { label, supervision } = self.attributes.clone();
        self.fused_with.push(self.stages.len());
        self.stages.push(PlannedStage {
            name: StageName { label, operator },
            supervision,
            inlets: Vec::new(),
            outlets: self.wired.len()..self.wired.len(),
            construct: Box::new(move |wiring| install(P::bind(wiring, width), wiring)),
        });
        P::declare(self, width)
    }

    pub(super) fn declare_inlet<T>(&mut self) -> InPort<T> {
        let stage = self.stages.len() - 1;
        let inlets = &mut self.stages[stage].inlets;
        inlets.push(None);
        InPort { stage, port: inlets.len() - 1, element: PhantomData }
    }

    pub(super) fn declare_outlet<T>(&mut self) -> OutPort<T> {
        let (stage, edge) = (self.stages.len() - 1, self.wired.len());
        self.wired.push(false);
        self.stages[stage].outlets.end += 1;
        OutPort { stage, edge, element: PhantomData }
    }

    pub(crate) fn connect<T>(&mut self, from: OutPort<T>, to: InPort<T>) {
        self.stages[to.stage].inlets[to.port] = Some(from.edge);
        self.wired[from.edge] = true;
        let (left, right) = (self.island_of(from.stage), self.island_of(to.stage));
        self.fused_with[left.max(right)] = left.min(right);
    }

    fn check_wiring(&self) -> Result<(), EngineError> {
        for stage in &self.stages {
            let inlet = stage.inlets.iter().position(Option::is_none).map(|port| ("inlet", port));
            let outlet =
                stage.outlets.clone().position(|edge| !self.wired[edge]).map(|port| ("outlet", port));
            if let Some((side, port)) = inlet.or(outlet) {
                return Err(EngineError::Unwired { stage: stage.name.to_string(), side, port });
            }
        }
        Ok(())
    }

    /// Stages joined by edges are fused. An async boundary is two stages with no edge between them.
    fn into_islands(mut self) -> Vec<Vec<PlannedStage>> {
        if !self.stages.is_empty() && (0..self.stages.len()).all(|stage| self.island_of(stage) == 0) {
            return vec![self.stages];
        }
        let mut islands: Vec<Vec<_>> = self.stages.iter().map(|_| Vec::new()).collect();
        for (index, stage) in std::mem::take(&mut self.stages).into_iter().enumerate() {
            islands[self.island_of(index)].push(stage);
        }
        islands.retain(|stages| !stages.is_empty());
        islands
    }

    fn island_of(&self, mut stage: usize) -> usize {
        while self.fused_with[stage] != stage {
            stage = self.fused_with[stage];
        }
        stage
    }
}
