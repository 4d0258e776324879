//! From a pipeline's options to the plan for each object.

use std::sync::Arc;

use globset::{Glob, GlobMatcher, GlobSet};
use sluicebox_aws::Access;
use sluicebox_formats::{Field, ReadSettings, ShapeOptions, Shaper, Wanted};
use sluicebox_kafka::FleetOptions;
use sluicebox_record::{ObjectId, parse_time};
use sluicebox_s3::{After, MoveTarget, ReadOptions};

use super::error::Problem;
use super::kafka::KafkaTarget;
use super::options::{
    AfterKind, KafkaSink, ObjectOrder, ObjectSource, PipelineOptions, Reading, RouteOptions, Validate,
};
use super::security::access_options;
use super::values::{At, List, Parsed};
use crate::copy::Buffer;

/// Which objects are read, how, and into what.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub(crate) name: String,
    pub(crate) access: Option<Arc<Access>>,
    pub(crate) s3: ReadOptions,
    pub(crate) selection: Selection,
    /// Which objects wait for each other, unless a queue names them.
    pub(crate) order: ObjectOrder,
    /// Never empty.
    pub(crate) routes: Vec<RoutePlan>,
    /// Absent if records are printed.
    pub(crate) kafka: Option<KafkaTarget>,
    /// Present if records are delivered exactly once.
    pub(crate) fleet: Option<FleetOptions>,
}

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    include: Option<GlobSet>,
    exclude: Option<GlobSet>,
    /// Empty if any is allowed.
    pub(crate) buckets: Vec<GlobMatcher>,
}

impl Selection {
    pub(crate) fn allows(&self, bucket: &str) -> bool {
        self.buckets.is_empty() || self.buckets.iter().any(|pattern| pattern.is_match(bucket))
    }

    pub(crate) fn takes(&self, key: &str) -> bool {
        self.include.as_ref().is_none_or(|patterns| patterns.is_match(key))
            && self.exclude.as_ref().is_none_or(|patterns| !patterns.is_match(key))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RoutePlan {
    pub(crate) bucket: Option<GlobMatcher>,
    pub(crate) key: Option<GlobMatcher>,
    pub(crate) prefix: String,
    pub(crate) access: Option<Arc<Access>>,
    pub(crate) topic: String,
    pub(crate) read: ReadSettings,
    /// Present if the rows are envelopes.
    pub(crate) envelope: Option<Arc<Wanted>>,
    /// Whether records come with keys and timestamps of their own.
    labelled: bool,
    pub(crate) max_record_size: Option<usize>,
    pub(crate) validate: bool,
    pub(crate) max_bad_records: Option<u64>,
    pub(crate) shape: ShapeOptions,
    pub(crate) shaper: Option<Shaper>,
    pub(crate) buffer: Option<Buffer>,
}

impl RoutePlan {
    pub(crate) fn is_keyed(&self) -> bool {
        self.shape.key.is_some() || self.shape.upsert.is_some() || self.labelled
    }

    /// Whether a record that is too large as it is read might fit in the end, or be left out.
    pub(crate) fn may_shrink(&self) -> bool {
        !(self.shape.select.is_empty() && self.shape.drop.is_empty() && self.shape.condition.is_none())
    }

    /// `key` is what patterns see: a local file's path below its folder.
    pub(crate) fn takes(&self, object: &ObjectId, key: &str) -> bool {
        let fits = |pattern: &Option<GlobMatcher>, text| pattern.as_ref().is_none_or(|it| it.is_match(text));
        key.starts_with(&self.prefix) && fits(&self.bucket, object.bucket.as_str()) && fits(&self.key, key)
    }
}

/// The three tables of a pipeline from objects to Kafka.
pub(super) struct Tables {
    pub(super) source: ObjectSource,
    pub(super) sink: KafkaSink,
    pub(super) pipeline: PipelineOptions<(), ()>,
}

impl Tables {
    pub(super) fn plan(&self, name: &str, kafka: Option<KafkaTarget>) -> Result<Plan, Problem> {
        self.refuse_polling()?;
        let Self { source, pipeline, .. } = self;
        let every_object = [RouteOptions::default()];
        let routes = if source.routes.is_empty() { &every_object[..] } else { &source.routes };
        let dead_letter_topic = kafka.as_ref().and_then(|kafka| kafka.dead_letter_topic.as_ref());
        let mut topics = routes.iter().map(|route| route.topic.as_ref().unwrap_or(&self.sink.topic));
        if let Some(topic) = topics.find(|topic| Some(&topic.0) == dead_letter_topic) {
            let place = pipeline.dead_letter.as_ref().unwrap_or(topic);
            return Err(Problem::at(
                place,
                "dead letters would mix with the records; name another `dead_letter` topic",
            ));
        }
        let mut s3 = ReadOptions { after: self.after()?, ..ReadOptions::default() };
        s3.access_denied_after =
            source.access_denied_after.as_ref().map_or(s3.access_denied_after, |after| after.0);
        let routes: Vec<_> = routes.iter().map(|route| self.route(route)).collect::<Result<_, _>>()?;
        self.check_upsert(&routes, kafka.as_ref())?;
        Ok(Plan {
            name: name.to_owned(),
            access: self.access()?,
            s3,
            selection: Selection {
                include: patterns(&source.include)?,
                exclude: patterns(&source.exclude)?,
                buckets: self.buckets()?,
            },
            order: self.order(),
            routes,
            kafka,
            fleet: None,
        })
    }

    fn access(&self) -> Result<Option<Arc<Access>>, Problem> {
        access_options!(self.source, self.source.role.as_ref()).with(self.source.aws.as_deref())
    }

    fn buckets(&self) -> Result<Vec<GlobMatcher>, Problem> {
        match &self.source.buckets {
            Some(none) if none.0.is_empty() => Err(Problem::at(none, "name a bucket, or remove `buckets`")),
            buckets => Ok(buckets.iter().flat_map(|it| &it.0).map(|glob| glob.0.compile_matcher()).collect()),
        }
    }

    fn after(&self) -> Result<After, Problem> {
        let strip = self.source.move_strip.as_ref();
        if let Some(strip) = strip.filter(|_| self.source.move_to.is_none()) {
            return Err(Problem::at(strip, "`move_strip` needs `after = \"move\"` and `move_to`"));
        }
        match (self.source.after.as_ref().map(|after| (after, **after)), &self.source.move_to) {
            (Some((_, AfterKind::Move)), Some(to)) => {
                Ok(After::Move(MoveTarget::new(to.0.clone(), strip.map_or("", |it| it.as_str()))))
            }
            (Some((after, AfterKind::Move)), None) => {
                Err(Problem::at(after, "a move needs a destination; add `move_to = \"s3://bucket/prefix/\"`"))
            }
            (_, Some(to)) => Err(Problem::at(to, "`move_to` needs `after = \"move\"`")),
            (Some((_, AfterKind::Delete)), None) => Ok(After::Delete),
            (Some((_, AfterKind::Keep)) | None, None) => Ok(After::Keep),
        }
    }

    fn route(&self, route: &RouteOptions) -> Result<RoutePlan, Problem> {
        let [own, outer] =
            [route.reading_over(&Reading::default()), self.source.reading_over(&Reading::default())];
        let reading = own.reading_over(&if own.names_a_format() { outer.general() } else { outer });
        let (shape, matcher) = (self.shape(route, &reading), |glob: &Parsed<Glob>| glob.0.compile_matcher());
        let envelope = self.envelope(&reading)?;
        let labelled = envelope.is_some() || self.source.labelled;
        let shaper = if labelled { Shaper::for_labelled } else { Shaper::new };
        Ok(RoutePlan {
            bucket: route.bucket.as_ref().map(matcher),
            key: route.key.as_ref().map(matcher),
            prefix: route.prefix.clone().unwrap_or_default(),
            access: access_options!(route, route.role.as_ref()).over(self.access()?.as_deref())?,
            topic: route.topic.as_ref().unwrap_or(&self.sink.topic).0.clone(),
            read: reading.settings()?,
            max_record_size: reading.max_record_size.map(|size| size.0),
            validate: reading.validate.as_deref() == Some(&Validate::Object),
            max_bad_records: reading.max_bad_records,
            envelope,
            labelled,
            shaper: shaper(shape.clone()).map_err(Problem::whole)?,
            shape,
            buffer: self.sink.buffer(),
        })
    }

    fn envelope(&self, reading: &Reading) -> Result<Option<Arc<Wanted>>, Problem> {
        let ObjectSource { topics, until, .. } = &self.source;
        if reading.envelope != Some(true) {
            let mut idle = topics.iter().map(At::span).chain(until.iter().map(At::span));
            let problem = |place| Problem::in_span(place, "this option needs `source.envelope = true`");
            return idle.next().map(problem).map_or(Ok(None), Err);
        }
        let time = |text: &At<String>| {
            let wrong = || Problem::at(text, "expected a time such as \"2027-01-02T14:00Z\"");
            parse_time(text).map(|time| time.as_millisecond()).ok_or_else(wrong)
        };
        let topics = topics.iter().flat_map(|topics| &topics.0).map(|topic| topic.0.clone()).collect();
        let decoded = self.sink.encode.as_deref() == Some(&super::options::Encode::Avro);
        Ok(Some(Arc::new(Wanted { topics, until: until.as_ref().map(time).transpose()?, decoded })))
    }

    fn shape(&self, route: &RouteOptions, reading: &Reading) -> ShapeOptions {
        let Self { sink, pipeline, .. } = self;
        let field = |own: &Option<At<Parsed<Field>>>, outer: &Option<_>| {
            own.as_ref().or(outer.as_ref()).map(|it| it.0.clone())
        };
        let dropped = pipeline.drop.iter().chain(&route.drop).flat_map(|it| it.values());
        ShapeOptions {
            condition: route.condition.as_ref().or(pipeline.condition.as_ref()).map(|it| it.0.clone()),
            select: route
                .select
                .as_ref()
                .or(pipeline.select.as_ref())
                .map(|it| it.values())
                .unwrap_or_default(),
            drop: dropped.chain(sink.fields_only_in_key()).collect(),
            key: field(&route.record_key, &sink.key),
            upsert: sink.upsert(),
            timestamp: field(&route.timestamp, &sink.timestamp),
            headers: sink.headers.iter().map(|(name, field)| (name.clone(), field.0.clone())).collect(),
            provenance: sink.provenance,
            partition: reading.partition_from.as_ref().map(|it| it.0.clone()),
        }
    }
}

fn patterns(globs: &Option<At<List<Parsed<Glob>>>>) -> Result<Option<GlobSet>, Problem> {
    let compile = |globs: &At<List<Parsed<Glob>>>| {
        GlobSet::new(globs.values()).map_err(|error| Problem::at(globs, error))
    };
    globs.as_ref().filter(|globs| !globs.0.is_empty()).map(compile).transpose()
}
