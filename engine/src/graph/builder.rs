//! The plan of one materialization: stages, the edges between them, and the islands they form.

use std::marker::PhantomData;

use smallvec::SmallVec;

use super::{Attributes, StageName};
use crate::interpreter::PlannedStage;
use crate::{EngineError, GraphStage, InPort, OutPort, Ports, RunnableGraph};

/// Collects the stages of a graph and the wires between them. See [`Graph::create`].
///
/// [`Graph::create`]: crate::Graph::create
pub struct Builder {
    pub(super) attributes: Attributes,
    stages: Vec<PlannedStage>,
    /// For each outlet, whether it has been connected.
    wired: SmallVec<[bool; 16]>,
    /// For each stage, an earlier one that it is fused with, or itself: a union-find forest.
    fused_with: SmallVec<[usize; 16]>,
}

impl<Mat: 'static> RunnableGraph<Mat> {
    /// Plans one run: the stages of each island, and the materialized value.
    pub(crate) fn plan(&self, attributes: Attributes) -> Result<(Vec<Vec<PlannedStage>>, Mat), EngineError> {
        let mut builder = Builder {
            attributes,
            stages: Vec::with_capacity(8),
            wired: SmallVec::new(),
            fused_with: SmallVec::new(),
        };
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
        self.add_stage_of_width(operator, || 0, construct)
    }

    /// Each `Vec` of ports gets `width()` of them. A function, so that a constant takes no room: a
    /// constructor that captures nothing then needs no allocation.
    pub(super) fn add_stage_of_width<P: Ports, S: GraphStage>(
        &mut self,
        operator: &'static str,
        width: impl Fn() -> usize + Copy + Send + 'static,
        construct: impl FnOnce(P) -> S + Send + 'static,
    ) -> P::Open {
        let first_edge = self.wired.len() as u32;
        let Attributes { label, supervision } = self.attributes.clone();
        self.fused_with.push(self.stages.len());
        self.stages.push(PlannedStage {
            name: StageName { label, operator },
            supervision,
            inlets: SmallVec::new(),
            outlets: first_edge..first_edge,
            construct: Box::new(move |wiring| {
                let ports = P::bind(wiring, width());
                wiring.install(|| construct(ports));
            }),
        });
        P::declare(self, width())
    }

    pub(super) fn declare_inlet<T>(&mut self) -> InPort<T> {
        let stage = self.stages.len() - 1;
        let inlets = &mut self.stages[stage].inlets;
        inlets.push(None);
        InPort { stage, port: inlets.len() - 1, element: PhantomData }
    }

    pub(super) fn declare_outlet<T>(&mut self) -> OutPort<T> {
        let (stage, edge) = (self.stages.len() - 1, self.wired.len() as u32);
        self.wired.push(false);
        self.stages[stage].outlets.end += 1;
        OutPort { stage, edge, element: PhantomData }
    }

    pub(crate) fn connect<T>(&mut self, from: OutPort<T>, to: InPort<T>) {
        self.stages[to.stage].inlets[to.port] = Some(from.edge);
        self.wired[from.edge as usize] = true;
        let (left, right) = (self.island_of(from.stage), self.island_of(to.stage));
        self.fused_with[left.max(right)] = left.min(right);
    }

    fn check_wiring(&self) -> Result<(), EngineError> {
        for stage in &self.stages {
            let inlet = stage.inlets.iter().position(Option::is_none).map(|port| ("inlet", port));
            let outlet = stage
                .outlets
                .clone()
                .position(|edge| !self.wired[edge as usize])
                .map(|port| ("outlet", port));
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
