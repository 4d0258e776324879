//! Everything outside the process that a pipeline uses, and what it does there.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use globset::GlobMatcher;
use sluicebox_aws::Access;
use sluicebox_kafka::Operation::{self, Create, Delete, Describe, DescribeConfigs, Read, Write};
use sluicebox_kafka::{Cluster, FleetOptions, Start, Topics};
use sluicebox_s3::After;
use sluicebox_schema_registry::RegistryOptions;

use crate::config::{
    ArchivePlan, ConsumePlan, IngestPlan, KafkaTarget, MskAccess, Pipeline, Plan, PollPlan, RoutePlan,
};

pub(super) enum Need<'a> {
    Queue(QueueNeed<'a>),
    Objects(ObjectsNeed<'a>),
    Stream(&'a crate::config::StreamPlan),
    Files(&'a ArchivePlan),
    Kafka(KafkaNeed),
    /// With the subjects that are written.
    Registry(&'a RegistryOptions, Vec<String>),
    Scratch(PathBuf),
    #[cfg(feature = "postgres")]
    Postgres(&'a sluicebox_postgres::Settings),
}

pub(super) struct QueueNeed<'a> {
    pub(super) access: Option<&'a Access>,
    pub(super) url: &'a str,
    /// Whether bad input is left to the queue's own policy.
    pub(super) redrives: bool,
}

#[derive(PartialEq)]
pub(super) struct ObjectsNeed<'a> {
    pub(super) access: Option<&'a Access>,
    /// A name or a pattern. Absent if messages may name any.
    pub(super) bucket: Option<&'a str>,
    pub(super) prefix: &'a str,
    pub(super) usage: Usage,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    Read { lists: Lists, deletes: bool, moves: bool },
    MoveHere,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lists {
    Nothing,
    Keys,
    Versions,
}

#[derive(Clone)]
pub(super) struct KafkaNeed {
    pub(super) cluster: Cluster,
    pub(super) msk: Option<MskAccess>,
    pub(super) resources: Vec<Resource>,
}

#[derive(Clone)]
pub(super) struct Resource {
    pub(super) kind: Kind,
    pub(super) name: String,
    pub(super) operations: Vec<Operation>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Topic,
    /// One that is sent records without keys.
    UnkeyedTopic,
    /// The name is a regular expression.
    TopicPattern,
    Group,
    /// The name is what they start with.
    TransactionalIds,
}

impl Resource {
    fn new(kind: Kind, name: &str, operations: impl IntoIterator<Item = Operation>) -> Self {
        Self { kind, name: name.to_owned(), operations: operations.into_iter().collect() }
    }

    /// The name for an ACL or a policy, and whether it is only the start of one.
    pub(super) fn granted_name(&self) -> (&str, bool) {
        match self.kind {
            Kind::TopicPattern => (start_of_matches(&self.name), true),
            kind => (&self.name, kind == Kind::TransactionalIds),
        }
    }
}

pub(super) fn of(pipeline: &Pipeline) -> Vec<Need<'_>> {
    match pipeline {
        Pipeline::Ingest(ingest) => of_ingest(ingest),
        Pipeline::Poll(poll) => of_poll(poll),
        Pipeline::Stream(stream) => {
            let kafka = stream.plan.kafka.iter().flat_map(|kafka| into_kafka(&stream.plan, kafka));
            [Need::Stream(stream)].into_iter().chain(kafka).collect()
        }
        Pipeline::Archive(archive) => of_archive(archive),
        #[cfg(feature = "postgres")]
        Pipeline::Postgres(plan) => {
            consuming(&plan.consume, false, None).chain([Need::Postgres(&plan.settings)]).collect()
        }
    }
}

fn of_ingest(IngestPlan { queue, shape, plan }: &IngestPlan) -> Vec<Need<'_>> {
    let redrives = plan.kafka.as_ref().is_some_and(|kafka| kafka.dead_letter_topic.is_none());
    let mut needs = vec![Need::Queue(QueueNeed { access: plan.access.as_deref(), url: queue, redrives })];
    let only =
        shape.as_ref().filter(|shape| shape.bucket.is_none()).and_then(|it| it.default_bucket.as_deref());
    needs.extend(objects(
        plan,
        |route| (notified_buckets(plan, route, only), start_of_keys(route)),
        Lists::Nothing,
    ));
    needs.extend(plan.kafka.iter().flat_map(|kafka| into_kafka(plan, kafka)));
    needs
}

fn of_poll(PollPlan { prefix, all_changes, plan, .. }: &PollPlan) -> Vec<Need<'_>> {
    let (bucket, start) = (vec![Some(prefix.bucket())], prefix.start_of_keys());
    let lists = if *all_changes { Lists::Versions } else { Lists::Keys };
    // The source lists as its own role, whatever its routes read as.
    let usage = Usage::Read { lists, deletes: false, moves: false };
    let listing = ObjectsNeed { access: plan.access.as_deref(), bucket: bucket[0], prefix: start, usage };
    let is_apart = plan.routes.iter().all(|route| route.access != plan.access);
    let mut needs = Vec::from_iter(is_apart.then_some(Need::Objects(listing)));
    needs.extend(objects(plan, |_| (bucket.clone(), start), lists));
    needs.extend(plan.kafka.iter().flat_map(|kafka| into_kafka(plan, kafka)));
    needs
}

/// `places` gives a route's buckets, and what its keys start with.
fn objects<'a>(
    plan: &'a Plan,
    places: impl Fn(&'a RoutePlan) -> (Vec<Option<&'a str>>, &'a str),
    lists: Lists,
) -> impl Iterator<Item = Need<'a>> {
    let move_to = if let After::Move(to) = &plan.s3.after { Some(to.location().parts()) } else { None };
    let usage = Usage::Read { lists, deletes: plan.s3.after != After::Keep, moves: move_to.is_some() };
    let mut needs = Vec::new();
    for route in &plan.routes {
        let (access, (buckets, prefix)) = (route.access.as_deref(), places(route));
        let read = buckets.into_iter().map(|bucket| ObjectsNeed { access, bucket, prefix, usage });
        let moved = move_to.map(|(bucket, prefix)| ObjectsNeed {
            access,
            bucket: Some(bucket),
            prefix,
            usage: Usage::MoveHere,
        });
        for need in read.chain(moved) {
            if !needs.contains(&need) {
                needs.push(need);
            }
        }
    }
    needs.into_iter().map(Need::Objects)
}

/// The buckets that both the source and the route allow, or patterns that cover them.
fn notified_buckets<'a>(
    plan: &'a Plan,
    route: &'a RoutePlan,
    default: Option<&'a str>,
) -> Vec<Option<&'a str>> {
    let allowed = plan.selection.buckets.iter().map(text);
    match &route.bucket {
        None if plan.selection.buckets.is_empty() => vec![default],
        None => allowed.map(Some).collect(),
        Some(own) if plan.selection.buckets.is_empty() => vec![Some(text(own))],
        Some(own) if is_literal(text(own)) => {
            Vec::from_iter(plan.selection.allows(text(own)).then_some(Some(text(own))))
        }
        Some(own) => allowed.filter(|name| !is_literal(name) || own.is_match(name)).map(Some).collect(),
    }
}

fn start_of_keys(route: &RoutePlan) -> &str {
    let of_pattern = route.key.as_ref().map_or("", |pattern| literal_start(text(pattern)));
    if of_pattern.len() > route.prefix.len() { of_pattern } else { &route.prefix }
}

fn into_kafka<'a>(plan: &Plan, kafka: &'a KafkaTarget) -> Vec<Need<'a>> {
    let topics = BTreeSet::from_iter(plan.routes.iter().map(|route| route.topic.as_str()));
    let written = topics.iter().map(|&topic| {
        let mut routes = plan.routes.iter().filter(|route| route.topic == topic);
        let keyed = routes.any(|route| route.is_keyed());
        let operations = [Write, DescribeConfigs].into_iter().chain(kafka.create_topic.then_some(Create));
        Resource::new(if keyed { Kind::Topic } else { Kind::UnkeyedTopic }, topic, operations)
    });
    let dead_letters = kafka.dead_letter_topic.iter();
    let dead_letters =
        dead_letters.map(|topic| Resource::new(Kind::UnkeyedTopic, topic, [Write, DescribeConfigs, Create]));
    let resources = written.chain(dead_letters).chain(plan.fleet.iter().flat_map(of_fleet)).collect();
    let mut needs =
        vec![Need::Kafka(KafkaNeed { cluster: kafka.cluster.clone(), msk: kafka.msk.clone(), resources })];
    if let Some(avro) = &kafka.avro {
        let subjects =
            topics.iter().map(|topic| avro.subject.clone().unwrap_or_else(|| format!("{topic}-value")));
        needs.push(Need::Registry(&avro.registry, BTreeSet::from_iter(subjects).into_iter().collect()));
    }
    needs.extend(plan.fleet.iter().map(|fleet| Need::Scratch(fleet.scratch.clone())));
    needs
}

fn of_fleet(fleet: &FleetOptions) -> [Resource; 4] {
    [
        // Work that is done is trimmed.
        Resource::new(Kind::Topic, &fleet.work_topic(), [Read, Write, Create, Delete, DescribeConfigs]),
        Resource::new(Kind::Topic, &fleet.ledger_topic(), [Read, Write, Create, DescribeConfigs]),
        Resource::new(Kind::Group, &fleet.name, [Read]),
        Resource::new(Kind::TransactionalIds, &format!("{}.", fleet.name), [Write]),
    ]
}

/// `predecessor` is another group whose offsets are read.
fn consuming<'a>(
    consume: &'a ConsumePlan,
    is_backup: bool,
    predecessor: Option<&str>,
) -> impl Iterator<Item = Need<'a>> + use<'a> {
    let reads_settings = is_backup || consume.changelog.is_some();
    let reading = || [Read].into_iter().chain(reads_settings.then_some(DescribeConfigs));
    let mut resources = match &consume.topics {
        Topics::Named(names) => {
            names.iter().map(|name| Resource::new(Kind::Topic, name, reading())).collect()
        }
        Topics::Matching(pattern) => vec![Resource::new(Kind::TopicPattern, pattern, reading())],
    };
    resources.push(Resource::new(Kind::Group, &consume.group, [Read]));
    if let Start::Group(group) = &consume.start {
        resources.push(Resource::new(Kind::Group, group, [Describe]));
    }
    resources.extend(predecessor.map(|group| Resource::new(Kind::Group, group, [Describe])));
    let kafka = KafkaNeed { cluster: consume.cluster.clone(), msk: consume.msk.clone(), resources };
    [Need::Kafka(kafka)]
        .into_iter()
        .chain(consume.registry.iter().map(|options| Need::Registry(options, Vec::new())))
}

fn of_archive(plan: &ArchivePlan) -> Vec<Need<'_>> {
    let index = plan.take_over.iter().filter_map(|it| it.index.as_ref()).map(|(bucket, prefix)| {
        let (access, bucket) = (plan.access.as_deref(), Some(bucket.parts().0));
        Need::Objects(ObjectsNeed {
            access,
            bucket,
            prefix,
            usage: Usage::Read { lists: Lists::Keys, deletes: false, moves: false },
        })
    });
    consuming(&plan.consume, plan.envelope, plan.take_over.as_ref().map(|it| it.group.as_str()))
        .chain(index)
        .chain([Need::Files(plan), Need::Scratch(plan.scratch.folder.clone())])
        .collect()
}

fn text(pattern: &GlobMatcher) -> &str {
    pattern.glob().glob()
}

pub(super) fn is_literal(glob: &str) -> bool {
    literal_start(glob) == glob
}

/// What every match of a glob starts with.
pub(super) fn literal_start(glob: &str) -> &str {
    glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default()
}

/// What every match of a regular expression starts with, as far as that is plain to see.
fn start_of_matches(pattern: &str) -> &str {
    let pattern = if pattern.contains('|') { "" } else { pattern.trim_start_matches('^') };
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "_-".contains(character);
    let (start, rest) = pattern.split_at(pattern.find(|it| !is_plain(it)).unwrap_or(pattern.len()));
    // These make the character before them optional.
    if rest.starts_with(['*', '?', '{']) { &start[..start.len().saturating_sub(1)] } else { start }
}

impl fmt::Display for Need<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(queue) => queue.fmt(formatter),
            Self::Objects(objects) => objects.fmt(formatter),
            Self::Stream(plan) => write!(formatter, "stream {}", plan.stream),
            Self::Files(_) => formatter.write_str("the sink"),
            Self::Kafka(kafka) => kafka.fmt(formatter),
            Self::Registry(..) => formatter.write_str("schema registry"),
            #[cfg(feature = "postgres")]
            Self::Postgres(settings) => write!(formatter, "{}", settings.server),
            Self::Scratch(folder) => write!(formatter, "scratch folder {}", folder.display()),
        }
    }
}

impl fmt::Display for QueueNeed<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "queue {}", self.url.rsplit('/').next().unwrap_or_default())
    }
}

impl fmt::Display for ObjectsNeed<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bucket {
            Some(bucket) => write!(formatter, "s3://{bucket}/{}", self.prefix),
            None => formatter.write_str("buckets"),
        }
    }
}

impl fmt::Display for KafkaNeed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "cluster {}", self.cluster.brokers())
    }
}
