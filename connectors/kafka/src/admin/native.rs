//! Admin requests on a client that is connected already. rdkafka makes them only on a client of its own
//! kind, which takes 100 ms to drop.

use std::ffi::CString;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings::rd_kafka_admin_op_t::*;
use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;

use super::{Answer, Entry};
use crate::client::Native;
use crate::request::{list, request, succeeded, text};

/// The broker's own choice, for a new topic's partitions and replicas.
const BROKER_DEFAULT: i32 = -1;
/// How long the controller may take to create a topic before it answers.
const CREATION_MS: i32 = 3000;

/// A topic to create.
#[derive(Default)]
pub(crate) struct NewTopic<'a> {
    pub(crate) name: &'a str,
    pub(crate) partitions: Option<i32>,
    pub(crate) settings: &'a [(&'a str, &'a str)],
    /// Only asks whether the cluster would create it.
    pub(crate) is_trial: bool,
}

/// The settings that have a value. The outer error is a failure to ask, the inner one the cluster's refusal.
pub(super) fn entries(client: &impl Native, topic: &str, timeout: Duration) -> Answer<Answer<Vec<Entry>>> {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    // SAFETY: the request copies its arguments, and all that its answer points to lives as long as that does.
    unsafe {
        let kind = rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
        let mut resource = rd_kafka_ConfigResource_new(kind, name.as_ptr());
        if resource.is_null() {
            return Err(RDKafkaErrorCode::InvalidTopic);
        }
        let send = |client, options: *mut rd_kafka_AdminOptions_t, queue| {
            rd_kafka_DescribeConfigs(client, &mut resource, 1, options, queue);
            rd_kafka_ConfigResource_destroy(resource);
        };
        let entry = |&entry: &*const rd_kafka_ConfigEntry_t| {
            let value = Some(rd_kafka_ConfigEntry_value(entry)).filter(|value| !value.is_null())?;
            let explicit = rd_kafka_ConfigSource_t::RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG;
            let is_explicit = rd_kafka_ConfigEntry_source(entry) == explicit;
            Some(Entry {
                name: text(rd_kafka_ConfigEntry_name(entry)).into(),
                value: text(value).into(),
                is_explicit,
            })
        };
        request(client, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, timeout, send, |event| {
            let result = rd_kafka_event_DescribeConfigs_result(event);
            let resources = list(|count| rd_kafka_DescribeConfigs_result_resources(result, count));
            let Some(&described) = resources.first() else { return Ok(Ok(Vec::new())) };
            let entries = list(|count| rd_kafka_ConfigResource_configs(described, count));
            let allowed = succeeded(rd_kafka_ConfigResource_error(described));
            Ok(allowed.map(|()| entries.iter().filter_map(entry).collect()))
        })
    }
}

/// The errors are as above.
pub(super) fn create(client: &impl Native, topic: &NewTopic<'_>, timeout: Duration) -> Answer<Answer<()>> {
    let pairs = topic
        .settings
        .iter()
        .map(|&(name, value)| Some((CString::new(name).ok()?, CString::new(value).ok()?)));
    let Some(settings) = pairs.collect::<Option<Vec<_>>>() else {
        return Ok(Err(RDKafkaErrorCode::InvalidConfig));
    };
    let Ok(name) = CString::new(topic.name) else { return Ok(Err(RDKafkaErrorCode::InvalidTopic)) };
    let (partitions, no_message) = (topic.partitions.unwrap_or(BROKER_DEFAULT), ptr::null_mut());
    // SAFETY: as above.
    unsafe {
        let mut new = rd_kafka_NewTopic_new(name.as_ptr(), partitions, BROKER_DEFAULT, no_message, 0);
        if new.is_null() {
            return Ok(Err(RDKafkaErrorCode::InvalidPartitions));
        }
        for (name, value) in &settings {
            rd_kafka_NewTopic_set_config(new, name.as_ptr(), value.as_ptr());
        }
        let send = |client, options, queue| {
            rd_kafka_AdminOptions_set_operation_timeout(options, CREATION_MS, no_message, 0);
            rd_kafka_AdminOptions_set_validate_only(options, topic.is_trial.into(), no_message, 0);
            rd_kafka_CreateTopics(client, &mut new, 1, options, queue);
            rd_kafka_NewTopic_destroy(new);
        };
        request(client, RD_KAFKA_ADMIN_OP_CREATETOPICS, timeout, send, |event| {
            let result = rd_kafka_event_CreateTopics_result(event);
            let topics = list(|count| rd_kafka_CreateTopics_result_topics(result, count));
            Ok(topics.iter().try_for_each(|&topic| succeeded(rd_kafka_topic_result_error(topic))))
        })
    }
}
