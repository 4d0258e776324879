//! From a job's options to the plan for restoring a backup.

use std::collections::BTreeMap;
use std::sync::Arc;

use sluicebox_formats::Wanted;
use sluicebox_s3::After;
use sluicebox_schema_registry::RegistryOptions;

use super::error::Problem;
use super::kafka::Shared;
use super::plan::Tables;
use super::scratch::Scratch;
use super::{KafkaTarget, Objects, Plan, RoutePlan, Task};

/// The sink's topic when TO names none.
pub(super) const OWN_NAMES: &str = "sluicebox.no-topic";

#[derive(Clone, Debug)]
pub(crate) struct RestorePlan {
    pub(crate) from: Objects,
    /// It has one route.
    pub(crate) objects: Plan,
    pub(crate) kafka: KafkaTarget,
    /// Absent if each topic goes back under its own name.
    pub(crate) target: Option<String>,
    pub(crate) topic_settings: BTreeMap<String, String>,
    pub(crate) registry: Option<RegistryOptions>,
    pub(crate) scratch: Scratch,
    names_dead_letters: bool,
}

impl Shared {
    /// A restore if `plan` takes envelopes from files into Kafka, and else a plain copy.
    pub(super) fn copy_or_restore(
        &self,
        from: Objects,
        plan: Plan,
        tables: &Tables,
    ) -> Result<Task, Problem> {
        let target = Some(tables.sink.topic.0.clone()).filter(|topic| topic != OWN_NAMES);
        let has_envelopes = plan.routes.iter().any(|route| route.envelope.is_some());
        let Some(kafka) = plan.kafka.clone().filter(|_| has_envelopes && !from.is_stream()) else {
            let problem =
                "TO must be `kafka://host:port/topic`, unless a backup is restored with `--envelope`";
            return target.map(|_| Task::Objects(from, plan.into())).ok_or_else(|| Problem::whole(problem));
        };
        if !tables.source.routes.is_empty() || plan.s3.after != After::Keep {
            return Err(Problem::whole("a restore has no `routes` and no `after`"));
        }
        let settings = tables.sink.topic_settings.iter().map(|(name, value)| (name.clone(), value.0.clone()));
        Ok(Task::Restore(Box::new(RestorePlan {
            from,
            objects: plan,
            kafka,
            target,
            topic_settings: settings.collect(),
            registry: self
                .registry
                .as_ref()
                .map(|registry| self.registry(registry.url.span()))
                .transpose()?,
            scratch: self.scratch.clone(),
            names_dead_letters: tables.pipeline.dead_letter.is_some(),
        })))
    }
}

impl RestorePlan {
    pub(crate) fn route(&self) -> &RoutePlan {
        &self.objects.routes[0]
    }

    /// The topics that were asked for by name.
    pub(crate) fn topics(&self) -> &[String] {
        self.route().envelope.as_ref().map_or(&[], |wanted| &wanted.topics)
    }

    pub(crate) fn selects(&self, topic: &str) -> bool {
        self.topics().is_empty() || self.topics().iter().any(|wanted| wanted == topic)
    }

    pub(crate) fn target_of<'a>(&'a self, topic: &'a str) -> &'a str {
        self.target.as_deref().unwrap_or(topic)
    }

    /// The plan for one topic of the backup. Its first route is for that topic's own files, and its
    /// second for those that may hold others too.
    pub(crate) fn of_topic(&self, topic: &str) -> Plan {
        let (target, mut kafka) = (self.target_of(topic), self.kafka.clone());
        if !self.names_dead_letters {
            kafka.dead_letter_topic = kafka.dead_letter_topic.map(|name| name.replace(OWN_NAMES, target));
        }
        let wanted = self.route().envelope.as_deref().cloned().unwrap_or_default();
        let routes = [vec![], vec![topic.to_owned()]].map(|topics| {
            let mut route = self.route().clone();
            (route.topic, route.envelope) = (target.to_owned(), Some(Arc::new(Wanted { topics, ..wanted })));
            route
        });
        Plan { routes: routes.into(), kafka: Some(kafka), ..self.objects.clone() }
    }
}
