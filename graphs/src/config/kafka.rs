//! From the options of a Kafka sink to its settings.

use std::fs;
use std::ops::Range;

use sluicebox_formats::check_avro_schema;
use sluicebox_kafka::{Cluster, check_property};
use sluicebox_record::Health;
use sluicebox_schema_registry::Registry;

use super::error::Problem;
use super::options::{AuthKind, Encode, File, KafkaOptions, KafkaSink, RegistryOptions};
use super::scratch::Scratch;
use super::security::{MskAccess, kafka_security};
use super::values::{At, TopicName};

/// What all routes into Kafka share.
#[derive(Clone, Debug)]
pub(crate) struct KafkaTarget {
    pub(crate) cluster: Cluster,
    pub(crate) msk: Option<MskAccess>,
    pub(crate) create_topic: bool,
    /// Absent if bad input is left to the queue's redrive policy.
    pub(crate) dead_letter_topic: Option<String>,
    pub(crate) avro: Option<AvroTarget>,
}

#[derive(Clone, Debug)]
pub(crate) struct AvroTarget {
    pub(crate) registry: sluicebox_schema_registry::RegistryOptions,
    pub(crate) subject: Option<String>,
    pub(crate) schema: Option<String>,
}

/// The sections that a file's pipelines share.
pub(super) struct Shared {
    pub(super) kafka: KafkaOptions,
    pub(super) registry: Option<RegistryOptions>,
    pub(super) scratch: Scratch,
}

impl Shared {
    /// Takes them out of `file`.
    pub(super) fn of<Source, Sink>(file: &mut File<Source, Sink>) -> Self {
        let scratch = Scratch::of(file);
        Self { kafka: std::mem::take(&mut file.kafka), registry: file.schema_registry.take(), scratch }
    }

    pub(super) fn target(
        &self,
        sink: &KafkaSink,
        dead_letter: Option<&At<TopicName>>,
    ) -> Result<KafkaTarget, Problem> {
        let (cluster, msk) = self.cluster(&sink.connection(), sink.topic.span())?;
        Ok(KafkaTarget {
            cluster,
            msk,
            create_topic: sink.create_topic,
            dead_letter_topic: dead_letter_topic(dead_letter, &sink.topic)?,
            avro: self.avro(sink)?,
        })
    }

    /// Own brokers replace the shared section, so that its credentials never go to another cluster.
    /// Without them, own options are laid over it.
    pub(super) fn cluster(
        &self,
        own: &KafkaOptions,
        place: Range<usize>,
    ) -> Result<(Cluster, Option<MskAccess>), Problem> {
        let sections: &[_] = if own.brokers.is_some() { &[own] } else { &[&self.kafka, own] };
        let Some(brokers) = &sections[0].brokers else {
            return Err(Problem::in_span(
                place,
                "there are no brokers; add `brokers = \"host:9092\"` under `[kafka]`",
            ));
        };
        let properties = sections.iter().flat_map(|section| &section.properties).map(|(name, value)| {
            check_property(name, &value.0).map_err(|error| Problem::at(value, error))?;
            Ok((name.clone(), value.0.clone()))
        });
        let properties = properties.collect::<Result<Vec<_>, Problem>>()?;
        let has_key_store = properties.iter().any(|(name, _)| name == "ssl.keystore.location");
        let cluster = Cluster::new(&brokers.0, properties).map_err(Problem::whole)?;
        let auth = sections.iter().rev().find_map(|section| section.auth.as_ref());
        let tls = sections.iter().rev().find_map(|section| section.tls.as_ref());
        if auth.is_none() && tls.is_none() {
            return Ok((cluster, None));
        }
        let (security, msk) = kafka_security(&brokers.0, auth, tls)?;
        let has_identity = security.tls.as_ref().is_some_and(|tls| tls.identity.is_some() || has_key_store);
        if let Some(auth) = auth.filter(|auth| *auth.kind == AuthKind::Mtls && !has_identity) {
            return Err(Problem::at(&auth.kind, "`mtls` needs `tls = { certificate = .., key = .. }`"));
        }
        Ok((cluster.secured(&security).map_err(Problem::whole)?, msk))
    }

    /// The registry, for the option at `place` that needs it.
    pub(super) fn registry(
        &self,
        place: Range<usize>,
    ) -> Result<sluicebox_schema_registry::RegistryOptions, Problem> {
        let Some(RegistryOptions { url, username, password, token }) = &self.registry else {
            return Err(Problem::in_span(place, "this needs a Schema Registry; set `schema_registry.url`"));
        };
        let [username, password, token] = [username, password, token].map(Clone::clone);
        let options =
            sluicebox_schema_registry::RegistryOptions { url: String::clone(url), username, password, token };
        // With no place, because the line would be shown and a URL may hold a password.
        Registry::new(options.clone(), &Health::new(""))
            .map_err(|error| Problem::whole(format!("`schema_registry`: {error}")))?;
        Ok(options)
    }

    fn avro(&self, sink: &KafkaSink) -> Result<Option<AvroTarget>, Problem> {
        let Some(encode) = sink.encode.as_ref().filter(|encode| ***encode == Encode::Avro) else {
            let idle = sink
                .subject
                .iter()
                .chain(&sink.schema)
                .map(At::span)
                .chain(sink.schema_file.iter().map(At::span));
            let mut problems =
                idle.map(|place| Problem::in_span(place, "this option needs `encode = \"avro\"`"));
            return problems.next().map_or(Ok(None), Err);
        };
        let schema = match (&sink.schema, &sink.schema_file) {
            (Some(_), Some(file)) => {
                return Err(Problem::at(file, "set `schema` or `schema_file`, not both"));
            }
            (Some(text), None) => Some((String::clone(text), text.span())),
            (None, Some(file)) => {
                let unreadable =
                    |error| Problem::at(file, format!("cannot read {}: {error}", file.display()));
                Some((fs::read_to_string(&**file).map_err(unreadable)?, file.span()))
            }
            (None, None) => None,
        };
        if let Some((text, place)) = &schema {
            check_avro_schema(text).map_err(|error| Problem::in_span(place.clone(), error))?;
        }
        let (subject, schema) = (sink.subject.as_deref().cloned(), schema.map(|(text, _)| text));
        Ok(Some(AvroTarget { registry: self.registry(encode.span())?, subject, schema }))
    }
}

fn dead_letter_topic(
    chosen: Option<&At<TopicName>>,
    topic: &At<TopicName>,
) -> Result<Option<String>, Problem> {
    match chosen {
        Some(chosen) => Ok(Some(chosen.0.clone()).filter(|name| name != "redrive")),
        None => match TopicName::try_from(format!("{}.dead-letter", topic.0)) {
            Ok(default) => Ok(Some(default.0)),
            Err(_) => {
                Err(Problem::at(topic, "this name leaves no room for \".dead-letter\"; set `dead_letter`"))
            }
        },
    }
}
