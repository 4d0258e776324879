//! One island's part of a snapshot.

use super::Interpreter;
use crate::snapshot::IslandReport;
use crate::{EdgeSnapshot, EdgeState, StageSnapshot};

impl Interpreter {
    pub(crate) fn report(&self) -> IslandReport {
        let mut report = IslandReport::default();
        let busy = self.yielded || self.woken.has_any();
        for (number, (stage, name)) in self.stages.iter().zip(&self.names).enumerate() {
            report.stages.push(StageSnapshot {
                name: name.to_string(),
                island: 0,
                running: stage.is_some(),
                busy,
            });
            if let Some(stage) = stage {
                report.crossings.extend(stage.crossings().iter().map(|crossing| (number, crossing.clone())));
            }
        }
        for link in self.routes.iter().map(|route| &route.link) {
            let (from, to) = (link.upstream.get().stage as usize, link.downstream.get().stage as usize);
            let state = match (link.state(), link.demand_shown_by.get()) {
                (own @ EdgeState::Closed, _) | (own, None) => own,
                (_, Some(exit)) => self.routes[exit as usize].link.state(),
            };
            report.edges.push(EdgeSnapshot { from, to, elements: link.pushes(), state });
        }
        report
    }

    /// The edges between differently named parts, and how many elements each has passed.
    pub(crate) fn traffic(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        self.routes.iter().filter_map(|route| {
            let ends = [&route.link.upstream, &route.link.downstream];
            let [from, to] = ends.map(|end| self.names[end.get().stage as usize].part());
            (from != to).then(|| (from, to, route.link.pushes()))
        })
    }
}
