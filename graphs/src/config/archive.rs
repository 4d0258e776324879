//! From a pipeline's options to the plan for consuming topics and writing files.

use std::sync::Arc;
use std::time::Duration;

use sluicebox_aws::Access;
use sluicebox_formats::{ChangeRows, Decode, Field, Output, OutputSettings, ShapeOptions, Shaper};
use sluicebox_kafka::{Cluster, Start, Topics};
use sluicebox_record::MIB;
use sluicebox_s3::Location;
use sluicebox_schema_registry::RegistryOptions;

use super::error::Problem;
use super::kafka::Shared;
use super::options::files::TakeOverOptions;
use super::options::{DecodeName, Delivery, Encryption, FileFormat, KafkaSource, PipelineOptions, S3Sink};
use super::scratch::Scratch;
use super::security::{MskAccess, access_options};
use super::values::{At, Place};

const DEFAULT_SIZE: usize = 128 * MIB;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(15 * 60);

/// Which records are consumed, and what is done to them.
#[derive(Clone, Debug)]
pub(crate) struct ConsumePlan {
    pub(crate) name: String,
    pub(crate) cluster: Cluster,
    pub(crate) msk: Option<MskAccess>,
    pub(crate) topics: Topics,
    pub(crate) group: String,
    pub(crate) start: Start,
    pub(crate) decode: Decode,
    pub(crate) decode_key: Decode,
    /// Whether the output holds any bytes, so that a value which `auto` cannot decode need not be refused.
    pub(crate) keeps_misfits: bool,
    pub(crate) registry: Option<RegistryOptions>,
    pub(crate) shaper: Option<Shaper>,
    /// The disk for the rows, if the topics are read as a changelog.
    pub(crate) changelog: Option<Scratch>,
}

impl ConsumePlan {
    /// What the values hold once they are decoded.
    pub(crate) fn decoded(&self) -> Decode {
        if self.changelog.is_some() { Decode::Json } else { self.decode }
    }
}

/// Which files those records become, and where.
#[derive(Clone, Debug)]
pub(crate) struct ArchivePlan {
    pub(crate) consume: ConsumePlan,
    pub(crate) place: Place,
    pub(crate) output: Output,
    pub(crate) envelope: bool,
    pub(crate) take_over: Option<TakeOver>,
    pub(crate) exactly_once: bool,
    pub(crate) flush_size: usize,
    pub(crate) flush_interval: Duration,
    pub(crate) flush_count: Option<u64>,
    pub(crate) access: Option<Arc<Access>>,
    pub(crate) encryption: Option<Encryption>,
    pub(crate) kms_key: Option<String>,
    pub(crate) storage_class: Option<String>,
    /// The folder, and how much of it the process may fill.
    pub(crate) scratch: Scratch,
}

/// Whoever has stored the topics until now.
#[derive(Clone, Debug)]
pub(crate) struct TakeOver {
    pub(crate) group: String,
    /// The bucket of a Lenses connector's index, and its folder there.
    pub(crate) index: Option<(Location, String)>,
    pub(crate) trust_time_zone: bool,
}

impl Shared {
    pub(super) fn consume(
        &self,
        name: &str,
        source: &KafkaSource,
        pipeline: &PipelineOptions<(), ()>,
    ) -> Result<ConsumePlan, Problem> {
        let (topics, place) = match (&source.topics, &source.topic_pattern) {
            (Some(names), None) if !names.0.is_empty() => {
                (Topics::Named(names.0.iter().map(|name| name.0.clone()).collect()), names.span())
            }
            (None, Some(pattern)) => (Topics::Matching(String::clone(pattern)), pattern.span()),
            (Some(_), Some(pattern)) => {
                return Err(Problem::at(pattern, "set `topics` or `topic_pattern`, not both"));
            }
            _ => {
                return Err(Problem::whole(format!(
                    "the source of pipeline `{name}` needs `topics` or `topic_pattern`"
                )));
            }
        };
        if let Some(dead_letter) = &pipeline.dead_letter {
            return Err(Problem::at(
                dead_letter,
                "dead letters from Kafka are files beside the data; remove `dead_letter`",
            ));
        }
        let decodings = [&source.decode, &source.decode_key].into_iter().flatten();
        let mut by_schema =
            decodings.filter(|name| matches!(***name, DecodeName::Avro | DecodeName::Protobuf));
        let wanted =
            by_schema.next().map(At::span).or(self.registry.as_ref().map(|registry| registry.url.span()));
        let (cluster, msk) = self.cluster(&source.connection(), place)?;
        let is_changelog = source.changelog.as_deref() == Some(&true);
        let shape = ShapeOptions {
            condition: pipeline.condition.as_ref().map(|it| it.0.clone()),
            select: selected(pipeline, is_changelog)?,
            drop: pipeline.drop.as_ref().map(|it| it.values()).unwrap_or_default(),
            ..ShapeOptions::default()
        };
        Ok(ConsumePlan {
            name: name.to_owned(),
            cluster,
            msk,
            topics,
            group: source.group.clone().unwrap_or_else(|| format!("sluicebox-{name}")),
            start: source.start.as_ref().map(|start| start.0.clone()).unwrap_or_default(),
            decode: decode(&source.decode),
            decode_key: decode(&source.decode_key),
            keeps_misfits: false,
            registry: wanted.map(|place| self.registry(place)).transpose()?,
            shaper: Shaper::for_consumed(shape).map_err(Problem::whole)?,
            changelog: is_changelog.then(|| self.scratch.clone()),
        })
    }

    pub(super) fn archive(
        &self,
        mut consume: ConsumePlan,
        sink: &S3Sink,
        pipeline: &PipelineOptions<(), ()>,
    ) -> Result<ArchivePlan, Problem> {
        let of_s3 = [
            sink.role.as_ref().map(At::span),
            sink.encryption.as_ref().map(At::span),
            sink.aws.as_ref().map(At::span),
            sink.requester_pays.as_ref().map(At::span),
            sink.bucket_owner.as_ref().map(At::span),
        ];
        let mut of_s3 =
            of_s3.into_iter().flatten().chain(sink.kms_key.iter().chain(&sink.storage_class).map(At::span));
        if let (Place::Folder(_), Some(place)) = (&sink.url.0, of_s3.next()) {
            return Err(Problem::in_span(place, "this option is for S3, and the files go to a local folder"));
        }
        let encryption =
            sink.encryption.as_deref().copied().or(sink.kms_key.as_ref().map(|_| Encryption::Kms));
        if let (Some(Encryption::Aes256), Some(key)) = (encryption, &sink.kms_key) {
            return Err(Problem::at(key, "`kms_key` needs `encryption = \"kms\"`"));
        }
        if let Some(interval) = sink.flush.interval.as_ref().filter(|interval| interval.0.is_zero()) {
            return Err(Problem::at(interval, "expected a duration above zero"));
        }
        if consume.changelog.is_some() {
            refuse_for_changelog(sink)?;
        }
        let settings = OutputSettings {
            decode: consume.decoded(),
            decode_key: consume.decode_key,
            select: selected(pipeline, consume.changelog.is_some())?,
            drop: pipeline.drop.as_ref().map(|it| it.values()).unwrap_or_default(),
            ..sink.output()?
        };
        consume.keeps_misfits = sink.envelope && consume.changelog.is_none();
        consume.shaper = consume.shaper.map(Shaper::without_projecting);
        let wrong = |error| Problem::whole(format!("the sink of pipeline `{}`: {error}", consume.name));
        Ok(ArchivePlan {
            place: sink.url.0.clone(),
            output: Output::new(settings).map_err(wrong)?,
            envelope: sink.envelope,
            take_over: sink.take_over.as_ref().map(|it| take_over(it, &consume.group)).transpose()?,
            exactly_once: pipeline.delivery.as_deref() != Some(&Delivery::AtLeastOnce),
            flush_size: sink.flush.size.as_ref().map_or(DEFAULT_SIZE, |size| size.0),
            flush_interval: sink.flush.interval.as_ref().map_or(DEFAULT_INTERVAL, |interval| interval.0),
            flush_count: sink.flush.count.map(u64::from),
            access: access_options!(sink, sink.role.as_deref()).with(sink.aws.as_deref())?,
            encryption,
            kms_key: sink.kms_key.as_deref().cloned(),
            storage_class: sink.storage_class.as_deref().map(|class| class.to_uppercase().replace('-', "_")),
            scratch: self.scratch.clone(),
            consume,
        })
    }
}

/// The rows of a changelog mean nothing without their operation.
fn selected(pipeline: &PipelineOptions<(), ()>, is_changelog: bool) -> Result<Vec<Field>, Problem> {
    let mut fields = pipeline.select.as_ref().map(|it| it.values()).unwrap_or_default();
    if is_changelog && !fields.is_empty() {
        fields.insert(0, format!("value.{}", ChangeRows::OPERATION).parse().map_err(Problem::whole)?);
    }
    Ok(fields)
}

fn refuse_for_changelog(sink: &S3Sink) -> Result<(), Problem> {
    if let Some(take_over) = &sink.take_over {
        return Err(Problem::at(
            &take_over.group,
            "a changelog continues no connector's files; set `start` instead",
        ));
    }
    match sink.format.as_ref().filter(|format| matches!(***format, FileFormat::Bytes)) {
        Some(format) => {
            Err(Problem::at(format, "an update is two records, and these files hold one; use `json`"))
        }
        None => Ok(()),
    }
}

fn take_over(
    TakeOverOptions { group, index, trust_time_zone }: &TakeOverOptions,
    own_group: &str,
) -> Result<TakeOver, Problem> {
    if group.is_empty() || **group == own_group {
        return Err(Problem::at(
            group,
            "expected the name of a consumer group other than this pipeline's own",
        ));
    }
    let locate = |url: &At<String>| {
        let parts =
            url.strip_prefix("s3://").and_then(|rest| rest.split_once('/')).filter(|it| !it.1.is_empty());
        let index =
            parts.and_then(|(bucket, folder)| Some((format!("s3://{bucket}").parse().ok()?, folder.into())));
        index.ok_or_else(|| Problem::at(url, "expected a location such as \"s3://bucket/.indexes/NAME\""))
    };
    Ok(TakeOver {
        group: String::clone(group),
        index: index.as_ref().map(locate).transpose()?,
        trust_time_zone: *trust_time_zone,
    })
}

fn decode(name: &Option<At<DecodeName>>) -> Decode {
    match name.as_deref() {
        None | Some(DecodeName::Auto) => Decode::Auto,
        Some(DecodeName::Bytes) => Decode::Bytes,
        Some(DecodeName::String) => Decode::String,
        Some(DecodeName::Json) => Decode::Json,
        Some(DecodeName::ConnectJson) => Decode::ConnectJson,
        Some(DecodeName::Avro) => Decode::Avro,
        Some(DecodeName::Protobuf) => Decode::Protobuf,
    }
}
