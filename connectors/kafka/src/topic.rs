//! Opening a topic: making sure that it exists, learning its limit, and making its producers.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use sluicebox_record::{Backoff, Health, Impact, Pool, ServiceHealth};
use tokio::sync::oneshot;

use crate::admin::{Admin, PROPAGATION, Settings};
use crate::client::ClientConfig;
use crate::cluster::without_value;
use crate::native::Producer;
use crate::rotation::Rotation;
use crate::screen::Screen;
use crate::watch::{Symptoms, watch};
use crate::{Cluster, TopicError};

/// Kafka's default `max.message.bytes`, assumed when we may not read the topic's.
const DEFAULT_LIMIT: usize = 1_048_588;
/// What a batch of one record takes beyond that record's bytes.
const BATCH_OVERHEAD: usize = 80;
const LARGEST_BATCH: usize = 1 << 20;
/// The range of librdkafka's `message.max.bytes`.
const CLIENT_LIMITS: (usize, usize) = (1000, 1_000_000_000);
const DESCRIBE_RETRIES: u32 = 2;
/// How long to wait before each look for a topic that was just created.
const FIRST_LOOKS_MS: [u64; 5] = [5, 10, 20, 40, 80];

/// Which topic to open, and how.
#[derive(Clone, Debug, Default)]
pub struct TopicOptions {
    /// Its name.
    pub name: String,
    /// The settings to create it with if it is missing. Without them that is an error.
    pub create_with: Option<&'static [(&'static str, &'static str)]>,
    /// The largest record to send. By default, the largest that the topic is sure to accept.
    pub max_record_size: Option<usize>,
    /// Whether records will have keys or target partitions. Only then is their order guarded, and a
    /// compacted topic of use.
    pub keyed: bool,
}

/// A topic that can be produced to. Clones share its producer.
#[derive(Clone)]
pub struct Topic(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) name: String,
    max_record_size: usize,
    /// The size that the user allows, whatever the topic says.
    chosen_size: Option<usize>,
    message_limit: usize,
    pub(crate) screen: RwLock<Screen>,
    pub(crate) memory: Pool,
    pub(crate) rotation: Mutex<Rotation>,
    pub(crate) symptoms: Symptoms,
    pub(crate) health: ServiceHealth,
    pub(crate) batching: Slot,
    /// Sends each record in a request of its own, to find which of a refused batch is at fault.
    pub(crate) isolating: Slot,
}

/// A producer that is made on first use, and made again after a fatal error.
pub(crate) struct Slot {
    config: ClientConfig,
    producer: Mutex<Option<Arc<Producer>>>,
}

impl Shared {
    pub(crate) fn producer(&self, slot: &Slot) -> KafkaResult<Arc<Producer>> {
        let mut producer = slot.producer.lock();
        match producer.as_ref().filter(|producer| !producer.is_dead()) {
            Some(alive) => Ok(alive.clone()),
            None => Ok(producer.insert(Producer::new(&slot.config, self.symptoms.clone())?).clone()),
        }
    }
}

impl Topic {
    /// Opens the topic, waiting for as long as the cluster is out of reach. Unacknowledged records
    /// are charged to `memory`, and outages halt the pipeline that `health` belongs to.
    pub async fn open(
        cluster: &Cluster,
        options: TopicOptions,
        memory: &Pool,
        health: &Health,
    ) -> Result<Self, TopicError> {
        let health = health.service("kafka", Impact::Halt);
        let opener = Opener { cluster: cluster.clone(), options, health, symptoms: Symptoms::default() };
        let (memory, (sender, opened)) = (memory.clone(), oneshot::channel());
        let spawned = thread::Builder::new().name("kafka-watch".into()).spawn(move || {
            match opener.open(memory, || sender.is_closed()) {
                Ok((topic, admin)) => {
                    let watched = Arc::downgrade(&topic.0);
                    let (producer, name) = (topic.0.producer(&topic.0.batching), topic.0.name.clone());
                    let partition = topic.0.rotation.lock().next(0);
                    drop(sender.send(Ok(topic)));
                    // Failures show when records are sent.
                    drop(producer.and_then(|producer| producer.warm_up(&name, partition)));
                    watch(&watched, &admin);
                }
                Err(error) => drop(sender.send(Err(error))),
            }
        });
        spawned.map_err(|error| TopicError::Client(error.to_string()))?;
        opened.await.map_err(|_| TopicError::Client("its thread panicked".into()))?
    }

    /// The size of the largest record that may be sent.
    pub fn max_record_size(&self) -> usize {
        self.0.max_record_size
    }

    /// What a producer has to allow for one record.
    pub(crate) fn message_limit(&self) -> usize {
        self.0.message_limit
    }

    /// What it may put in one request.
    pub(crate) fn batch_limit(&self) -> usize {
        limit(&self.0.screen.read().settings).clamp(1, LARGEST_BATCH)
    }

    /// Screens by `settings` from now on, and says whether they are new.
    pub(crate) fn learn(&self, settings: Settings) -> bool {
        let mut known = self.0.screen.write();
        let is_new = known.settings != settings;
        *known = screen(&self.0.name, settings, self.0.chosen_size);
        // Producers keep the limit that they were made with.
        known.max_size = known.max_size.min(self.0.message_limit - BATCH_OVERHEAD);
        is_new
    }
}

fn limit(settings: &Settings) -> usize {
    settings.max_message_bytes.unwrap_or(DEFAULT_LIMIT).min(CLIENT_LIMITS.1)
}

fn screen(topic: &str, settings: Settings, chosen_size: Option<usize>) -> Screen {
    let max_size = limit(&settings).saturating_sub(BATCH_OVERHEAD).max(chosen_size.unwrap_or(0));
    Screen { topic: topic.to_owned(), max_size, settings }
}

struct Opener {
    cluster: Cluster,
    options: TopicOptions,
    health: ServiceHealth,
    symptoms: Symptoms,
}

impl Opener {
    fn open(self, memory: Pool, abandoned: impl Fn() -> bool) -> Result<(Topic, Admin), TopicError> {
        let client_error = |error| TopicError::Client(without_value(error));
        let admin = Admin::new(&self.cluster, self.symptoms.clone()).map_err(client_error)?;
        let (partitions, settings) = self.describe(&admin, abandoned)?;
        let Self { cluster, options: TopicOptions { name, max_record_size, keyed, .. }, health, symptoms } =
            self;
        if settings.compacted && !keyed {
            return Err(TopicError::Compacted(name));
        }
        if settings.max_message_bytes.is_none() && max_record_size.is_none() {
            tracing::warn!(
                topic = name,
                "cannot read the topic's settings, so assuming a record limit of 1 MiB; allow DescribeConfigs or set `max_record_size`"
            );
        }
        let (limit, chosen_size) = (limit(&settings), max_record_size);
        let max_record_size = max_record_size.unwrap_or(limit.saturating_sub(BATCH_OVERHEAD));
        let message_limit =
            limit.max(max_record_size.saturating_add(BATCH_OVERHEAD)).clamp(CLIENT_LIMITS.0, CLIENT_LIMITS.1);
        let sizing = [message_limit, limit.clamp(1, LARGEST_BATCH)].map(|bytes| bytes.to_string());
        // A refused request then ends the producer, so that no later record overtakes those in it.
        let gapless = ("enable.gapless.guarantee", if keyed { "true" } else { "false" });
        let config = cluster.producer_config([
            ("message.max.bytes", &*sizing[0]),
            ("batch.size", &*sizing[1]),
            gapless,
        ]);
        let mut one_by_one = config.clone();
        one_by_one.set("batch.num.messages", "1").set(gapless.0, "false");
        let [batching, isolating] =
            [config, one_by_one].map(|config| Slot { config, producer: Mutex::default() });
        let rotation = Mutex::new(Rotation::new(partitions));
        let screen = RwLock::new(screen(&name, settings, chosen_size));
        let topic = Shared {
            name,
            max_record_size,
            chosen_size,
            message_limit,
            screen,
            memory,
            rotation,
            symptoms,
            health,
            batching,
            isolating,
        };
        topic.producer(&topic.batching).map_err(client_error)?;
        topic.health.working();
        Ok((Topic(Arc::new(topic)), admin))
    }

    fn describe(
        &self,
        admin: &Admin,
        abandoned: impl Fn() -> bool,
    ) -> Result<(Vec<i32>, Settings), TopicError> {
        let (name, mut backoff, mut missing_since) = (&self.options.name, Backoff::default(), None);
        let mut unanswered = 0;
        while !abandoned() {
            match admin.partitions(name) {
                Ok(partitions) => match admin.settings(name) {
                    Ok(settings) => return Ok((partitions, settings)),
                    // The cluster is up, and has no answer to this question.
                    Err(_) if unanswered == DESCRIBE_RETRIES => return Ok((partitions, Settings::default())),
                    Err(_) => unanswered += 1,
                },
                Err(RDKafkaErrorCode::UnknownTopicOrPartition) => match self.options.create_with {
                    Some(settings) if self.create(admin, settings)? => continue,
                    Some(_) => {}
                    None if missing_since.get_or_insert_with(Instant::now).elapsed() < PROPAGATION => {}
                    None => break,
                },
                Err(error) => self.report(admin, error),
            }
            admin.pause(backoff.next_delay());
        }
        Err(TopicError::Missing(name.clone()))
    }

    /// Says whether the topic is there now.
    fn create(&self, admin: &Admin, settings: &[(&str, &str)]) -> Result<bool, TopicError> {
        let name = &self.options.name;
        match admin.create(name, None, settings) {
            Ok(created) => created?,
            Err(error) => {
                self.report(admin, error);
                return Ok(false);
            }
        }
        Ok(FIRST_LOOKS_MS.into_iter().any(|millis| {
            admin.pause(Duration::from_millis(millis));
            admin.partitions(name).is_ok()
        }))
    }

    fn report(&self, admin: &Admin, error: RDKafkaErrorCode) {
        // Picks up the cause.
        admin.pause(Duration::from_millis(50));
        let what = format!("open topic `{}` at {}", self.options.name, self.cluster.brokers());
        self.symptoms.report(&self.health, &what, error);
    }
}
