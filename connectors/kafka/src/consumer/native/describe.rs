//! Asking for topics' ids.

use std::ffi::{CStr, CString};
use std::time::Duration;

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;

use super::Client;
use crate::request::{list, request};

/// How a broker that has no topic ids answers.
const NO_ID: &str = "AAAAAAAAAAAAAAAAAAAAAA";

pub(crate) struct TopicFacts {
    pub(crate) id: String,
    pub(crate) partitions: i32,
    pub(crate) leaderless: usize,
}

type Described = (String, Result<TopicFacts, RDKafkaErrorCode>);

/// Blocks for up to `timeout`. The names must differ.
pub(crate) fn describe_topics(
    client: &Client,
    names: &[String],
    timeout: Duration,
) -> Result<Vec<Described>, RDKafkaErrorCode> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let names: Result<Vec<_>, _> = names.iter().map(|name| CString::new(&**name)).collect();
    let names = names.map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the request copies its arguments, and all that its answer points to lives as long as that does.
    unsafe {
        let send = |client, options: *mut _, queue| {
            let topics = rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
            rd_kafka_DescribeTopics(client, topics, options, queue);
            rd_kafka_TopicCollection_destroy(topics);
        };
        request(&**client, rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, timeout, send, |event| {
            let result = rd_kafka_event_DescribeTopics_result(event);
            let topics = list(|count| rd_kafka_DescribeTopics_result_topics(result, count));
            let name =
                |topic| CStr::from_ptr(rd_kafka_TopicDescription_name(topic)).to_string_lossy().into_owned();
            Ok(topics.iter().map(|&topic| (name(topic), facts(topic))).collect())
        })
    }
}

/// # Safety
/// `topic` is alive.
unsafe fn facts(topic: *const rd_kafka_TopicDescription_t) -> Result<TopicFacts, RDKafkaErrorCode> {
    // SAFETY: all that it points to lives as long as it does, and a null error has the code for none.
    unsafe {
        match rd_kafka_error_code(rd_kafka_TopicDescription_error(topic)).into() {
            RDKafkaErrorCode::NoError => {}
            error => return Err(error),
        }
        let id = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(topic));
        let id = if id.is_null() { NO_ID.into() } else { CStr::from_ptr(id).to_string_lossy() };
        let partitions = list(|count| rd_kafka_TopicDescription_partitions(topic, count));
        Ok(TopicFacts {
            // Kafka's own tools show it in the alphabet for URLs.
            id: if id == NO_ID { String::new() } else { id.replace('+', "-").replace('/', "_") },
            partitions: partitions.len() as i32,
            leaderless: partitions
                .iter()
                .filter(|&&it| rd_kafka_TopicPartitionInfo_leader(it).is_null())
                .count(),
        })
    }
}
