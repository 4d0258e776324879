//! The pipeline file, and the arguments that stand for one.

mod arguments;
mod catalogue;
mod error;
mod format;
mod kafka;
mod options;
mod plan;
mod prepare;
mod values;

use std::net::SocketAddr;
use std::time::Duration;

pub(crate) use arguments::Objects;
pub use arguments::{Argument, JobConfig};
pub use catalogue::{Kind, OptionInfo, catalogue, json_schema};
pub use error::ConfigError;
use error::Problem;
pub(crate) use kafka::KafkaTarget;
use kafka::Shared;
use options::{File, NotificationOptions, PipelineOptions, SinkOptions, SourceOptions};
use plan::Tables;
pub(crate) use plan::{Plan, RoutePlan, Selection};
use serde::Deserialize;
use sluicebox_record::{Budget, MIB};
use sluicebox_s3::{ReadOptions, VendorShape};
use toml::de::{DeTable, Deserializer};

const DEFAULT_MEMORY: usize = 256 * MIB;
const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// A pipeline file that has been checked.
#[derive(Debug)]
pub struct Config {
    /// Where to answer health probes, if the file says.
    pub http: Option<SocketAddr>,
    /// What holds for the whole process.
    pub process: Process,
    pub(crate) pipelines: Vec<Pipeline>,
}

/// The settings of a whole process.
#[derive(Debug)]
pub struct Process {
    memory: usize,
    pub(crate) drain_timeout: Duration,
}

#[derive(Debug)]
pub(crate) struct Pipeline {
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
            prepare::tag_by_type(table.get_mut())?;
            Self::check(File::deserialize(Deserializer::from(table))?)
        };
        parse().map_err(|problem: Problem| problem.locate(text))
    }

    fn check(file: File) -> Result<Self, Problem> {
        let process = Process::check(&file)?;
        if file.pipelines.is_empty() {
            return Err(Problem::whole(
                "there is no pipeline; add a `[pipelines.NAME]` with a `source` and a `sink`",
            ));
        }
        let shared = Shared { kafka: file.kafka, registry: file.schema_registry };
        let pipelines =
            file.pipelines.into_iter().map(|(name, options)| Pipeline::check(&name, options, &shared));
        Ok(Self { http: file.http, process, pipelines: pipelines.collect::<Result<_, _>>()? })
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
        })
    }
}

impl Pipeline {
    fn check(
        name: &str,
        options: PipelineOptions<SourceOptions, SinkOptions>,
        shared: &Shared,
    ) -> Result<Self, Problem> {
        let (SourceOptions::Sqs(source), SinkOptions::Kafka(sink), pipeline) = options.split();
        let missing =
            || Problem::whole(format!("`queue` is missing from the source of pipeline `{name}`; add it"));
        let queue = source.queue.as_ref().ok_or_else(missing)?.0.clone();
        let shape = source.notification.as_deref().map(vendor_shape);
        let kafka = shared.target(&sink, pipeline.dead_letter.as_ref())?;
        let mut plan = Tables { source, sink, pipeline }.plan(name, Some(kafka))?;
        plan.s3.access_denied_after =
            plan.s3.access_denied_after.or(ReadOptions::default().access_denied_after);
        Ok(Self { queue, shape, plan })
    }
}

fn vendor_shape(options: &NotificationOptions) -> VendorShape {
    let [bucket, version, etag, size] = [&options.bucket, &options.version, &options.etag, &options.size]
        .map(|path| path.as_ref().map(|path| path.0.clone()));
    let (key, default_bucket) = (options.key.0.clone(), options.default_bucket.clone());
    VendorShape { key, bucket, default_bucket, version, etag, size, encoded: options.url_encoded }
}
