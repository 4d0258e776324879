//! Watches the consumed topics from a thread of its own: finds new ones, notices deleted ones, and
//! reports outages.

use std::collections::HashMap;
use std::sync::Weak;
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode;
use regex::Regex;
use sluicebox_record::ServiceHealth;

use super::lookup::Lookup;

const TICK: Duration = Duration::from_millis(250);
const INTERVAL: Duration = Duration::from_secs(3);
/// A broker that has just started may not know a topic yet.
const GONE: Duration = Duration::from_secs(10);

pub(super) struct Survey {
    pub(super) pattern: Option<Regex>,
    pub(super) health: ServiceHealth,
    pub(super) missing_since: HashMap<String, Instant>,
}

impl Survey {
    /// Runs for as long as `owner` lives.
    pub(super) fn run(mut self, lookup: &Lookup, owner: &Weak<()>) {
        let mut due = Instant::now() + INTERVAL;
        while owner.strong_count() > 0 {
            lookup.pause(TICK);
            let started = Instant::now();
            if started < due {
                continue;
            }
            due = match self.look(lookup) {
                Ok(()) => {
                    self.health.working();
                    lookup.symptoms.forget();
                    // Listing a large cluster is work for its brokers.
                    Instant::now() + (started.elapsed() * 20).clamp(INTERVAL, 10 * INTERVAL)
                }
                Err(problem) => {
                    self.health.failing(lookup.symptoms.explain(problem));
                    Instant::now() + 4 * TICK
                }
            };
        }
    }

    fn look(&mut self, lookup: &Lookup) -> Result<(), String> {
        let unreachable = |error| format!("the cluster is out of reach: {error}");
        if let Some(pattern) = &self.pattern {
            let names = lookup.matching(pattern).map_err(unreachable)?;
            *lookup.names.lock() = names;
        }
        let mut names = lookup.names.lock().clone();
        names.extend(lookup.lives.lock().keys().cloned());
        names.sort();
        names.dedup();
        let (mut problem, mut missing_since) = (None, HashMap::new());
        for (name, facts) in lookup.topics(&names).map_err(unreachable)? {
            match facts {
                Ok((facts, _)) if facts.leaderless == 0 => {}
                Ok(_) => problem = Some(format!("topic `{name}` has a partition without a leader")),
                Err(RDKafkaErrorCode::UnknownTopicOrPartition) => {
                    let since = self.missing_since.get(&name).copied().unwrap_or_else(Instant::now);
                    if since.elapsed() >= GONE
                        && let Some(life) = lookup.lives.lock().remove(&name)
                    {
                        life.over.send_replace(true);
                    }
                    if self.pattern.is_none() {
                        problem = Some(format!("topic `{name}` no longer exists"));
                    }
                    missing_since.insert(name, since);
                }
                Err(error) => problem = Some(format!("topic `{name}` is out of reach: {error}")),
            }
        }
        self.missing_since = missing_since;
        problem.map_or(Ok(()), Err)
    }
}
