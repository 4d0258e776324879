//! Asking which operations the ACLs allow, which librdkafka offers and its Rust wrapper does not.

use std::ffi::CString;
use std::time::Duration;

use rdkafka::bindings::rd_kafka_AclOperation_t::*;
use rdkafka::bindings::rd_kafka_admin_op_t::*;
use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;

use super::Operation;
use crate::admin::Answer;
use crate::client::Native;
use crate::request::{list, request, succeeded};

/// Nothing if the broker does not tell.
type Operations = Answer<Option<Vec<Operation>>>;

pub(super) fn topic_operations(client: &impl Native, topic: &str, timeout: Duration) -> Operations {
    let name = CString::new(topic).map_err(|_| RDKafkaErrorCode::InvalidTopic)?;
    let mut names = [name.as_ptr()];
    // SAFETY: the request copies its arguments, and all that its answer points to lives as long as that does.
    unsafe {
        let send = |client, options, queue| {
            rd_kafka_error_destroy(rd_kafka_AdminOptions_set_include_authorized_operations(options, 1));
            let topics = rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
            rd_kafka_DescribeTopics(client, topics, options, queue);
            rd_kafka_TopicCollection_destroy(topics);
        };
        request(client, RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, timeout, send, |event| {
            let result = rd_kafka_event_DescribeTopics_result(event);
            let topics = list(|count| rd_kafka_DescribeTopics_result_topics(result, count));
            let &topic = topics.first().ok_or(RDKafkaErrorCode::UnknownTopicOrPartition)?;
            succeeded(rd_kafka_error_code(rd_kafka_TopicDescription_error(topic)))?;
            Ok(known(list(|count| rd_kafka_TopicDescription_authorized_operations(topic, count).cast_mut())))
        })
    }
}

pub(super) fn group_operations(client: &impl Native, group: &str, timeout: Duration) -> Operations {
    let name = CString::new(group).map_err(|_| RDKafkaErrorCode::InvalidGroupId)?;
    let mut names = [name.as_ptr()];
    // SAFETY: as above.
    unsafe {
        let send = |client, options, queue| {
            rd_kafka_error_destroy(rd_kafka_AdminOptions_set_include_authorized_operations(options, 1));
            rd_kafka_DescribeConsumerGroups(client, names.as_mut_ptr(), names.len(), options, queue);
        };
        request(client, RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS, timeout, send, |event| {
            let result = rd_kafka_event_DescribeConsumerGroups_result(event);
            let groups = list(|count| rd_kafka_DescribeConsumerGroups_result_groups(result, count));
            let &group = groups.first().ok_or(RDKafkaErrorCode::GroupIdNotFound)?;
            succeeded(rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(group)))?;
            let allowed =
                |count: &mut _| rd_kafka_ConsumerGroupDescription_authorized_operations(group, count);
            Ok(known(list(|count| allowed(count).cast_mut())))
        })
    }
}

/// Whoever gets an answer may at least describe, so an empty list is no answer.
fn known(operations: &[rd_kafka_AclOperation_t]) -> Option<Vec<Operation>> {
    let ours = operations.iter().filter_map(|operation| match operation {
        RD_KAFKA_ACL_OPERATION_READ => Some(Operation::Read),
        RD_KAFKA_ACL_OPERATION_WRITE => Some(Operation::Write),
        RD_KAFKA_ACL_OPERATION_CREATE => Some(Operation::Create),
        RD_KAFKA_ACL_OPERATION_DELETE => Some(Operation::Delete),
        RD_KAFKA_ACL_OPERATION_DESCRIBE => Some(Operation::Describe),
        RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS => Some(Operation::DescribeConfigs),
        _ => None,
    });
    (!operations.is_empty()).then(|| ours.collect())
}
