//! Which services are failing: read by the readiness probe, and by sources before they take work.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// What a service's failure means for taking new work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Impact {
    /// Carry on, but report not ready.
    Report,
    /// Other work might succeed: take a little, seldom, to find out.
    Trickle,
    /// No work can succeed: take none.
    Halt,
}

/// The state of every service that one pipeline uses. Clones share it.
#[derive(Clone, Debug)]
pub struct Health {
    pipeline: Arc<str>,
    services: Arc<Mutex<Vec<ServiceHealth>>>,
    queue_age: Arc<Mutex<Option<Duration>>>,
}

/// Where a connector reports on one service. Only changes are logged, so an outage is one message.
#[derive(Clone, Debug)]
pub struct ServiceHealth(Arc<Service>);

#[derive(Debug)]
struct Service {
    pipeline: Arc<str>,
    name: &'static str,
    /// Absent if the pipeline can do without the service.
    impact: Option<Impact>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    outage: Option<Outage>,
    outages: u64,
}

#[derive(Debug)]
struct Outage {
    problem: String,
    began: Instant,
    lapses: Option<Instant>,
    is_refusal: bool,
}

impl State {
    fn outage(&self) -> Option<&Outage> {
        self.outage.as_ref().filter(|outage| outage.lapses.is_none_or(|time| Instant::now() < time))
    }
}

/// How one service is doing. Several may have the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceReport {
    /// Its name.
    pub name: &'static str,
    /// Whether its failure makes the pipeline not ready.
    pub essential: bool,
    /// Why it is failing, if it is, and for how long it has been.
    pub problem: Option<(String, Duration)>,
    /// How often it has begun to fail.
    pub outages: u64,
}

impl Health {
    /// The health of `pipeline`, with no services yet.
    pub fn new(pipeline: &str) -> Self {
        Self { pipeline: pipeline.into(), services: Arc::default(), queue_age: Arc::default() }
    }

    /// Adds a service, which starts out working.
    pub fn service(&self, name: &'static str, impact: Impact) -> ServiceHealth {
        self.add(name, Some(impact))
    }

    /// Adds a service that work goes on without. Its failures show only in [`reports`](Self::reports).
    pub fn optional_service(&self, name: &'static str) -> ServiceHealth {
        self.add(name, None)
    }

    fn add(&self, name: &'static str, impact: Option<Impact>) -> ServiceHealth {
        let service = Service { pipeline: self.pipeline.clone(), name, impact, state: Mutex::default() };
        let service = ServiceHealth(Arc::new(service));
        self.services.lock().push(service.clone());
        service
    }

    /// The worst impact among the failing services.
    pub fn impact(&self) -> Option<Impact> {
        let services = self.services.lock();
        services.iter().filter(|service| service.is_failing()).filter_map(|service| service.0.impact).max()
    }

    /// One line for each failing service that the pipeline needs.
    pub fn problems(&self) -> Vec<String> {
        let describe = |ServiceReport { name, problem, .. }| {
            problem.map(|(problem, _)| format!("{}: {name}: {problem}", self.pipeline))
        };
        self.reports().into_iter().filter(|report| report.essential).filter_map(describe).collect()
    }

    /// The problem of a service that [refuses us](ServiceHealth::refused), if one does.
    pub fn refusal(&self) -> Option<String> {
        self.refusal_among(|_| true)
    }

    /// Like [`refusal`](Self::refusal), for the services called `name`.
    pub fn refusal_by(&self, name: &str) -> Option<String> {
        self.refusal_among(|it| it == name)
    }

    fn refusal_among(&self, counts: impl Fn(&str) -> bool) -> Option<String> {
        self.services.lock().iter().filter(|it| counts(it.0.name)).find_map(|ServiceHealth(service)| {
            let state = service.state.lock();
            state.outage().filter(|outage| outage.is_refusal).map(|outage| outage.problem.clone())
        })
    }

    /// Every service, failing or not.
    pub fn reports(&self) -> Vec<ServiceReport> {
        let report = |ServiceHealth(service): &ServiceHealth| {
            let state = service.state.lock();
            ServiceReport {
                name: service.name,
                essential: service.impact.is_some(),
                problem: state.outage().map(|outage| (outage.problem.clone(), outage.began.elapsed())),
                outages: state.outages,
            }
        };
        self.services.lock().iter().map(report).collect()
    }

    /// For a queue's source: notes when the oldest message that it holds was sent, if it holds any.
    pub fn note_oldest_message(&self, sent: Option<SystemTime>) {
        *self.queue_age.lock() = Some(sent.and_then(|sent| sent.elapsed().ok()).unwrap_or_default());
    }

    /// The age of the oldest message held, or zero. Absent unless a queue's source is running.
    pub fn queue_age(&self) -> Option<Duration> {
        *self.queue_age.lock()
    }
}

impl ServiceHealth {
    /// Reports that the service is failing, and why.
    pub fn failing(&self, problem: impl Display) {
        self.fail(problem, None, false);
    }

    /// Like [`failing`](Self::failing), for a service that is up and turns us away, so that waiting helps
    /// only if somebody mends a setting or a permission.
    pub fn refused(&self, problem: impl Display) {
        self.fail(problem, None, true);
    }

    /// Like [`failing`](Self::failing), for a service that may never be tried again: unless the report is
    /// repeated, it lapses after `time`.
    pub fn failing_for(&self, time: Duration, problem: impl Display) {
        self.fail(problem, Some(Instant::now() + time), false);
    }

    fn fail(&self, problem: impl Display, lapses: Option<Instant>, is_refusal: bool) {
        let Service { pipeline, name, state, .. } = &*self.0;
        let mut state = state.lock();
        let began = state.outage().map(|outage| outage.began);
        state.outages += u64::from(began.is_none());
        state.outage = Some(Outage {
            problem: problem.to_string(),
            began: began.unwrap_or_else(Instant::now),
            lapses,
            is_refusal,
        });
        drop(state);
        if began.is_none() {
            tracing::warn!(%pipeline, service = name, %problem, "service is failing; retrying until it works");
        }
    }

    /// Reports that the service works.
    pub fn working(&self) {
        let Service { pipeline, name, .. } = &*self.0;
        if self.0.state.lock().outage.take().is_some() {
            tracing::info!(%pipeline, service = name, "service works again");
        }
    }

    /// Whether the last report was of a failure.
    pub fn is_failing(&self) -> bool {
        self.0.state.lock().outage().is_some()
    }
}
