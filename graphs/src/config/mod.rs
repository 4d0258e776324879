//! The pipeline file.

mod error;
mod options;
mod prepare;
mod values;

use std::net::SocketAddr;
use std::time::Duration;

pub use error::ConfigError;
use error::Problem;
pub(crate) use options::Format;
use options::{AfterKind, Delivery, File, KafkaOptions, PipelineOptions, SinkOptions, SourceOptions};
use serde::Deserialize;
use sluicebox_kafka::{Cluster, check_property};
use sluicebox_record::{Budget, MIB};
use sluicebox_s3::{After, ReadOptions};
use toml::Spanned;
use toml::de::{DeTable, Deserializer};
use values::TopicName;

const DEFAULT_MEMORY: usize = 256 * MIB;
const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// A pipeline file that has been checked.
#[derive(Debug)]
pub struct Config {
    /// Where to answer health probes, if the file says.
    pub http: Option<SocketAddr>,
    pub(crate) memory: Option<usize>,
    pub(crate) drain_timeout: Duration,
    pub(crate) pipelines: Vec<Pipeline>,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
    pub(crate) name: String,
    pub(crate) queue: String,
    pub(crate) role: Option<String>,
    pub(crate) format: Format,
    pub(crate) max_record_size: Option<usize>,
    pub(crate) read: ReadOptions,
    pub(crate) cluster: Cluster,
    pub(crate) topic: String,
    pub(crate) create_topic: bool,
    /// Absent if bad input is left to the queue's redrive policy.
    pub(crate) dead_letter_topic: Option<String>,
}

impl Config {
    /// Reads the TOML in `text`. `variable` looks up each `${NAME}`.
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, ConfigError> {
        let parse = || {
            let mut table = DeTable::parse(text)?;
            prepare::substitute(table.get_mut(), &variable)?;
            prepare::tag_by_type(table.get_mut())?;
            Self::check(File::deserialize(Deserializer::from(table))?)
        };
        parse().map_err(|problem: Problem| problem.locate(text))
    }

    /// The memory to use in a container that has `limit` bytes.
    pub fn memory_within(&self, limit: Option<usize>) -> usize {
        self.memory.unwrap_or(DEFAULT_MEMORY).min(limit.unwrap_or(usize::MAX))
    }

    fn check(file: File) -> Result<Self, Problem> {
        if let Some(memory) = file.memory.as_ref().filter(|memory| memory.get_ref().0 < Budget::MINIMUM) {
            return Err(Problem::at(
                memory,
                format!("`memory` must be at least \"{}MiB\"", Budget::MINIMUM / MIB),
            ));
        }
        if file.pipelines.is_empty() {
            return Err(Problem::whole(
                "there is no pipeline; add a `[pipelines.NAME]` with a `source` and a `sink`",
            ));
        }
        let pipelines =
            file.pipelines.into_iter().map(|(name, options)| Pipeline::check(name, options, &file.kafka));
        Ok(Self {
            http: file.http,
            memory: file.memory.map(|memory| memory.into_inner().0),
            drain_timeout: file.drain_timeout.map_or(DEFAULT_DRAIN_TIMEOUT, |timeout| timeout.0),
            pipelines: pipelines.collect::<Result<_, _>>()?,
        })
    }
}

impl Pipeline {
    fn check(name: String, options: PipelineOptions, shared: &KafkaOptions) -> Result<Self, Problem> {
        let PipelineOptions {
            source: SourceOptions::Sqs(source),
            sink: SinkOptions::Kafka(sink),
            delivery,
            dead_letter,
        } = options;
        if let Some(delivery) = delivery.filter(|delivery| *delivery.get_ref() == Delivery::ExactlyOnce) {
            return Err(Problem::at(&delivery, "this release delivers at least once; use \"at-least-once\""));
        }
        let after = match (source.after.as_ref().map(|after| (after, *after.get_ref())), source.move_to) {
            (Some((_, AfterKind::Move)), Some(to)) => After::Move(to.into_inner().0),
            (Some((after, AfterKind::Move)), None) => {
                return Err(Problem::at(
                    after,
                    "a move needs a destination; add `move_to = \"s3://bucket/prefix/\"`",
                ));
            }
            (_, Some(to)) => return Err(Problem::at(&to, "`move_to` needs `after = \"move\"`")),
            (Some((_, AfterKind::Delete)), None) => After::Delete,
            (Some((_, AfterKind::Keep)) | None, None) => After::Keep,
        };
        let defaults = ReadOptions::default();
        let access_denied_after =
            source.access_denied_after.map_or(defaults.access_denied_after, |after| after.0);
        let own = KafkaOptions { brokers: sink.brokers, properties: sink.properties };
        Ok(Self {
            name,
            queue: source.queue.0,
            role: source.role.map(|role| role.0),
            format: source.format,
            max_record_size: source.max_record_size.map(|size| size.0),
            read: ReadOptions { after, access_denied_after },
            cluster: cluster(&own, shared, &sink.topic)?,
            dead_letter_topic: dead_letter_topic(dead_letter, &sink.topic)?,
            topic: sink.topic.into_inner().0,
            create_topic: sink.create_topic,
        })
    }
}

/// A sink's own brokers replace the shared section; its properties alone add to it.
fn cluster(
    own: &KafkaOptions,
    shared: &KafkaOptions,
    topic: &Spanned<TopicName>,
) -> Result<Cluster, Problem> {
    let sections: &[_] = if own.brokers.is_some() { &[own] } else { &[shared, own] };
    let Some(brokers) = &sections[0].brokers else {
        return Err(Problem::at(
            topic,
            "this sink has no brokers; add `brokers = \"host:9092\"` under `[kafka]`",
        ));
    };
    let properties = sections.iter().flat_map(|section| &section.properties).map(|(name, value)| {
        check_property(name, &value.get_ref().0).map_err(|error| Problem::at(value, error))?;
        Ok((name.clone(), value.get_ref().0.clone()))
    });
    Cluster::new(&brokers.0, properties.collect::<Result<Vec<_>, Problem>>()?).map_err(Problem::whole)
}

fn dead_letter_topic(
    chosen: Option<Spanned<TopicName>>,
    topic: &Spanned<TopicName>,
) -> Result<Option<String>, Problem> {
    match chosen {
        Some(chosen) if chosen.get_ref().0 == "redrive" => Ok(None),
        Some(chosen) if chosen.get_ref().0 == topic.get_ref().0 => {
            Err(Problem::at(&chosen, "dead letters would mix with the records; name another topic"))
        }
        Some(chosen) => Ok(Some(chosen.into_inner().0)),
        None => match TopicName::try_from(format!("{}.dead-letter", topic.get_ref().0)) {
            Ok(default) => Ok(Some(default.0)),
            Err(_) => {
                Err(Problem::at(topic, "this name leaves no room for \".dead-letter\"; set `dead_letter`"))
            }
        },
    }
}
