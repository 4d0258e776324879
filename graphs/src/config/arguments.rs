//! A bounded job's arguments. They are written out as a pipeline file, and read as one is.

use std::path::PathBuf;

use serde::Deserialize;
use sluicebox_s3::{After, Prefix};
use toml::Value;
use toml::de::{DeTable, Deserializer};

use super::error::Problem;
use super::kafka::Shared;
use super::options::{File, KafkaSink, ObjectSource};
use super::plan::Tables;
use super::{ConfigError, Kind, OptionInfo, Plan, Process, catalogue};

/// One option of a bounded job.
#[derive(Clone, Debug)]
pub struct Argument {
    /// What to call it in an error, such as `--format`.
    pub label: String,
    /// Its name, such as `source.format`, `where` or `kafka.properties.linger.ms`.
    pub name: String,
    /// Its value, as typed. A list's items are separated by commas, or come in several arguments.
    pub value: String,
}

/// Where a bounded job finds its objects.
#[derive(Clone, Debug)]
pub(crate) enum Objects {
    S3(Prefix),
    Local(PathBuf),
}

/// A bounded job that has been checked.
#[derive(Debug)]
pub struct JobConfig {
    /// What holds for the whole process.
    pub process: Process,
    pub(crate) from: Objects,
    pub(crate) plan: Plan,
    /// Whether printed records show their key, headers and position.
    pub(crate) envelope: bool,
}

impl JobConfig {
    /// The job that copies the records at `from` to `to`. Each is a URL or a path.
    pub fn copy(from: &str, to: &str, arguments: &[Argument]) -> Result<Self, ConfigError> {
        let wrong = || {
            Problem::whole("TO must be `kafka://host:port/topic`; to print records, use `sluicebox cat`")
                .locate("")
        };
        let (brokers, topic) =
            to.strip_prefix("kafka://").and_then(|rest| rest.split_once('/')).ok_or_else(wrong)?;
        Self::read(from, &[("kafka.brokers", brokers), ("sink.topic", topic)], arguments, true)
    }

    /// The job that prints the records at `from`.
    pub fn print(from: &str, envelope: bool, arguments: &[Argument]) -> Result<Self, ConfigError> {
        Ok(Self { envelope, ..Self::read(from, &[("sink.topic", "printed")], arguments, false)? })
    }

    fn read(
        from: &str,
        to: &[(&str, &str)],
        arguments: &[Argument],
        into_kafka: bool,
    ) -> Result<Self, ConfigError> {
        let to = to.iter().map(|&(name, value)| Argument {
            label: "TO".into(),
            name: name.into(),
            value: value.into(),
        });
        let lines = lines(&Vec::from_iter(to.chain(arguments.iter().cloned())), ["sqs", "kafka"]);
        let mut text =
            String::from_iter(lines.iter().map(|line| format!("{} = {}\n", line.key, one_line(&line.value))));
        if !lines.iter().any(|line| line.key.starts_with("pipelines.job.\"source\"")) {
            text += "pipelines.job.source = {}\n";
        }
        let parse =
            || Self::check(from, File::deserialize(Deserializer::from(DeTable::parse(&text)?))?, into_kafka);
        parse().map_err(|problem: Problem| problem.blame(&text, |line| Some(&lines.get(line)?.label)))
    }

    fn check(from: &str, mut file: File<ObjectSource, KafkaSink>, into_kafka: bool) -> Result<Self, Problem> {
        let (process, from) = (Process::check(&file)?, Objects::parse(from)?);
        let options = file.pipelines.remove("job").ok_or_else(|| Problem::whole("the job has no options"))?;
        let (source, sink, pipeline) = options.split();
        let of_queues =
            source.queue.iter().map(|it| it.span()).chain(source.notification.iter().map(|it| it.span()));
        let redrive = pipeline.dead_letter.iter().filter(|topic| topic.0 == "redrive").map(|it| it.span());
        if let Some(place) = of_queues.chain(redrive).next() {
            return Err(Problem::in_span(place, "this job reads no queue; `sluicebox run` does"));
        }
        if let Some(encode) = sink.encode.as_ref().filter(|_| !into_kafka) {
            return Err(Problem::at(encode, "records are encoded only on their way into Kafka"));
        }
        let shared = Shared { kafka: file.kafka, registry: file.schema_registry };
        let kafka = into_kafka.then(|| shared.target(&sink, pipeline.dead_letter.as_ref())).transpose()?;
        let plan = Tables { source, sink, pipeline }.plan(if into_kafka { "cp" } else { "cat" }, kafka)?;
        if plan.s3.after != After::Keep && !(into_kafka && matches!(from, Objects::S3(_))) {
            return Err(Problem::whole("`after` removes only objects in S3 that were copied into Kafka"));
        }
        Ok(Self { process, from, plan, envelope: false })
    }
}

impl Objects {
    fn parse(from: &str) -> Result<Self, Problem> {
        match from.split_once("://") {
            Some(("s3", _)) => {
                from.parse().map(Self::S3).map_err(|error| Problem::whole(format!("FROM: {error}")))
            }
            Some(("file", path)) => Ok(Self::Local(path.into())),
            Some((scheme, _)) if !scheme.contains('/') => Err(Problem::whole(
                "FROM must be `s3://bucket/prefix`, a file, a folder, or `-` for standard input",
            )),
            _ => Ok(Self::Local(from.into())),
        }
    }
}

/// One line of the file.
struct Line {
    label: String,
    key: String,
    value: Value,
}

/// `types` are those of the source and the sink. A later argument replaces an earlier one, or adds to its list.
fn lines(arguments: &[Argument], types: [&str; 2]) -> Vec<Line> {
    let (catalogue, mut lines) = (catalogue(), Vec::<Line>::new());
    for Argument { label, name, value } in arguments {
        let (path, kind) = resolve(name, &catalogue, types);
        let quoted = Vec::from_iter(path.iter().map(|name| one_line(&name.as_str().into())));
        let at_top = catalogue.iter().any(|option| option.table.is_empty() && option.name == path[0]);
        let key = format!("{}{}", if at_top { "" } else { "pipelines.job." }, quoted.join("."));
        match (lines.iter_mut().find(|line| line.key == key), typed(value, kind)) {
            (Some(Line { value: Value::Array(items), .. }), Value::Array(more)) => items.extend(more),
            (Some(line), value) => line.value = value,
            (None, value) => lines.push(Line { label: label.clone(), key, value }),
        }
    }
    lines
}

/// The tables on the way to an option, then its key; and its kind, if it is known.
fn resolve<'a>(
    name: &str,
    catalogue: &'a [OptionInfo],
    [source, sink]: [&str; 2],
) -> (Vec<String>, Option<&'a Kind>) {
    let mut path =
        Vec::from_iter(name.strip_prefix("pipeline.").unwrap_or(name).split('.').map(str::to_owned));
    let find = |path: &[String]| {
        let (name, tables) = path.split_last()?;
        let tables = match tables {
            [] => vec![String::new(), "pipelines".into()],
            [end, inner @ ..] if end == "source" || end == "sink" => {
                let kind = if end == "source" { source } else { sink };
                vec![[&[format!("pipelines.{end}.{kind}")], inner].concat().join(".")]
            }
            _ => vec![tables.join(".")],
        };
        catalogue
            .iter()
            .find(|option| option.name == *name && tables.contains(&option.table))
            .map(|option| &option.kind)
    };
    // A property's or a header's name may hold dots.
    if let Some(map) = (1..path.len()).find(|&length| find(&path[..length]) == Some(&Kind::Map)) {
        let entry = path.split_off(map).join(".");
        path.push(entry.trim_matches('"').to_owned());
        return (path, Some(&Kind::Text));
    }
    let kind = find(&path);
    (path, kind)
}

fn typed(text: &str, kind: Option<&Kind>) -> Value {
    match (kind, text.parse::<Value>()) {
        (Some(Kind::List), Ok(list @ Value::Array(_))) => list,
        (Some(Kind::List), _) => split_list(text).into(),
        (Some(Kind::Number | Kind::Switch | Kind::Map | Kind::Table), Ok(value)) => value,
        _ => text.into(),
    }
}

/// Splits at the commas that are outside a pattern's braces and a name's quotes.
fn split_list(text: &str) -> Vec<&str> {
    let (mut depth, mut quoted) = (0u32, false);
    let items = text.split(|character| {
        match character {
            '"' | '`' => quoted = !quoted,
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0 && !quoted
    });
    items.map(str::trim).collect()
}

/// TOML with no line break, so that an error's line tells its argument.
fn one_line(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        // JSON's escapes are TOML's too, but for one character.
        Value::String(text) => serde_json::Value::from(text.as_str()).to_string().replace('\x7f', "\\u007f"),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(one_line).collect())),
        Value::Table(table) => {
            let entry = |(key, value): (&String, _)| {
                format!("{} = {}", one_line(&key.as_str().into()), one_line(value))
            };
            format!("{{{}}}", joined(table.iter().map(entry).collect()))
        }
        other => other.to_string(),
    }
}
