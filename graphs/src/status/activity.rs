//! Watching a pipeline's graphs for a moment, to find their rates and the stage that they wait for.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join;
use sluicebox_engine::{Overview, StageSnapshot, Traffic};
use tokio::time::{Instant, sleep, timeout};

use super::Watched;
use super::report::{Activity, Condition, Edge, Picture, PipelineStatus, Service, Stage, Totals};
use super::stages::{Role, meaning};

const WINDOW: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(125);
/// A thread that is blocked answers nothing, and the rest of the status is wanted most then.
const PATIENCE: Duration = Duration::from_secs(3);
/// A pipeline with room for more, whose inner graphs all end sooner than this, is keeping up.
const BRIEF: Duration = Duration::from_secs(2);

pub(super) struct Samples {
    first: Sample,
    last: Sample,
    /// How often each stage was waited for, and out of how many samples.
    votes: BTreeMap<String, f64>,
    count: u32,
}

#[derive(Clone)]
struct Sample {
    time: Instant,
    totals: Totals,
    outer: Flows,
    inner: Flows,
}

#[derive(Clone)]
struct Flows {
    runs: usize,
    traffic: Vec<Traffic>,
}

/// Gives nothing if a graph does not answer.
pub(super) async fn sample(pipeline: &Watched) -> Option<Samples> {
    let mut votes = BTreeMap::new();
    let first = look(pipeline, &mut votes).await?;
    let mut samples = Samples { last: first.clone(), first, votes, count: 1 };
    while samples.last.time - samples.first.time < WINDOW {
        sleep(PAUSE).await;
        samples.last = look(pipeline, &mut samples.votes).await?;
        samples.count += 1;
    }
    Some(samples)
}

async fn look(pipeline: &Watched, votes: &mut BTreeMap<String, f64>) -> Option<Sample> {
    let (outer, inner) =
        timeout(PATIENCE, join(pipeline.outer.overview(), pipeline.inner.overview())).await.ok()?;
    let stages = waited_for(&outer, &inner);
    for stage in &stages {
        *votes.entry(String::from(*stage)).or_default() += 1.0 / stages.len() as f64;
    }
    let flows = |overview: Overview| Flows { runs: overview.runs.len(), traffic: overview.traffic };
    let totals = pipeline.counters.totals();
    Some(Sample { time: Instant::now(), totals, outer: flows(outer), inner: flows(inner) })
}

/// The outer graph knows only that it has no room, or no input. The inner ones know why.
fn waited_for<'a>(outer: &'a Overview, inner: &'a Overview) -> Vec<&'a str> {
    let (mut own, theirs) = (bottlenecks(outer), bottlenecks(inner));
    let is_last = |stage: &&str| {
        meaning(stage).role != Role::RunsInner && !outer.traffic.iter().any(|edge| edge.from == *stage)
    };
    let is_first = |stage: &&str| !outer.traffic.iter().any(|edge| edge.to == *stage);
    let has_room = own.iter().all(is_first);
    own.retain(|stage| has_room || !is_first(stage));
    let keeps_up = has_room && inner.runs.iter().all(|(age, _)| *age < BRIEF);
    if theirs.is_empty() || keeps_up || own.iter().any(is_last) { own } else { theirs }
}

fn bottlenecks(overview: &Overview) -> Vec<&str> {
    let mut parts = Vec::new();
    for (_, snapshot) in &overview.runs {
        // A time slice ends after the heavy work, so the edges of a busy graph point at the next stage.
        let is_heavy = |stage: &&StageSnapshot| stage.busy && meaning(stage.part()).role == Role::Computes;
        match snapshot.stages.iter().find(is_heavy) {
            Some(stage) => parts.push(stage.part()),
            None => parts.extend(snapshot.bottlenecks().map(StageSnapshot::part)),
        }
    }
    parts
}

pub(super) fn unanswered() -> Activity {
    Activity {
        summary: "Its graphs do not answer; a thread may be blocked, as by a disk".into(),
        ..Activity::default()
    }
}

impl Samples {
    pub(super) fn explain(self, pipeline: &PipelineStatus) -> Activity {
        let failing =
            Vec::from_iter(pipeline.services.iter().filter(|it| it.essential && it.problem.is_some()));
        let (outer, inner) = (self.picture(|it| &it.outer, &failing), self.picture(|it| &it.inner, &failing));
        let stages = || outer.stages.iter().chain(&inner.stages);
        let most =
            stages().filter(|it| it.share > 0.0).max_by(|left, right| left.share.total_cmp(&right.share));
        // A source stops taking work during an outage, and would get the blame.
        let waiting_for = match most {
            Some(stage) if stage.failing || failing.is_empty() => Some(stage),
            _ => stages().find(|stage| stage.failing),
        };
        Activity {
            summary: summary(pipeline.condition, waiting_for, &failing),
            waiting_for: waiting_for.map(|stage| stage.name.clone()),
            records_per_second: self.rate(|it| it.totals.records_read),
            bytes_per_second: self.rate(|it| it.totals.bytes_read + it.totals.bytes_written),
            outer,
            inner,
        }
    }

    fn rate(&self, count: impl Fn(&Sample) -> u64) -> f64 {
        let more = count(&self.last).saturating_sub(count(&self.first));
        more as f64 / (self.last.time - self.first.time).as_secs_f64()
    }

    fn picture(&self, flows: fn(&Sample) -> &Flows, failing: &[&Service]) -> Picture {
        let Flows { runs, traffic } = flows(&self.last);
        let stage = |name: &str| {
            let meaning = meaning(name);
            Stage {
                name: name.into(),
                share: self
                    .votes
                    .get(name)
                    .map_or(0.0, |votes| (100.0 * votes / f64::from(self.count)).round() / 100.0),
                failing: failing.iter().any(|service| meaning.services.contains(&service.name.as_str())),
                runs_inner: meaning.role == Role::RunsInner,
            }
        };
        let edge = |Traffic { from, to, .. }: &Traffic| {
            let meaning = meaning(from);
            // A counter cannot say which of two ways its content took.
            let content =
                meaning.content.filter(|_| traffic.iter().filter(|it| it.from == *from).count() == 1);
            let count = |sample: &Sample| match content {
                Some((_, measure)) => measure(&sample.totals),
                None => {
                    let same = flows(sample).traffic.iter().find(|it| it.from == *from && it.to == *to);
                    same.map_or(0, |it| it.elements)
                }
            };
            Edge {
                from: from.clone(),
                to: to.clone(),
                unit: content.map_or(meaning.elements, |(unit, _)| unit).into(),
                total: count(&self.last),
                per_second: self.rate(count),
            }
        };
        Picture {
            runs: *runs as u64,
            stages: upstream_first(traffic).into_iter().map(stage).collect(),
            edges: traffic.iter().map(edge).collect(),
        }
    }
}

fn summary(condition: Condition, waiting_for: Option<&Stage>, failing: &[&Service]) -> String {
    if !failing.is_empty() {
        let names = Vec::from_iter(failing.iter().map(|service| service.name.as_str()));
        return format!("Retrying {} until it works", names.join(", "));
    }
    match waiting_for.map(|stage| meaning(&stage.name)) {
        Some(it) if it.role == Role::Input && condition == Condition::Working => {
            format!("Has room for more; waiting for {}", it.awaited)
        }
        Some(it) => format!("Waiting for {}", it.awaited),
        None if condition == Condition::Starting => "Connecting".into(),
        None if condition == Condition::Draining => "Stopping".into(),
        None => "No one stage holds the others up".into(),
    }
}

/// Routes differ in their stages, so the order in which edges were first seen would not do.
fn upstream_first(traffic: &[Traffic]) -> Vec<&str> {
    let mut left = Vec::new();
    for name in traffic.iter().flat_map(|edge| [edge.from.as_str(), edge.to.as_str()]) {
        if !left.contains(&name) {
            left.push(name);
        }
    }
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let is_fed =
            |name: &str| traffic.iter().any(|edge| edge.to == name && left.contains(&edge.from.as_str()));
        // In a cycle, any will do.
        let next = left.iter().position(|name| !is_fed(name)).unwrap_or(0);
        ordered.push(left.remove(next));
    }
    ordered
}
