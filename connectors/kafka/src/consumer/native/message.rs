//! A fetched record, or news of its partition.

use std::ffi::{CStr, c_char, c_void};
use std::mem::offset_of;
use std::ptr::{self, NonNull};
use std::slice;

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaRespErr::{
    RD_KAFKA_RESP_ERR__NOENT as ABSENT, RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR,
};

use super::Key;

/// Only a [`Queue`](super::Queue) has any, and drops them before its client.
#[repr(transparent)]
pub(crate) struct Message(NonNull<rd_kafka_message_t>);

/// A record's offset, and the epoch of the leader that wrote it. Logs that agree on one agree on all before it.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) offset: u64,
    pub(crate) epoch: i32,
}

/// How librdkafka's `rd_kafka_msg_t`, which every message is the start of, begins.
#[repr(C)]
struct Private {
    _public: rd_kafka_message_t,
    _link: [*const c_void; 2],
    _flags_and_time_type: [i32; 2],
    _timestamp: i64,
    _parsed_headers: *const c_void,
    _status_and_broker: [i32; 2],
    raw_headers_length: i32,
    raw_headers: *const u8,
}

/// librdkafka's `rd_kafka_header_t`, whose name runs on beyond it.
#[repr(C)]
struct Header {
    _serialized_size: usize,
    value_size: usize,
    name_size: usize,
    value: *const c_void,
    name: [c_char; 1],
}

impl Message {
    #[inline]
    fn get(&self) -> &rd_kafka_message_t {
        // SAFETY: it is ours until it is dropped.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn origin(&self) -> Key {
        Key { topic: self.get().rkt.addr(), partition: self.get().partition }
    }

    /// What it says, if it is no record.
    #[inline]
    pub(crate) fn news(&self) -> Option<RDKafkaErrorCode> {
        (self.get().err != NO_ERROR).then(|| self.get().err.into())
    }

    #[inline]
    pub(crate) fn offset(&self) -> u64 {
        self.get().offset.max(0) as u64
    }

    pub(crate) fn place(&self) -> Place {
        // SAFETY: the message is alive.
        Place { offset: self.offset(), epoch: unsafe { rd_kafka_message_leader_epoch(self.0.as_ptr()) } }
    }

    #[inline]
    pub(crate) fn key(&self) -> Option<&[u8]> {
        // SAFETY: these bytes live as long as the message.
        unsafe { bytes(self.get().key, self.get().key_len) }
    }

    /// For news, its text.
    #[inline]
    pub(crate) fn value(&self) -> Option<&[u8]> {
        // SAFETY: as above.
        unsafe { bytes(self.get().payload, self.get().len) }
    }

    #[inline]
    pub(crate) fn timestamp(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the timestamp's kind need not be asked for.
        Some(unsafe { rd_kafka_message_timestamp(self.0.as_ptr(), ptr::null_mut()) })
            .filter(|&time| time != -1)
    }

    /// Shows each header's name and value to `visit`, or says that they cannot be parsed.
    #[inline]
    pub(crate) fn headers(
        &self,
        mut visit: impl FnMut(&[u8], Option<&[u8]>),
    ) -> Result<(), RDKafkaErrorCode> {
        if self.surely_lacks_headers() {
            return Ok(());
        }
        let mut headers = ptr::null_mut();
        // SAFETY: the list belongs to the message, as do the names, which end in a zero, and the values.
        unsafe {
            match rd_kafka_message_headers(self.0.as_ptr(), &mut headers) {
                NO_ERROR => {}
                ABSENT => return Ok(()),
                error => return Err(error.into()),
            }
            let (mut index, mut name, mut value, mut size) = (0, ptr::null(), ptr::null(), 0);
            while rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size) == NO_ERROR {
                visit(whole_name(name, value, size), bytes(value, size));
                index += 1;
            }
        }
        Ok(())
    }

    /// Whether its headers are only their count, of zero. librdkafka builds a buffer to read that byte.
    /// Should [`Private`] cease to match, the pointer is not the value's end, and the answer is no.
    #[inline]
    fn surely_lacks_headers(&self) -> bool {
        let Some(value) = self.value() else { return false };
        let private = self.0.cast::<Private>().as_ptr();
        // SAFETY: these places lie in the message's allocation, which librdkafka zeroes. The byte is
        // read only if it is the record's last, which lives as long as the value before it.
        unsafe {
            let (length, headers) = ((*private).raw_headers_length, (*private).raw_headers);
            length == 1 && headers == value.as_ptr_range().end && *headers == 0
        }
    }
}

impl Drop for Message {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: it is ours.
        unsafe { rd_kafka_message_destroy(self.0.as_ptr()) }
    }
}

/// A name may hold zero bytes, and no call gives its length. Should [`Header`] cease to match, it does
/// not hold the `value` and its `size`, and the name ends at the first zero.
///
/// # Safety
/// The arguments are from one `rd_kafka_header_get_all`, whose list lives for `'a`.
#[inline]
unsafe fn whole_name<'a>(name: *const c_char, value: *const c_void, size: usize) -> &'a [u8] {
    // SAFETY: a header is one allocation, with these fields before its name.
    unsafe {
        let header = name.byte_sub(offset_of!(Header, name)).cast::<Header>();
        if (*header).value == value && (*header).value_size == size {
            slice::from_raw_parts(name.cast(), (*header).name_size)
        } else {
            CStr::from_ptr(name).to_bytes()
        }
    }
}

/// # Safety
/// `start` is null, or points to `length` bytes that live for `'a`.
#[inline]
unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), length) })
}
