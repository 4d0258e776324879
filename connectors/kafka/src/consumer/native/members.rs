//! Asking whether a group is in use.

use std::ffi::CString;
use std::ptr;
use std::time::Duration;

use rdkafka::bindings::*;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;

use super::Client;
use crate::admin::Answer;

/// Blocks for up to `timeout`. A group that does not exist has none.
pub(crate) fn count_members(client: &Client, group: &str, timeout: Duration) -> Answer<usize> {
    let name = CString::new(group).map_err(|_| RDKafkaErrorCode::InvalidGroupId)?;
    let (client, mut names) = (client.client().native_ptr(), [name.as_ptr()]);
    // SAFETY: the client is alive and the request copies its arguments. It is answered once, at the
    // latest when it times out, with an event. Everything made here is destroyed here, after its last use.
    unsafe {
        let options =
            rd_kafka_AdminOptions_new(client, rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS);
        rd_kafka_AdminOptions_set_request_timeout(options, timeout.as_millis() as i32, ptr::null_mut(), 0);
        let queue = rd_kafka_queue_new(client);
        rd_kafka_DescribeConsumerGroups(client, names.as_mut_ptr(), names.len(), options, queue);
        let event = rd_kafka_queue_poll(queue, -1);
        let count = match event.is_null() {
            true => Err(RDKafkaErrorCode::OperationTimedOut),
            false => match rd_kafka_event_error(event).into() {
                RDKafkaErrorCode::NoError => read(event),
                error => Err(error),
            },
        };
        rd_kafka_event_destroy(event);
        rd_kafka_queue_destroy(queue);
        rd_kafka_AdminOptions_destroy(options);
        count
    }
}

/// # Safety
/// `event` is a successful answer to `rd_kafka_DescribeConsumerGroups`.
unsafe fn read(event: *mut rd_kafka_event_t) -> Answer<usize> {
    // SAFETY: all that the event points to lives as long as it does, and a null error has the code for none.
    unsafe {
        let (result, mut count) = (rd_kafka_event_DescribeConsumerGroups_result(event), 0);
        let groups = rd_kafka_DescribeConsumerGroups_result_groups(result, &mut count);
        if count == 0 {
            return Err(RDKafkaErrorCode::BadMessage);
        }
        match rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(*groups)).into() {
            RDKafkaErrorCode::NoError => Ok(rd_kafka_ConsumerGroupDescription_member_count(*groups)),
            RDKafkaErrorCode::GroupIdNotFound => Ok(0),
            error => Err(error),
        }
    }
}
