//! A bounded job: its FROM and TO, and the options that go with them.

use std::path::PathBuf;

use serde::de::IgnoredAny;
use sluicebox_s3::{After, Prefix};

use super::error::Problem;
use super::kafka::Shared;
use super::options::{File, KafkaSink, KafkaSource, ObjectSource, PipelineOptions, S3Sink};
use super::plan::Tables;
use super::restore::OWN_NAMES;
use super::{ArchivePlan, Argument, ConfigError, ConsumePlan, Plan, Process, RestorePlan, flags};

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
    PrintTopics(Box<ConsumePlan>),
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
}

impl JobConfig {
    /// The job that copies the records at `from` to `to`. One is Kafka's URL, the other S3's or a path.
    pub fn copy(from: &str, to: &str, arguments: &[Argument]) -> Result<Self, ConfigError> {
        match (kafka("FROM", from, "source.topics")?, kafka("TO", &with_topic(to), "sink.topic")?) {
            (None, Some(to)) => Self::objects("cp", from, &[&to, arguments].concat()),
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
                    Ok(Task::PrintTopics(shared.consume("cat", &source, &pipeline)?.into()))
                },
            ),
        };
        Ok(Self { envelope, ..job? })
    }

    fn objects(name: &'static str, from: &str, arguments: &[Argument]) -> Result<Self, ConfigError> {
        Self::read(
            name,
            arguments,
            ["sqs", "kafka"],
            |source: ObjectSource, sink: KafkaSink, pipeline, shared| {
                let (from, into_kafka) = (Objects::parse(from)?, name == "cp");
                let of_queues = source
                    .queue
                    .iter()
                    .map(|it| it.span())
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
                if tables.fleet(name, shared)?.is_some() {
                    return Err(Problem::whole("`cp` delivers into Kafka at least once"));
                }
                if plan.s3.after != After::Keep && !(into_kafka && matches!(from, Objects::S3(_))) {
                    return Err(Problem::whole(
                        "`after` removes only objects in S3 that were copied into Kafka",
                    ));
                }
                plan.s3.listed = true;
                shared.copy_or_restore(from, plan, &tables)
            },
        )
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
            Ok(Self { process, name, task: task(source, sink, pipeline, &shared)?, envelope: false })
        })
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
                "FROM must be `s3://bucket/prefix`, `kafka://host:port/topic`, a file, a folder, or `-` for standard input",
            )),
            _ => Ok(Self::Local(from.into())),
        }
    }
}
