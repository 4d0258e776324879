//! One of librdkafka's admin requests, made on any client and waited for.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};
use std::time::Duration;
use std::{ptr, slice};

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;

use crate::admin::Answer;
use crate::client::Native;

/// Blocks for up to `timeout`. `read` gets the answer, unless the whole request has failed.
///
/// # Safety
/// `send` makes one request of this `kind` on the client, with the options, to be answered on the queue.
pub(crate) unsafe fn request<T>(
    client: &impl Native,
    kind: rd_kafka_admin_op_t,
    timeout: Duration,
    send: impl FnOnce(*mut rd_kafka_t, *mut rd_kafka_AdminOptions_t, *mut rd_kafka_queue_t),
    read: impl FnOnce(*mut rd_kafka_event_t) -> Answer<T>,
) -> Answer<T> {
    let client = client.native();
    // SAFETY: the client is alive. The request is answered once, at the latest when it times out, with an
    // event. Everything made here is destroyed here, after its last use.
    unsafe {
        let options = rd_kafka_AdminOptions_new(client, kind);
        rd_kafka_AdminOptions_set_request_timeout(options, timeout.as_millis() as i32, ptr::null_mut(), 0);
        let queue = rd_kafka_queue_new(client);
        send(client, options, queue);
        let event = rd_kafka_queue_poll(queue, -1);
        let answer = match event.is_null() {
            true => Err(RDKafkaErrorCode::OperationTimedOut),
            false => succeeded(rd_kafka_event_error(event)).and_then(|()| read(event)),
        };
        rd_kafka_event_destroy(event);
        rd_kafka_queue_destroy(queue);
        rd_kafka_AdminOptions_destroy(options);
        answer
    }
}

pub(crate) fn succeeded(code: rd_kafka_resp_err_t) -> Answer<()> {
    match code.into() {
        RDKafkaErrorCode::NoError => Ok(()),
        error => Err(error),
    }
}

/// # Safety
/// `get` returns an array that lives for `'a`, and stores its length.
pub(crate) unsafe fn list<'a, T>(get: impl FnOnce(&mut usize) -> *mut T) -> &'a [T] {
    let mut count = 0;
    let first = get(&mut count);
    // SAFETY: as the caller promises.
    if count == 0 { &[] } else { unsafe { slice::from_raw_parts(first, count) } }
}

/// # Safety
/// `text` ends with a zero byte, and lives for `'a`.
pub(crate) unsafe fn text<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_string_lossy()
}
