//! The pipeline file, and the arguments that stand for one.

mod archive;
mod catalogue;
mod error;
mod flags;
mod format;
mod job;
mod kafka;
mod kinesis;
mod ledger;
mod options;
mod output;
mod plan;
mod poll;
#[cfg(feature = "postgres")]
mod postgres;
mod prepare;
mod restore;
mod scratch;
mod security;
mod upsert;
mod values;

use std::net::SocketAddr;
use std::time::Duration;

pub(crate) use archive::{ArchivePlan, ConsumePlan};
pub use catalogue::{Kind, OptionInfo, catalogue, json_schema};
pub use error::ConfigError;
use error::Problem;
pub use flags::Argument;
pub(crate) use flags::{find_option, one_line, typed};
pub use job::JobConfig;
pub(crate) use job::{Objects, Task};
pub(crate) use kafka::KafkaTarget;
use kafka::Shared;
pub(crate) use kinesis::StreamPlan;
pub(crate) use options::{Encryption, ObjectOrder};
use options::{File, NotificationOptions, PipelineOptions, SinkOptions, SourceOptions};
use plan::Tables;
pub(crate) use plan::{Plan, RoutePlan, Selection};
pub(crate) use poll::PollPlan;
#[cfg(feature = "postgres")]
pub(crate) use postgres::PostgresPlan;
pub(crate) use prepare::read_value;
pub(crate) use restore::RestorePlan;
pub(crate) use scratch::Scratch;
pub(crate) use security::MskAccess;
use serde::Deserialize;
use sluicebox_record::{Budget, MIB};
use sluicebox_s3::VendorShape;
use toml::de::{DeTable, Deserializer};
pub(crate) use values::Place;

#[cfg(not(feature = "postgres"))]
const NO_POSTGRES: &str = "this build has no PostgreSQL sink; build it with the feature `postgres`";
const DEFAULT_MEMORY: usize = 256 * MIB;
const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// A pipeline file that has been checked.
#[derive(Debug)]
pub struct Config {
    /// Where to answer health probes, if the file says.
    pub http: Option<SocketAddr>,
    /// Whether other machines may see object keys and warnings there.
    pub http_public: bool,
    /// What holds for the whole process.
    pub process: Process,
    pub(crate) pipelines: Vec<Pipeline>,
}

/// The settings of a whole process.
#[derive(Debug)]
pub struct Process {
    memory: usize,
    pub(crate) drain_timeout: Duration,
    pub(crate) scratch: Scratch,
}

#[derive(Debug)]
pub(crate) enum Pipeline {
    Ingest(Box<IngestPlan>),
    Poll(Box<PollPlan>),
    Stream(Box<StreamPlan>),
    Archive(Box<ArchivePlan>),
    #[cfg(feature = "postgres")]
    Postgres(Box<PostgresPlan>),
}

#[derive(Debug)]
pub(crate) struct IngestPlan {
    pub(crate) queue: String,
    pub(crate) shape: Option<VendorShape>,
    pub(crate) plan: Plan,
}

impl Config {
    /// Reads the TOML in `text`. `variable` looks up each `${NAME}`.
    pub fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self, ConfigError> {
        let parse = || {
            let mut table = DeTable::parse(text)?;
            prepare::substitute(table.get_mut(), &variable)?;
            prepare::expand_short_forms(table.get_mut());
            kinesis::name_topics(table.get_mut());
            prepare::tag_by_type(table.get_mut())?;
            Self::check(File::deserialize(Deserializer::from(table))?)
        };
        parse().map_err(|problem: Problem| problem.locate(text))
    }

    fn check(mut file: File) -> Result<Self, Problem> {
        let process = Process::check(&file)?;
        if file.pipelines.is_empty() {
            return Err(Problem::whole(
                "there is no pipeline; add a `[pipelines.NAME]` with a `source` and a `sink`",
            ));
        }
        let shared = Shared::of(&mut file);
        let pipelines =
            file.pipelines.into_iter().map(|(name, options)| Pipeline::check(&name, options, &shared));
        Ok(Self {
            http: file.http,
            http_public: file.http_public,
            process,
            pipelines: pipelines.collect::<Result<_, _>>()?,
        })
    }
}

impl Process {
    /// The memory to use in a container that has `limit` bytes.
    pub fn memory_within(&self, limit: Option<usize>) -> usize {
        self.memory.min(limit.unwrap_or(usize::MAX))
    }

    fn check<Source, Sink>(file: &File<Source, Sink>) -> Result<Self, Problem> {
        if let Some(memory) = file.memory.as_ref().filter(|memory| memory.0 < Budget::MINIMUM) {
            return Err(Problem::at(
                memory,
                format!("`memory` must be at least \"{}MiB\"", Budget::MINIMUM / MIB),
            ));
        }
        Ok(Self {
            memory: file.memory.as_ref().map_or(DEFAULT_MEMORY, |memory| memory.0),
            drain_timeout: file.drain_timeout.as_ref().map_or(DEFAULT_DRAIN_TIMEOUT, |timeout| timeout.0),
            scratch: Scratch::of(file),
        })
    }
}

impl Pipeline {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Ingest(ingest) => &ingest.plan.name,
            Self::Poll(poll) => &poll.plan.name,
            Self::Stream(stream) => &stream.plan.name,
            Self::Archive(archive) => &archive.consume.name,
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => &postgres.consume.name,
        }
    }

    /// Whether it may hold records for as long as its sink is out of reach, and so needs memory of its own.
    pub(crate) fn holds_memory(&self) -> bool {
        #[cfg(feature = "postgres")]
        if let Self::Postgres(_) = self {
            return true;
        }
        matches!(self, Self::Archive(_))
    }

    pub(crate) fn has_fleet(&self) -> bool {
        matches!(self, Self::Poll(_) | Self::Stream(_))
            || matches!(self, Self::Ingest(ingest) if ingest.plan.fleet.is_some())
    }

    fn check(
        name: &str,
        options: PipelineOptions<SourceOptions, SinkOptions>,
        shared: &Shared,
    ) -> Result<Self, Problem> {
        match options.split() {
            (SourceOptions::Sqs(source), SinkOptions::Kafka(sink), pipeline) => Ok(Self::Ingest(
                IngestPlan::check(name, Tables { source: *source, sink: *sink, pipeline }, shared)?.into(),
            )),
            (SourceOptions::S3(source), SinkOptions::Kafka(sink), pipeline) => Ok(Self::Poll(
                PollPlan::check(name, Tables { source: *source, sink: *sink, pipeline }, shared)?.into(),
            )),
            (SourceOptions::Kinesis(source), SinkOptions::Kafka(sink), pipeline) => Ok(Self::Stream(
                StreamPlan::check(name, (*source, *sink, pipeline), kinesis::Purpose::Run, shared)?.into(),
            )),
            #[cfg(feature = "postgres")]
            (SourceOptions::Kafka(source), SinkOptions::Postgres(sink), pipeline) => {
                Ok(Self::Postgres(shared.postgres(name, &source, &sink, &pipeline)?.into()))
            }
            #[cfg(not(feature = "postgres"))]
            (_, SinkOptions::Postgres(sink), _) => Err(Problem::at(&sink.url, NO_POSTGRES)),
            (SourceOptions::Kafka(source), SinkOptions::S3(sink), pipeline) => Ok(Self::Archive(
                shared.archive(shared.consume(name, &source, &pipeline)?, &sink, &pipeline)?.into(),
            )),
            _ => Err(Problem::whole(format!(
                "pipeline `{name}` has to go from `sqs`, `s3` or `kinesis` to `kafka`, or from `kafka` to `s3` or `postgres`"
            ))),
        }
    }
}

impl IngestPlan {
    fn check(name: &str, tables: Tables, shared: &Shared) -> Result<Self, Problem> {
        let Tables { source, sink, pipeline } = &tables;
        let missing =
            || Problem::whole(format!("`queue` is missing from the source of pipeline `{name}`; add it"));
        let queue = source.queue.as_ref().ok_or_else(missing)?.0.clone();
        let shape = source.notification.as_deref().map(vendor_shape);
        let kafka = shared.target(sink, pipeline.dead_letter.as_ref())?;
        let plan = Plan { fleet: tables.fleet(name, shared)?, ..tables.plan(name, Some(kafka))? };
        tables.check_queue_order(queue.ends_with(".fifo") && plan.fleet.is_none())?;
        Ok(Self { queue, shape, plan })
    }
}

fn vendor_shape(options: &NotificationOptions) -> VendorShape {
    let [bucket, version, etag, size] = [&options.bucket, &options.version, &options.etag, &options.size]
        .map(|path| path.as_ref().map(|path| path.0.clone()));
    let (key, default_bucket) = (options.key.0.clone(), options.default_bucket.clone());
    VendorShape { key, bucket, default_bucket, version, etag, size, encoded: options.url_encoded }
}
