//! Asking whether a group is in use.

use std::ffi::CString;
use std::time::Duration;

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;

use super::Client;
use crate::admin::Answer;
use crate::request::{list, request};

/// Blocks for up to `timeout`. A group that does not exist has none.
pub(crate) fn count_members(client: &Client, group: &str, timeout: Duration) -> Answer<usize> {
    let name = CString::new(group).map_err(|_| RDKafkaErrorCode::InvalidGroupId)?;
    let mut names = [name.as_ptr()];
    // SAFETY: the request copies its arguments. All that its answer points to lives as long as that does,
    // and a null error has the code for none.
    unsafe {
        let send = |client, options: *mut _, queue| {
            rd_kafka_DescribeConsumerGroups(client, names.as_mut_ptr(), names.len(), options, queue);
        };
        request(
            &**client,
            rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS,
            timeout,
            send,
            |event| {
                let result = rd_kafka_event_DescribeConsumerGroups_result(event);
                let groups = list(|count| rd_kafka_DescribeConsumerGroups_result_groups(result, count));
                let &group = groups.first().ok_or(RDKafkaErrorCode::BadMessage)?;
                match rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(group)).into() {
                    RDKafkaErrorCode::NoError => Ok(rd_kafka_ConsumerGroupDescription_member_count(group)),
                    RDKafkaErrorCode::GroupIdNotFound => Ok(0),
                    error => Err(error),
                }
            },
        )
    }
}
