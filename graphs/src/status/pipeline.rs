//! One pipeline's figures.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicebox_engine::Observer;
use sluicebox_record::Health;
use tokio_util::sync::CancellationToken;

use super::report::{Condition, PipelineStatus, Service, Totals};
use crate::Counters;

const OBJECTS_LISTED: usize = 20;
const STALL: Duration = Duration::from_secs(30);
/// For this long after its last progress, a pipeline is not called idle.
const LULL: Duration = Duration::from_secs(3);

/// What one pipeline reports to.
pub(crate) struct Watched {
    name: String,
    pub(crate) health: Health,
    pub(crate) started: CancellationToken,
    pub(crate) counters: Arc<Counters>,
    /// Of the pipeline's own graph.
    pub(crate) outer: Observer,
    /// Of the graphs for its objects or partitions.
    pub(crate) inner: Observer,
    progress: Mutex<Progress>,
}

#[derive(Clone, Default)]
struct Progress {
    totals: Totals,
    moved: Option<Instant>,
    /// Since when there has been work, and none of it has moved.
    stuck: Option<Instant>,
}

impl Watched {
    pub(crate) fn new(name: &str) -> Self {
        let (started, counters, outer, inner, progress) = Default::default();
        Self { name: name.into(), health: Health::new(name), started, counters, outer, inner, progress }
    }

    pub(super) fn note_progress(&self) {
        let (totals, has_work, only_announces) =
            (self.counters.totals(), self.has_work(), self.only_announces());
        let (mut progress, now) = (self.progress.lock(), Instant::now());
        if !only_announces {
            // Taking a message gets nothing done.
            progress.totals.messages = totals.messages;
        }
        if progress.totals != totals {
            *progress = Progress { totals, moved: Some(now), stuck: None };
        }
        progress.stuck = has_work.then_some(progress.stuck.unwrap_or(now));
    }

    /// Under exactly-once, a worker may pass every message on to others.
    fn only_announces(&self) -> bool {
        let work = &self.counters.work;
        work.owner.get().is_some() && work.objects_in_flight() == 0 && self.health.impact().is_none()
    }

    fn has_work(&self) -> bool {
        let work = &self.counters.work;
        self.health.impact().is_some()
            || self.health.queue_age().is_some_and(|age| !age.is_zero())
            || work.objects_in_flight() > 0
            || work.partitions().iter().any(|partition| partition.lag > 0)
    }

    pub(super) fn read(&self, is_draining: bool) -> PipelineStatus {
        self.note_progress();
        let (Progress { moved, stuck, .. }, work) = (self.progress.lock().clone(), &self.counters.work);
        let stuck = stuck.map(|since| since.elapsed());
        let condition = match stuck {
            _ if is_draining => Condition::Draining,
            _ if self.health.impact().is_some() => Condition::Failing,
            _ if !self.started.is_cancelled() => Condition::Starting,
            Some(time) if time >= STALL => Condition::Stalled,
            None if moved.is_none_or(|time| time.elapsed() >= LULL) => Condition::Idle,
            _ => Condition::Working,
        };
        PipelineStatus {
            name: self.name.clone(),
            condition,
            totals: self.counters.totals(),
            seconds_since_progress: stuck.unwrap_or_default().as_secs_f64(),
            services: self.services(),
            objects_in_flight: work.objects_in_flight(),
            oldest_objects: work.oldest_objects(OBJECTS_LISTED),
            queue_age_seconds: self.health.queue_age().map(|age| age.as_secs_f64()),
            backlog: *work.last_backlog.lock(),
            partitions: work.partitions(),
            shards: work.shard_lags(),
            activity: None,
        }
    }

    /// One for each name, with the problem of the first of that name that has one.
    fn services(&self) -> Vec<Service> {
        let mut services = BTreeMap::<_, Service>::new();
        for report in self.health.reports() {
            let service = services.entry(report.name).or_default();
            (service.name, service.essential) = (report.name.into(), report.essential);
            service.outages += report.outages;
            if let Some((problem, time)) = report.problem.filter(|_| service.problem.is_none()) {
                (service.problem, service.failing_seconds) = (Some(problem), time.as_secs_f64());
            }
        }
        services.into_values().collect()
    }
}
