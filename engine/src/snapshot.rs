//! A picture of a running graph: who has passed how much, and who waits for whom.

use std::collections::HashMap;
use std::fmt::{self, Write};

use crate::channel::{Crossing, Side};

/// The stages and edges of a running graph, from [`Control::snapshot`](crate::Control::snapshot).
/// It prints as one line for each edge.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let stuck = Flow::identity().map_async(1, |_: u8| std::future::pending::<()>()).named("lookup");
/// let ((), control) = Source::repeat(1).via(stuck).to(Sink::ignore()).start_controlled();
/// # while control.snapshot().await.edges[0].elements == 0 {}
/// let snapshot = control.snapshot().await;
/// let waited_for: Vec<_> = snapshot.bottlenecks().map(|stage| &stage.name).collect();
/// assert_eq!(waited_for, ["lookup/map_async"]);
/// println!("{}", snapshot.to_mermaid());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
    /// Every stage of every island that is still running.
    pub stages: Vec<StageSnapshot>,
    /// The edges between them, across islands too.
    pub edges: Vec<EdgeSnapshot>,
}

/// One stage in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StageSnapshot {
    /// Its operator, after its [name](crate::Graph::named) if it has one.
    pub name: String,
    /// Stages with the same number are fused.
    pub island: usize,
    /// False once it has stopped.
    pub running: bool,
    /// Whether its island had work to go on with, and so waited for its thread alone. The edges then
    /// show only where a time slice happened to end.
    pub busy: bool,
}

impl StageSnapshot {
    /// The part of the graph that it belongs to: its [name](crate::Graph::named), or else its operator.
    pub fn part(&self) -> &str {
        self.name.rsplit_once('/').map_or(&self.name, |(name, _)| name)
    }
}

/// One edge in a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EdgeSnapshot {
    /// The upstream stage, as an index into [`Snapshot::stages`].
    pub from: usize,
    /// The downstream stage.
    pub to: usize,
    /// How many elements have been pushed over it.
    pub elements: u64,
    /// Which end waits for the other.
    pub state: EdgeState,
}

/// Which end of an edge waits for the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeState {
    /// Downstream has asked, and waits for an element.
    Demanding,
    /// Downstream has not asked, so upstream cannot push.
    Backpressured,
    /// One end has completed, failed or cancelled.
    Closed,
}

impl EdgeState {
    pub(crate) fn of(closed: bool, demanding: bool) -> Self {
        match (closed, demanding) {
            (true, _) => Self::Closed,
            (false, true) => Self::Demanding,
            (false, false) => Self::Backpressured,
        }
    }
}

impl fmt::Display for EdgeState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Demanding => "demanding",
            Self::Backpressured => "backpressured",
            Self::Closed => "closed",
        })
    }
}

/// What one island knows, with its stages numbered from zero.
#[derive(Default)]
pub(crate) struct IslandReport {
    pub(crate) stages: Vec<StageSnapshot>,
    pub(crate) edges: Vec<EdgeSnapshot>,
    /// The channel ends that its stages hold.
    pub(crate) crossings: Vec<(usize, Crossing)>,
}

impl Snapshot {
    pub(crate) fn of(reports: impl Iterator<Item = IslandReport>) -> Self {
        let (mut snapshot, mut senders, mut receivers) = (Self::default(), Vec::new(), HashMap::new());
        for (island, report) in reports.enumerate() {
            let first = snapshot.stages.len();
            let renumber =
                |edge: EdgeSnapshot| EdgeSnapshot { from: first + edge.from, to: first + edge.to, ..edge };
            snapshot.stages.extend(report.stages.into_iter().map(|stage| StageSnapshot { island, ..stage }));
            snapshot.edges.extend(report.edges.into_iter().map(renumber));
            for (stage, crossing) in report.crossings {
                match crossing.side {
                    Side::Sender => senders.push((first + stage, crossing)),
                    Side::Receiver => drop(receivers.insert(crossing.channel_id(), first + stage)),
                }
            }
        }
        snapshot.edges.extend(senders.into_iter().filter_map(|(from, crossing)| {
            let (to, (elements, state)) = (*receivers.get(&crossing.channel_id())?, crossing.read()?);
            Some(EdgeSnapshot { from, to, elements, state })
        }));
        snapshot
    }

    /// The stages that the rest wait for: those that are running and wait for no other stage, as
    /// their inlets have not asked and their outlets have been asked. In a stalled graph, none
    /// means that its stages wait for each other in a cycle.
    pub fn bottlenecks(&self) -> impl Iterator<Item = &StageSnapshot> {
        self.bottleneck_numbers().map(|number| &self.stages[number])
    }

    fn bottleneck_numbers(&self) -> impl Iterator<Item = usize> {
        let mut waits = vec![false; self.stages.len()];
        for edge in &self.edges {
            match edge.state {
                EdgeState::Demanding => waits[edge.to] = true,
                EdgeState::Backpressured => waits[edge.from] = true,
                EdgeState::Closed => {}
            }
        }
        (0..self.stages.len()).filter(move |&number| self.stages[number].running && !waits[number])
    }

    /// A Mermaid flowchart: a box for each island, thick arrows for backpressure, dotted ones for
    /// closed edges, and the [bottlenecks](Self::bottlenecks) in red.
    pub fn to_mermaid(&self) -> String {
        let mut chart = String::new();
        self.write_mermaid(&mut chart).expect("a string takes any text");
        chart
    }

    fn write_mermaid(&self, chart: &mut String) -> fmt::Result {
        writeln!(chart, "flowchart LR")?;
        let mut numbers = 0..;
        for island in self.stages.chunk_by(|left, right| left.island == right.island) {
            writeln!(chart, "  subgraph island{}", island[0].island)?;
            for (stage, number) in island.iter().zip(&mut numbers) {
                writeln!(chart, "    s{number}[\"{}\"]", stage.name.replace('"', "#quot;"))?;
            }
            writeln!(chart, "  end")?;
        }
        for EdgeSnapshot { from, to, elements, state } in &self.edges {
            let arrow = match state {
                EdgeState::Demanding => "-->",
                EdgeState::Backpressured => "==>",
                EdgeState::Closed => "-.->",
            };
            writeln!(chart, "  s{from} {arrow}|\"{elements}, {state}\"| s{to}")?;
        }
        self.bottleneck_numbers()
            .try_for_each(|number| writeln!(chart, "  style s{number} stroke:#d00,stroke-width:3px"))
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for EdgeSnapshot { from, to, elements, state } in &self.edges {
            let (from, to) = (&self.stages[*from].name, &self.stages[*to].name);
            writeln!(formatter, "{from} -> {to}: {elements} passed, {state}")?;
        }
        self.bottlenecks().try_for_each(|stage| writeln!(formatter, "waiting for {}", stage.name))
    }
}
