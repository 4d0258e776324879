//! One island's part of a snapshot.

use super::Interpreter;
use crate::snapshot::IslandReport;
use crate::{EdgeSnapshot, EdgeState, StageSnapshot};

impl Interpreter {
    pub(crate) fn report(&self) -> IslandReport {
        let mut report = IslandReport::default();
        for (number, (stage, name)) in self.stages.iter().zip(&self.names).enumerate() {
            report.stages.push(StageSnapshot { name: name.to_string(), island: 0, running: stage.is_some() });
            let crossings = stage.iter().flat_map(|stage| stage.crossings());
            report.crossings.extend(crossings.map(|crossing| (number, crossing.clone())));
        }
        let demand = self.demand_on_relays();
        for (link, slot) in self.links.iter().zip(&self.slots) {
            let (from, to) = (link.upstream.get().stage as usize, link.downstream.get().stage as usize);
            let state = match link.state() {
                EdgeState::Closed => EdgeState::Closed,
                own => demand[from].unwrap_or(own),
            };
            report.edges.push(EdgeSnapshot { from, to, elements: slot.pushes(), state });
        }
        report
    }

    /// Edges inside a run of relays record no demand: theirs is that of the edge that leaves it.
    fn demand_on_relays(&self) -> Vec<Option<EdgeState>> {
        let mut demand = vec![None; self.stages.len()];
        for link in self.links.iter() {
            if let Some(run) = link.relays_ahead.get() {
                let relays = link.downstream.get().stage as usize..run.end as usize;
                demand[relays].fill(Some(self.links[run.exit as usize].state()));
            }
        }
        demand
    }
}
