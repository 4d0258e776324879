//! Which services are failing: read by the readiness probe, and by sources before they take work.

use std::fmt::Display;
use std::sync::Arc;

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
}

/// Where a connector reports on one service. Only changes are logged, so an outage is one message.
#[derive(Clone, Debug)]
pub struct ServiceHealth(Arc<Service>);

#[derive(Debug)]
struct Service {
    pipeline: Arc<str>,
    name: &'static str,
    impact: Impact,
    problem: Mutex<Option<String>>,
}

impl Health {
    /// The health of `pipeline`, with no services yet.
    pub fn new(pipeline: &str) -> Self {
        Self { pipeline: pipeline.into(), services: Arc::default() }
    }

    /// Adds a service, which starts out working.
    pub fn service(&self, name: &'static str, impact: Impact) -> ServiceHealth {
        let service = Service { pipeline: self.pipeline.clone(), name, impact, problem: Mutex::default() };
        let service = ServiceHealth(Arc::new(service));
        self.services.lock().push(service.clone());
        service
    }

    /// The worst impact among the failing services.
    pub fn impact(&self) -> Option<Impact> {
        self.services
            .lock()
            .iter()
            .filter(|service| service.is_failing())
            .map(|service| service.0.impact)
            .max()
    }

    /// One line for each failing service.
    pub fn problems(&self) -> Vec<String> {
        let describe = |ServiceHealth(service): &ServiceHealth| {
            service
                .problem
                .lock()
                .as_ref()
                .map(|problem| format!("{}: {}: {problem}", self.pipeline, service.name))
        };
        self.services.lock().iter().filter_map(describe).collect()
    }
}

impl ServiceHealth {
    /// Reports that the service is failing, and why.
    pub fn failing(&self, problem: impl Display) {
        let Service { pipeline, name, .. } = &*self.0;
        if self.0.problem.lock().replace(problem.to_string()).is_none() {
            tracing::warn!(%pipeline, service = name, %problem, "service is failing; retrying until it works");
        }
    }

    /// Reports that the service works.
    pub fn working(&self) {
        let Service { pipeline, name, .. } = &*self.0;
        if self.0.problem.lock().take().is_some() {
            tracing::info!(%pipeline, service = name, "service works again");
        }
    }

    /// Whether the last report was of a failure.
    pub fn is_failing(&self) -> bool {
        self.0.problem.lock().is_some()
    }
}
