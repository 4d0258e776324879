//! Copying objects to their destination, whoever names them. Start with `graph.rs`.

mod bad_records;
mod buffer;
mod dead_letters;
mod graph;
mod origin;
pub(crate) mod print;
mod tally;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

pub(crate) use bad_records::BadRecords;
pub(crate) use buffer::Buffer;
use dead_letters::DeadLetters;
pub(crate) use graph::{Destination, count, filter};
pub(crate) use origin::{Origin, Store, Turn};
use sluicebox_aws::{Access, Aws};
use sluicebox_engine::Materializer;
use sluicebox_formats::ReadSettings;
use sluicebox_kafka::{Topic, TopicOptions};
use sluicebox_record::{Budget, Cause, Health, ObjectId, Rejection};
use sluicebox_s3::{After, Download, Notified, S3};
use sluicebox_schema_registry::Registry;
pub(crate) use tally::internal;

use crate::config::{KafkaTarget, Plan, RoutePlan, Selection};
use crate::encode::AvroEncoding;
use crate::{Counters, RunError};

/// The budget limits the objects being read; this also bounds those that are parked.
pub(crate) const JOBS: usize = 4096;
/// Each open file holds a chunk that no pool knows of.
pub(crate) const FILES: usize = 32;
/// Thirty days.
const DEAD_LETTER_SETTINGS: &[(&str, &str)] = &[("retention.ms", "2592000000")];
/// For a day, compaction leaves a changelog's reader all that it needs to resume, and for thirty more its deletes.
const UPSERT_SETTINGS: &[(&str, &str)] = &[
    ("cleanup.policy", "compact"),
    ("min.compaction.lag.ms", "86400000"),
    ("delete.retention.ms", "2592000000"),
];

/// What a pipeline's graphs run on and report to.
#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) budget: Budget,
    pub(crate) health: Health,
    /// Where objects' graphs run, away from any heartbeats.
    pub(crate) workers: Materializer,
    pub(crate) counters: Arc<Counters>,
    /// A bounded job's size, once it is known: in bytes of objects, or in records of topics.
    pub(crate) total: Arc<OnceLock<u64>>,
    /// Whether a person waits for the job.
    pub(crate) attended: bool,
}

/// The connectors of one pipeline, from an object's name on.
pub(crate) struct Copier {
    selection: Selection,
    after: After,
    pub(crate) routes: Vec<Arc<Route>>,
    pub(crate) dead_letters: DeadLetters,
    pub(crate) budget: Budget,
    pub(crate) workers: Materializer,
    pub(crate) counters: Arc<Counters>,
}

pub(crate) struct Route {
    plan: RoutePlan,
    read: Arc<ReadSettings>,
    /// Absent if the objects are local files.
    s3: Option<S3>,
    encoding: Option<AvroEncoding>,
    output: Output,
}

impl Route {
    /// Waits until the budget has room for `object`.
    pub(crate) async fn admit(&self, object: Notified) -> Download {
        self.s3.as_ref().expect("a source of S3's objects connects each route").admit(object).await
    }

    pub(crate) fn topic(&self) -> &Topic {
        let Output::Kafka(topic) = &self.output else { unreachable!("printed records have no topic") };
        topic
    }

    pub(crate) fn read(&self) -> &Arc<ReadSettings> {
        &self.read
    }

    pub(crate) fn format(&self) -> &sluicebox_formats::Format {
        &self.read.format
    }

    pub(crate) fn max_bad_records(&self) -> Option<u64> {
        self.plan.max_bad_records
    }

    /// The key of the tombstone for `object`.
    pub(crate) fn key_of_deleted(&self, object: &ObjectId) -> Vec<u8> {
        let of_row = self.plan.shaper.as_ref().and_then(|shaper| shaper.key_of(object));
        of_row.unwrap_or_else(|| object.key.clone().into())
    }
}

enum Output {
    Kafka(Topic),
    Print { envelope: bool },
}

/// What becomes of an object, by its name.
pub(crate) enum Routed {
    To(Arc<Route>),
    Ignored,
    Nowhere(Rejection),
}

/// One client for each way in which objects are accessed.
pub(crate) type Stores = HashMap<Option<Arc<Access>>, S3>;

/// Connects as the source's role, which is `aws`, and as each route's.
pub(crate) async fn stores(plan: &Plan, aws: &Aws, setting: &Setting) -> Result<Stores, RunError> {
    let connect = |aws: &Aws| S3::new(aws, plan.s3.clone(), &setting.budget, &setting.health);
    let mut stores = Stores::from([(plan.access.clone(), connect(aws))]);
    for RoutePlan { access, .. } in &plan.routes {
        if !stores.contains_key(access) {
            let region = aws.sdk.region().map(AsRef::as_ref);
            stores.insert(access.clone(), connect(&Aws::load(region, access.as_deref()).await?));
        }
    }
    Ok(stores)
}

impl Copier {
    /// Waits for as long as Kafka is out of reach. Printed records are in an `envelope` or bare.
    pub(crate) async fn connect(
        plan: &Plan,
        stores: &Stores,
        envelope: bool,
        setting: &Setting,
    ) -> Result<Self, RunError> {
        let Setting { budget, health, workers, counters, attended, .. } = setting.clone();
        let avro = plan.kafka.as_ref().and_then(|kafka| kafka.avro.as_ref());
        let registry = avro.map(|avro| Registry::new(avro.registry.clone(), &health)).transpose()?;
        if let Some(registry) = registry.as_ref().filter(|_| attended) {
            // Any answer shows that the address is right.
            let _ = registry.latest(&plan.routes[0].topic).await;
        }
        let (mut topics, mut routes) = (HashMap::new(), Vec::new());
        for route in &plan.routes {
            let mut max_record_size = route.max_record_size.unwrap_or(usize::MAX);
            let mut output = Output::Print { envelope };
            if let Some(kafka) = &plan.kafka {
                if !topics.contains_key(&route.topic) {
                    topics.insert(&route.topic, open(&route.topic, plan, kafka, setting).await?);
                }
                let topic = topics[&route.topic].clone();
                let before_shaping = if route.may_shrink() { budget.decoding.capacity() / 16 } else { 0 };
                max_record_size = max_record_size.min(topic.max_record_size().max(before_shaping));
                output = Output::Kafka(topic);
            }
            let encoding = avro.zip(registry.clone()).map(|(avro, registry)| {
                let subject = avro.subject.clone().unwrap_or_else(|| format!("{}-value", route.topic));
                AvroEncoding::new(
                    registry,
                    subject,
                    avro.schema.clone(),
                    &route.shape.select,
                    &route.shape.drop,
                )
            });
            let keep_original = avro.is_some_and(|avro| avro.schema.is_none());
            let read = Arc::new(ReadSettings { max_record_size, keep_original, ..route.read.clone() });
            let s3 = stores.get(&route.access).cloned();
            routes.push(Arc::new(Route { plan: route.clone(), read, s3, encoding, output }));
        }
        let mut topic = None;
        if let Some(KafkaTarget { cluster, dead_letter_topic: Some(name), .. }) = &plan.kafka {
            let options = TopicOptions {
                name: name.clone(),
                create_with: Some(DEAD_LETTER_SETTINGS),
                ..TopicOptions::default()
            };
            topic = Some(Topic::open(cluster, options, &budget.dead_letters, &health).await?);
        }
        let dead_letters =
            DeadLetters { pipeline: plan.name.clone(), topic, attended, counters: counters.clone() };
        let (selection, after) = (plan.selection.clone(), plan.s3.after.clone());
        Ok(Self { selection, after, routes, dead_letters, budget, workers, counters })
    }

    pub(crate) fn name(&self) -> &str {
        &self.dead_letters.pipeline
    }

    /// Every topic that records or dead letters go to.
    pub(crate) fn topics(&self) -> Vec<Topic> {
        self.routes.iter().map(|route| route.topic()).chain(&self.dead_letters.topic).cloned().collect()
    }

    pub(crate) fn removes_objects(&self) -> bool {
        self.after != After::Keep
    }

    /// Decides, and counts, what becomes of `object`. Patterns are matched against `key`.
    pub(crate) fn route(&self, object: &ObjectId, key: &str) -> Routed {
        if self.after.made(object) {
            self.counters.ignored_events.add(1);
            return Routed::Ignored;
        }
        if !self.selection.takes(key) {
            self.counters.objects_excluded.add(1);
            return Routed::Ignored;
        }
        if !self.selection.allows(&object.bucket) {
            let message = "the message names a bucket that is not in the source's `buckets`";
            let rejection = Rejection::new(Cause::BucketNotAllowed, message);
            return Routed::Nowhere(Rejection { whole_object: true, ..rejection });
        }
        match self.routes.iter().find(|route| route.plan.takes(object, key)) {
            Some(route) => Routed::To(route.clone()),
            None => {
                let message = "no route takes this object; add one, or pass it over with `exclude`";
                Routed::Nowhere(Rejection { whole_object: true, ..Rejection::new(Cause::NoRoute, message) })
            }
        }
    }
}

/// Opens a topic for all the routes into it.
async fn open(name: &str, plan: &Plan, kafka: &KafkaTarget, setting: &Setting) -> Result<Topic, RunError> {
    let routes = plan.routes.iter().filter(|route| route.topic == name);
    let sizes = routes.clone().map(|route| route.max_record_size).collect::<Option<Vec<_>>>();
    let is_upsert = routes.clone().any(|route| route.shape.upsert.is_some());
    let options = TopicOptions {
        name: name.to_owned(),
        create_with: kafka.create_topic.then_some(if is_upsert { UPSERT_SETTINGS } else { &[] }),
        max_record_size: sizes.and_then(|sizes| sizes.into_iter().max()),
        keyed: routes.clone().any(RoutePlan::is_keyed),
    };
    Ok(Topic::open(&kafka.cluster, options, &setting.budget.output, &setting.health).await?)
}
