//! From the options of a `kinesis` source to its plan.

use std::time::Duration;

use sluicebox_formats::{Format, ReadSettings, Shaper};
use sluicebox_kafka::Start;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::error::Problem;
use super::kafka::Shared;
use super::options::{
    Compression, Delivery, KafkaSink, KinesisSource, ObjectSource, PipelineOptions, Reading, is_region,
};
use super::plan::{Plan, Tables};
use super::values::At;

const COMMIT_INTERVAL: Duration = Duration::from_secs(5);
const LEAST_COMMIT_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_NAME: usize = 128;

/// A pipeline or a job that reads a stream. Its plan has one route.
#[derive(Clone, Debug)]
pub(crate) struct StreamPlan {
    pub(crate) stream: String,
    pub(crate) region: Option<String>,
    /// Never a group.
    pub(crate) start: Start,
    pub(crate) commit_interval: Duration,
    /// Whether headers say where each record was.
    pub(crate) provenance: bool,
    pub(crate) plan: Plan,
}

/// What becomes of a stream's records.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Run,
    Copy,
    Print,
}

impl StreamPlan {
    /// What the entries about the whole stream are kept under. No shard has this id.
    pub(crate) const SUBJECT: &str = "shards";

    pub(super) fn check(
        name: &str,
        (source, mut sink, pipeline): (KinesisSource, KafkaSink, PipelineOptions<(), ()>),
        purpose: Purpose,
        shared: &Shared,
    ) -> Result<Self, Problem> {
        source.refuse_misfits()?;
        refuse_beside_stream(&sink, &pipeline, purpose)?;
        let target = || shared.target(&sink, pipeline.dead_letter.as_ref());
        let kafka = (purpose != Purpose::Print).then(target).transpose()?;
        let provenance = std::mem::take(&mut sink.provenance);
        let objects = ObjectSource {
            role: source.role.clone(),
            external_id: source.external_id.clone(),
            max_record_size: source.max_record_size.clone(),
            labelled: true,
            ..ObjectSource::default()
        };
        let tables = Tables { source: objects, sink, pipeline };
        let mut plan = tables.plan(name, kafka)?;
        plan.routes[0].read = source.settings()?;
        Shaper::for_consumed(plan.routes[0].shape.clone()).map_err(Problem::whole)?;
        if purpose == Purpose::Run {
            plan.fleet.insert(tables.ledger(name, shared)?).standing.push(Self::SUBJECT.into());
        }
        Ok(Self {
            stream: String::clone(&source.stream),
            region: source.region.as_deref().cloned(),
            start: source.start.as_ref().map_or(Ok(Start::Earliest), start)?,
            commit_interval: source.commit_interval.map_or(COMMIT_INTERVAL, |interval| interval.0),
            provenance,
            plan,
        })
    }
}

fn start(text: &At<String>) -> Result<Start, Problem> {
    let expected = "expected \"earliest\", \"latest\" or a time such as \"2027-01-02T14:00Z\"";
    text.parse().ok().filter(|it| !matches!(it, Start::Group(_))).ok_or_else(|| Problem::at(text, expected))
}

fn refuse_beside_stream(
    sink: &KafkaSink,
    pipeline: &PipelineOptions<(), ()>,
    purpose: Purpose,
) -> Result<(), Problem> {
    if let Some(redrive) = pipeline.dead_letter.as_ref().filter(|topic| topic.0 == "redrive") {
        return Err(Problem::at(redrive, "this needs a source of `type = \"sqs\"`"));
    }
    if let Some(buffer) = &sink.buffer {
        return Err(Problem::at(
            buffer,
            "`buffer` gathers the changes of an object; a stream's are sent as they come",
        ));
    }
    if let Some(encode) = sink.encode.as_ref().filter(|_| purpose == Purpose::Print) {
        return Err(Problem::at(encode, "records are encoded only on their way into Kafka"));
    }
    let once = pipeline.delivery.iter().filter(|delivery| ***delivery == Delivery::ExactlyOnce);
    match once.map(At::span).chain(pipeline.ledger.iter().map(At::span)).next() {
        Some(place) if purpose != Purpose::Run => {
            Err(Problem::in_span(place, "this job keeps no position in a stream; `sluicebox run` does"))
        }
        _ => Ok(()),
    }
}

impl KinesisSource {
    fn refuse_misfits(&self) -> Result<(), Problem> {
        if !cfg!(feature = "kinesis") {
            return Err(Problem::at(
                &self.stream,
                "this build reads no Kinesis stream; build it with the feature `kinesis`",
            ));
        }
        if !is_stream_name(&self.stream) {
            return Err(Problem::at(
                &self.stream,
                "expected a stream's name: up to 128 letters, digits, `.`, `_` and `-`",
            ));
        }
        if let Some(region) = self.region.as_ref().filter(|region| !is_region(region)) {
            return Err(Problem::at(region, "expected a region such as \"eu-west-1\""));
        }
        if let Some(short) = self.commit_interval.as_ref().filter(|it| it.0 < LEAST_COMMIT_INTERVAL) {
            return Err(Problem::at(short, "`commit_interval` must be at least \"1s\""));
        }
        let of_objects = [
            ("envelope", self.envelope.is_some()),
            ("partition_from", self.partition_from.is_some()),
            ("validate", self.validate.is_some()),
            ("max_bad_records", self.max_bad_records.is_some()),
        ];
        of_objects.into_iter().find(|(_, is_set)| *is_set).map_or(Ok(()), |(name, _)| {
            Err(Problem::at(
                &self.stream,
                format!("`{name}` is for objects; remove it from this stream's source"),
            ))
        })
    }

    /// Data passes as it is, unless an option says how to read it.
    fn settings(&self) -> Result<ReadSettings, Problem> {
        let reading = self.reading_over(&Reading::default());
        let mut settings = reading.settings()?;
        if !reading.names_a_format() {
            settings.format = Format::Bytes;
        }
        settings.decompress &=
            !matches!(settings.format, Format::Bytes) || self.compression == Some(Compression::Auto);
        Ok(settings)
    }
}

fn is_stream_name(name: &str) -> bool {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=LONGEST_NAME).contains(&name.len()) && name.bytes().all(is_legal)
}

/// Gives a topic to each Kafka sink that has none and is fed by a stream.
pub(super) fn name_topics(file: &mut DeTable<'_>) {
    let Some(DeValue::Table(pipelines)) = file.get_mut("pipelines").map(Spanned::get_mut) else { return };
    for (_, pipeline) in pipelines.iter_mut() {
        let DeValue::Table(pipeline) = pipeline.get_mut() else { continue };
        let text = |end: &str, key: &str| {
            let value = pipeline.get(end)?.get_ref().as_table()?.get(key)?;
            Some((value.span(), value.get_ref().as_str()?.to_owned()))
        };
        let is_of = |end: &str, kind: &str| text(end, "type").is_some_and(|(_, it)| it == kind);
        let Some((place, _)) =
            text("source", "type").filter(|_| is_of("source", "kinesis") && is_of("sink", "kafka"))
        else {
            continue;
        };
        // A name that is missing or wrong is the source's to report.
        let (place, stream) =
            text("source", "stream").filter(|it| is_stream_name(&it.1)).unwrap_or((place, String::new()));
        if let Some(DeValue::Table(sink)) = pipeline.get_mut("sink").map(Spanned::get_mut)
            && !sink.contains_key("topic")
        {
            let topic = DeValue::String(format!("source-kinesis_{stream}").into());
            sink.insert(Spanned::new(place.clone(), "topic".into()), Spanned::new(place, topic));
        }
    }
}
