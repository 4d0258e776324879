//! Consuming topics, partition by partition.
//!
//! Three threads serve a consumer: `group` takes part in rebalances, `fetch` copies records into
//! batches, and `survey` watches the topics.

mod assigned;
mod assignment;
mod fetch;
mod group;
mod lag;
mod lookup;
#[allow(unsafe_code)]
mod native;
mod subscription;
mod survey;
mod tenure;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Instant;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerGroupMetadata};
use rdkafka::error::RDKafkaErrorCode;
use regex::Regex;
use sluicebox_engine::Source;
use sluicebox_record::{Backoff, Health, Impact, Pool, ServiceHealth, TopicPartition};
use tokio::sync::watch;

pub use assignment::Assignment;
pub use lag::{Lag, LagMeter};
pub use subscription::{InvalidStart, Start, Topics};
pub(crate) use subscription::{matching, whole_names};
pub use tenure::Revocation;

use crate::admin::{Answer, PROPAGATION};
use crate::client::{ClientConfig, SignedIn};
use crate::cluster::without_value;
use crate::watch::Symptoms;
use crate::{Cluster, TopicError};
use assigned::Assigned;
use fetch::Fetcher;
use lookup::{Life, Lookup};
use native::Client;
use survey::Survey;
use tenure::{Hold, Tenure};

/// What to consume, and as whom.
#[derive(Clone, Debug)]
pub struct ConsumerOptions {
    /// The topics.
    pub topics: Topics,
    /// The consumer group.
    pub group: String,
}

/// Topics that can be consumed, in a group or up to their present end.
#[derive(Clone)]
pub struct Consumer(Arc<Shared>);

struct Shared {
    group: String,
    group_config: ClientConfig,
    cluster_id: String,
    /// The partitions that there were when the consumer was opened.
    at_start: BTreeSet<TopicPartition>,
    pattern: Option<String>,
    lookup: Arc<Lookup>,
    fetcher: Fetcher,
    tenures: Mutex<Vec<Weak<Tenure>>>,
    draining: watch::Sender<bool>,
    /// Has a receiver for as long as we are in the group.
    membership: watch::Sender<()>,
    member: Mutex<Weak<SignedIn<BaseConsumer<group::Member>>>>,
    group_health: ServiceHealth,
    survey_health: ServiceHealth,
    _surveyed: Arc<()>,
}

impl Consumer {
    /// Checks that the named topics exist, waiting for as long as the cluster is out of reach. What
    /// has been fetched stays within `memory`, and outages are reported to `health`.
    pub async fn open(
        cluster: &Cluster,
        options: ConsumerOptions,
        memory: &Pool,
        health: &Health,
    ) -> Result<Self, TopicError> {
        let (client_error, service) =
            (|error| TopicError::Client(without_value(error)), |name| health.service(name, Impact::Report));
        let (config, group_config) = (cluster.fetcher_config(), cluster.member_config(&options.group));
        let client: Client = config.create_with_context(Symptoms::default()).map_err(client_error)?;
        let lookup = Arc::new(Lookup::new(client, config, cluster.brokers(), service("kafka")));
        let (names, pattern) = match &options.topics {
            Topics::Named(names) => (BTreeSet::from_iter(names.clone()).into_iter().collect(), None),
            Topics::Matching(pattern) => (Vec::new(), Some(whole_names(pattern)?)),
        };
        *lookup.names.lock() = names;
        let (survey_health, surveyed) = (service("kafka"), Arc::new(()));
        let survey =
            Survey { pattern: pattern.clone(), health: survey_health.clone(), missing_since: HashMap::new() };
        let (watched, owner) = (lookup.clone(), Arc::downgrade(&surveyed));
        spawn("kafka-survey", move || survey.run(&watched, &owner)).map_err(thread_error)?;
        let at_start = existing(&lookup, pattern).await?;
        Ok(Self(Arc::new(Shared {
            cluster_id: lookup.ask("ask for the cluster's id", |lookup| Ok(lookup.cluster_id())).await,
            fetcher: Fetcher::start(lookup.client.clone(), memory.clone(), service("kafka"))
                .map_err(thread_error)?,
            pattern: if let Topics::Matching(pattern) = options.topics { Some(pattern) } else { None },
            group: options.group,
            group_config,
            at_start,
            lookup,
            tenures: Mutex::default(),
            draining: watch::Sender::new(false),
            membership: watch::Sender::new(()),
            member: Mutex::default(),
            group_health: service("kafka"),
            survey_health,
            _surveyed: surveyed,
        })))
    }

    /// Joins the group, and emits each partition that it assigns. A drain completes this source and
    /// revokes them all, cleanly. The group is left once every [`Assignment`] has been dropped.
    pub fn assignments(&self) -> Source<Assignment> {
        let shared = self.0.clone();
        Source::from_stream_with(move || {
            let (assigned, from_group) = futures::channel::mpsc::unbounded();
            let (member, membership) = (shared.clone(), shared.membership.subscribe());
            let joined = spawn("kafka-group", move || {
                group::run(&member, &member.group_config, &assigned);
                drop(membership);
            });
            stream::iter(joined.err().map(Err)).chain(Assigned::stream(shared, from_group).map(Ok))
        })
    }

    /// Every partition, in order, without joining the group. Their sources end at the present end of
    /// their [`log`](Assignment::log), and nothing is fetched for one until its source runs.
    pub async fn partitions(&self) -> Result<Vec<Assignment>, TopicError> {
        let shared = &self.0;
        if let Some(pattern) = shared.pattern.clone().filter(|_| shared.at_start.is_empty()) {
            return Err(TopicError::NoMatch(pattern));
        }
        let partitions = Vec::from_iter(shared.at_start.iter().cloned());
        let described =
            shared.lookup.ask("look up offsets", move |lookup| describe(lookup, &partitions)).await;
        let assign = |(partition, facts)| Assignment::new(shared, shared.begin(partition), facts, true);
        Ok(shared.at_start.iter().cloned().zip(described).map(assign).collect())
    }

    /// How many consumers are in `group` now.
    pub async fn members_of(&self, group: &str) -> usize {
        let (what, group) = (format!("describe group `{group}`"), group.to_owned());
        self.0.lookup.ask(&what, move |lookup| lookup.members(&group)).await
    }

    /// Revokes every partition, cleanly, so that its sources complete.
    pub fn drain(&self) {
        self.0.drain();
    }

    /// Waits until every [`Assignment`] of the group has been dropped, offsets are committed and the
    /// group is left.
    pub async fn closed(&self) {
        self.0.membership.closed().await;
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.0.is_draining()
    }

    pub(crate) async fn drained(&self) {
        self.0.drained().await;
    }

    /// Who this member is in the group's present generation. Absent from when the client knows of a loss
    /// until its partitions do: it may then have forgotten its id, and a broker fences nobody who gives none.
    pub(crate) fn group_metadata(&self) -> Option<ConsumerGroupMetadata> {
        let member = self.0.member.lock().upgrade()?;
        member.group_metadata().filter(|_| !member.assignment_lost())
    }

    /// What the group has yet to read of each partition.
    pub(crate) async fn unread(&self) -> Vec<Range<u64>> {
        let (group, partitions) = (self.0.group.clone(), Vec::from_iter(self.0.at_start.iter().cloned()));
        self.0.lookup.ask("look up the group's lag", move |lookup| lookup.unread(&group, &partitions)).await
    }
}

impl Shared {
    fn begin(&self, partition: TopicPartition) -> Hold {
        let (hold, mut tenures) = (Tenure::begin(partition), self.tenures.lock());
        if tenures.len() == tenures.capacity() {
            tenures.retain(|tenure| tenure.strong_count() > 0);
        }
        tenures.push(Arc::downgrade(&hold.0));
        if self.is_draining() {
            hold.0.revoke(Revocation::Clean);
        }
        hold
    }

    fn drain(&self) {
        self.draining.send_replace(true);
        self.tenures.lock().iter().filter_map(Weak::upgrade).for_each(|it| it.revoke(Revocation::Clean));
    }

    fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    async fn drained(&self) {
        let _ = self.draining.subscribe().wait_for(|&draining| draining).await;
    }

    /// Whether `group` has read any of the topics. If not, its name is probably mistyped.
    async fn has_offsets(&self, group: &str) -> bool {
        let (group, partitions) = (group.to_owned(), Vec::from_iter(self.at_start.iter().cloned()));
        let question = move |lookup: &Lookup| {
            Ok(partitions.is_empty() || lookup.committed(&group, &partitions)?.iter().any(Option::is_some))
        };
        self.lookup.ask("look up a group's offsets", question).await
    }
}

/// The partitions of the topics to consume.
async fn existing(
    lookup: &Arc<Lookup>,
    pattern: Option<Regex>,
) -> Result<BTreeSet<TopicPartition>, TopicError> {
    let (mut backoff, mut missing_since) = (Backoff::default(), None);
    let question = move |lookup: &Lookup| {
        if let Some(pattern) = &pattern {
            let names = lookup.matching(pattern)?;
            *lookup.names.lock() = names;
        }
        let (names, mut partitions) = (lookup.names.lock().clone(), BTreeSet::new());
        for (name, facts) in lookup.topics(&names)? {
            let (topic, count) = match facts {
                Ok((facts, _)) => (Arc::<str>::from(name), facts.partitions),
                Err(RDKafkaErrorCode::UnknownTopicOrPartition) if pattern.is_some() => continue,
                Err(RDKafkaErrorCode::UnknownTopicOrPartition) => return Ok(Err(name)),
                Err(error) => return Err(error),
            };
            partitions.extend((0..count).map(|partition| TopicPartition { topic: topic.clone(), partition }));
        }
        Ok(Ok(partitions))
    };
    loop {
        match lookup.ask("open the topics", question.clone()).await {
            Ok(partitions) => return Ok(partitions),
            Err(_) if missing_since.get_or_insert_with(Instant::now).elapsed() < PROPAGATION => {
                backoff.wait().await
            }
            Err(name) => return Err(TopicError::MissingSource(name)),
        }
    }
}

/// Each partition's topic and log, as they are now.
fn describe(lookup: &Lookup, partitions: &[TopicPartition]) -> Answer<Vec<(Arc<Life>, Range<u64>)>> {
    let names = BTreeSet::from_iter(partitions.iter().map(|partition| partition.topic.to_string()));
    let topics = lookup.topics(&Vec::from_iter(names))?.into_iter().map(|(name, facts)| Ok((name, facts?.1)));
    let lives: HashMap<_, _> = topics.collect::<Answer<_>>()?;
    let described = partitions.iter().zip(lookup.logs(partitions)?).map(|(partition, log)| {
        Ok((lives.get(&*partition.topic).ok_or(RDKafkaErrorCode::UnknownTopic)?.clone(), log))
    });
    described.collect()
}

fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.into()).spawn(run).map(drop)
}

fn thread_error(error: io::Error) -> TopicError {
    TopicError::Client(error.to_string())
}
