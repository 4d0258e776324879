//! A bounded job: its FROM and TO, and the options that go with them.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::IgnoredAny;
use sluicebox_kafka::FleetOptions;
use sluicebox_s3::{After, Prefix};

use super::error::Problem;
use super::kafka::Shared;
use super::kinesis::{Purpose, StreamPlan};
use super::options::{File, KafkaSink, KafkaSource, ObjectSource, PipelineOptions, S3Sink};
use super::plan::Tables;
use super::restore::OWN_NAMES;
use super::{ArchivePlan, Argument, ConfigError, ConsumePlan, Plan, Process, RestorePlan, flags};

/// The options that choose which records a copy is of. With another value, it has another ledger.
const CHOICES: &[&str] = &["include", "exclude", "routes", "where"];

/// Where a bounded job finds its objects.
#[derive(Clone, Debug)]
pub(crate) enum Objects {
    S3(Prefix),
    Local(PathBuf),
}

#[derive(Debug)]
pub(crate) enum Task {
    Objects(Objects, Box<Plan>),
    Restore(Box<RestorePlan>),
    Archive(Box<ArchivePlan>),
    #[cfg(feature = "postgres")]
    Postgres(Box<super::PostgresPlan>),
    PrintTopics(Box<ConsumePlan>),
    Stream(Box<StreamPlan>),
}

/// A bounded job that has been checked.
#[derive(Debug)]
pub struct JobConfig {
    /// What holds for the whole process.
    pub process: Process,
    pub(crate) name: &'static str,
    pub(crate) task: Task,
    /// Whether printed records show their key, headers and position.
    pub(crate) envelope: bool,
    /// What a copy's ledger's name starts with whatever its `CHOICES` are, unless the user has named it.
    pub(crate) kin: Option<String>,
}

impl JobConfig {
    /// The job that copies the records at `from` to `to`. One is Kafka's URL, the other S3's or a path.
    pub fn copy(from: &str, to: &str, arguments: &[Argument]) -> Result<Self, ConfigError> {
        match (kafka("FROM", from, "source.topics")?, kafka("TO", &with_topic(to), "sink.topic")?) {
            (None, Some(to)) => Self::objects("cp", from, &[&to, arguments].concat()),
            (Some(from), None) if to.starts_with("postgres://") || to.starts_with("postgresql://") => {
                Self::load(&[&from[..], &[argument("TO", "sink.url", to)], arguments].concat())
            }
            (Some(from), None) => {
                let arguments = [&from[..], &[argument("TO", "sink.url", to)], arguments].concat();
                Self::read(
                    "cp",
                    &arguments,
                    ["kafka", "s3"],
                    |source: KafkaSource, sink: S3Sink, pipeline, shared| {
                        let consume = shared.consume("cp", &source, &pipeline)?;
                        Ok(Task::Archive(shared.archive(consume, &sink, &pipeline)?.into()))
                    },
                )
            }
            _ => {
                let problem = "one of FROM and TO must be `kafka://host:port/topic`; to print records, use `sluicebox cat`";
                Err(Problem::whole(problem).locate(""))
            }
        }
    }

    /// The job that prints the records at `from`.
    pub fn print(from: &str, envelope: bool, arguments: &[Argument]) -> Result<Self, ConfigError> {
        let job = match kafka("FROM", from, "source.topics")? {
            None => {
                Self::objects("cat", from, &[&[argument("TO", "sink.topic", "printed")], arguments].concat())
            }
            Some(from) => Self::read(
                "cat",
                &[&from, arguments].concat(),
                ["kafka", ""],
                |source, _: IgnoredAny, pipeline, shared| {
                    let mut plan = shared.consume("cat", &source, &pipeline)?;
                    plan.keeps_misfits = envelope && plan.changelog.is_none();
                    Ok(Task::PrintTopics(plan.into()))
                },
            ),
        };
        Ok(Self { envelope, ..job? })
    }

    /// The topics in which a copy that delivers exactly once keeps its progress.
    pub fn ledger(&self) -> Option<[String; 2]> {
        let Task::Objects(_, plan) = &self.task else { return None };
        plan.fleet.as_ref().map(|fleet| [fleet.ledger_topic(), fleet.work_topic()])
    }

    #[cfg(feature = "postgres")]
    fn load(arguments: &[Argument]) -> Result<Self, ConfigError> {
        Self::read("cp", arguments, ["kafka", "postgres"], |source, sink, pipeline, shared| {
            Ok(Task::Postgres(shared.postgres("cp", &source, &sink, &pipeline)?.into()))
        })
    }

    #[cfg(not(feature = "postgres"))]
    fn load(_: &[Argument]) -> Result<Self, ConfigError> {
        Err(Problem::whole(super::NO_POSTGRES).locate(""))
    }

    fn objects(name: &'static str, from: &str, arguments: &[Argument]) -> Result<Self, ConfigError> {
        if let Some(stream) = from.strip_prefix("kinesis://") {
            return Self::stream(name, stream.trim_end_matches('/'), arguments);
        }
        let mut kin = None;
        let job = Self::read(
            name,
            arguments,
            ["sqs", "kafka"],
            |source: ObjectSource, sink: KafkaSink, pipeline, shared| {
                let (mut from, into_kafka) = (Objects::parse(from)?, name == "cp");
                let of_queues = source
                    .queue
                    .iter()
                    .map(|it| it.span())
                    .chain(source.buckets.iter().map(|it| it.span()))
                    .chain(source.notification.iter().map(|it| it.span()));
                let redrive =
                    pipeline.dead_letter.iter().filter(|topic| topic.0 == "redrive").map(|it| it.span());
                if let Some(place) = of_queues.chain(redrive).next() {
                    return Err(Problem::in_span(place, "this job reads no queue; `sluicebox run` does"));
                }
                if let Some(encode) = sink.encode.as_ref().filter(|_| !into_kafka) {
                    return Err(Problem::at(encode, "records are encoded only on their way into Kafka"));
                }
                let kafka =
                    into_kafka.then(|| shared.target(&sink, pipeline.dead_letter.as_ref())).transpose()?;
                let tables = Tables { source, sink, pipeline };
                let mut plan = tables.plan(name, kafka)?;
                plan.fleet = tables.fleet_of_one(&mut from, &plan, arguments, shared)?;
                let is_named = tables.pipeline.ledger.as_ref().is_some_and(|ledger| ledger.name.is_some());
                let parts = plan.fleet.as_ref().filter(|_| !is_named).and_then(|it| it.name.rsplit_once('-'));
                kin = parts.map(|(start, _)| format!("{start}-"));
                if plan.s3.after != After::Keep && !(into_kafka && matches!(from, Objects::S3(_))) {
                    return Err(Problem::whole(
                        "`after` removes only objects in S3 that were copied into Kafka",
                    ));
                }
                plan.s3.listed = true;
                shared.copy_or_restore(from, plan, &tables)
            },
        );
        Ok(Self { kin, ..job? })
    }

    fn stream(name: &'static str, stream: &str, arguments: &[Argument]) -> Result<Self, ConfigError> {
        let arguments = [&[argument("FROM", "source.stream", stream)], arguments].concat();
        let purpose = if name == "cp" { Purpose::Copy } else { Purpose::Print };
        Self::read(name, &arguments, ["kinesis", "kafka"], |source, sink: KafkaSink, pipeline, shared| {
            if sink.topic.0 == OWN_NAMES {
                return Err(Problem::whole("TO must be `kafka://host:port/topic`"));
            }
            Ok(Task::Stream(StreamPlan::check(name, (source, sink, pipeline), purpose, shared)?.into()))
        })
    }

    fn read<Source: serde::de::DeserializeOwned, Sink: serde::de::DeserializeOwned>(
        name: &'static str,
        arguments: &[Argument],
        types: [&str; 2],
        task: impl FnOnce(Source, Sink, PipelineOptions<(), ()>, &Shared) -> Result<Task, Problem>,
    ) -> Result<Self, ConfigError> {
        flags::read(arguments, types, |mut file: File<Source, Sink>| {
            let (process, shared) = (Process::check(&file)?, Shared::of(&mut file));
            let options =
                file.pipelines.remove("job").ok_or_else(|| Problem::whole("the job has no options"))?;
            let (source, sink, pipeline) = options.split();
            Ok(Self {
                process,
                name,
                task: task(source, sink, pipeline, &shared)?,
                envelope: false,
                kin: None,
            })
        })
    }
}

impl Tables {
    /// The fleet of a copy that is to deliver exactly once. It makes a local `from` absolute.
    fn fleet_of_one(
        &self,
        from: &mut Objects,
        plan: &Plan,
        arguments: &[Argument],
        shared: &Shared,
    ) -> Result<Option<FleetOptions>, Problem> {
        if self.fleet("cp", shared)?.is_none() {
            return Ok(None);
        }
        let refuse = |why| Err(Problem::whole(format!("{why}, so it cannot be delivered exactly once")));
        let is_stream = from.is_stream();
        let place = match from {
            _ if plan.kafka.is_none() => return refuse("what is printed has no ledger"),
            _ if plan.routes.iter().any(|route| route.envelope.is_some()) => {
                return refuse("a backup is restored without a ledger");
            }
            _ if is_stream => return refuse("a pipe cannot be read again"),
            Objects::S3(prefix) => prefix.to_string(),
            Objects::Local(path) => {
                *path = path
                    .canonicalize()
                    .map_err(|error| Problem::whole(format!("{}: {error}", path.display())))?;
                path.to_string_lossy().into_owned()
            }
        };
        let mut choices = Vec::from_iter(arguments.iter().filter_map(|Argument { name, value, .. }| {
            let name = name.trim_start_matches("pipeline.").trim_start_matches("source.");
            CHOICES.contains(&name.split('.').next()?).then(|| format!("{name}={value}"))
        }));
        choices.sort();
        // A folder is the same with or without its slash.
        let [place, choices] =
            [place.trim_end_matches('/'), &choices.join("\0")].map(|text| crc32fast::hash(text.as_bytes()));
        let mut fleet = self.ledger(&format!("cp-{place:08x}-{choices:08x}"), shared)?;
        let chosen = self.pipeline.ledger.as_deref();
        fleet.create_with = chosen.and_then(|it| it.partitions).or(Some(NonZeroU16::MIN));
        // It may be run again at any time.
        fleet.retention = chosen.and_then(|it| it.retention.as_ref()).map_or(Duration::MAX, |it| it.0);
        Ok(Some(fleet))
    }
}

fn argument(label: &str, name: &str, value: &str) -> Argument {
    Argument { label: label.into(), name: name.into(), value: value.into() }
}

/// A restore needs no topic in TO, but a sink's options do.
fn with_topic(to: &str) -> String {
    match to.strip_prefix("kafka://").map(|rest| rest.trim_end_matches('/')) {
        Some(brokers) if !brokers.contains('/') => format!("kafka://{brokers}/{OWN_NAMES}"),
        _ => to.to_owned(),
    }
}

/// The arguments that `url` stands for, if it is Kafka's. Its path is the option `topic`.
fn kafka(label: &str, url: &str, topic: &str) -> Result<Option<Vec<Argument>>, ConfigError> {
    let Some(rest) = url.strip_prefix("kafka://") else { return Ok(None) };
    let wrong = || Problem::whole(format!("{label} must be `kafka://host:port/topic`")).locate("");
    let (brokers, name) = rest.split_once('/').filter(|_| !rest.contains('@')).ok_or_else(wrong)?;
    // A source may have a `topic_pattern` instead.
    let topic = (!name.is_empty() || topic != "source.topics").then(|| argument(label, topic, name));
    Ok(Some([argument(label, "kafka.brokers", brokers)].into_iter().chain(topic).collect()))
}

impl Objects {
    /// Whether it can be read only once.
    pub(crate) fn is_stream(&self) -> bool {
        let Self::Local(path) = self else { return false };
        path == "-" || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
    }

    fn parse(from: &str) -> Result<Self, Problem> {
        match from.split_once("://") {
            Some(("s3", _)) => {
                from.parse().map(Self::S3).map_err(|error| Problem::whole(format!("FROM: {error}")))
            }
            Some(("file", path)) => Ok(Self::Local(path.into())),
            Some((scheme, _)) if !scheme.contains('/') => Err(Problem::whole(
                "FROM must be `s3://bucket/prefix`, `kafka://host:port/topic`, `kinesis://stream`, a file, a folder, or `-` for standard input",
            )),
            _ => Ok(Self::Local(from.into())),
        }
    }
}
