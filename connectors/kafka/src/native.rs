//! The only unsafe code: handing librdkafka a whole batch, uncopied, and counting its reports.
//!
//! Every record of a batch carries a pointer to one [`InFlight`], which owns the bytes. librdkafka
//! reports each record that it accepted exactly once, and reads its bytes only before that, so the
//! last report may free them.

use std::collections::HashMap;
use std::ffi::{CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rdkafka::bindings::{
    rd_kafka_flush, rd_kafka_message_t, rd_kafka_produce_batch, rd_kafka_topic_destroy, rd_kafka_topic_new,
};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, Producer as _, ProducerContext, ThreadedProducer};
use rdkafka::types::{RDKafkaRespErr, RDKafkaTopic};
use rdkafka::{ClientConfig, IntoOpaque, Message};
use sluicebox_record::RecordBatch;
use tokio::sync::oneshot;

use crate::watch::Symptoms;

/// A batch that has been reported on, and the index and error of each record that failed.
pub(crate) type Report = (RecordBatch, Vec<(usize, RDKafkaErrorCode)>);

/// A producer for one topic.
pub(crate) struct Producer {
    topic: NonNull<RDKafkaTopic>,
    client: ThreadedProducer<Symptoms>,
}

// SAFETY: librdkafka's topic handles may be used from any thread.
unsafe impl Send for Producer {}
// SAFETY: as above, also at the same time.
unsafe impl Sync for Producer {}

impl Producer {
    pub(crate) fn new(config: &ClientConfig, topic: &str, symptoms: Symptoms) -> KafkaResult<Self> {
        let client: ThreadedProducer<Symptoms> = config.create_with_context(symptoms)?;
        let name = CString::new(topic)?;
        // SAFETY: the client is alive, the name is copied, and no configuration means the default.
        let topic =
            unsafe { rd_kafka_topic_new(client.client().native_ptr(), name.as_ptr(), ptr::null_mut()) };
        let topic =
            NonNull::new(topic).ok_or(KafkaError::MessageProduction(RDKafkaErrorCode::InvalidTopic))?;
        Ok(Self { topic, client })
    }

    /// Whether librdkafka has given this producer up for good.
    pub(crate) fn is_dead(&self) -> bool {
        self.client.client().fatal_error().is_some()
    }

    /// Has the queued records sent without lingering. That holds, and this blocks, until all
    /// are acknowledged or 20 ms have passed.
    pub(crate) fn hurry(&self) {
        const MILLISECONDS: i32 = 20;
        // SAFETY: the client is alive. Running out of time is no error here.
        unsafe { rd_kafka_flush(self.client.client().native_ptr(), MILLISECONDS) };
    }

    /// Queues every record of `batch` for `partition`. Never blocks.
    pub(crate) fn send(&self, batch: RecordBatch, partition: i32) -> oneshot::Receiver<Report> {
        let (done, report) = oneshot::channel();
        let count = i32::try_from(batch.len()).expect("a batch has fewer than 2^31 records");
        // One share for each record, and one that keeps the batch alive until this call ends.
        let shares = AtomicUsize::new(batch.len() + 1);
        let shared =
            NonNull::from(Box::leak(Box::new(InFlight { batch, shares, failed: Mutex::default(), done })));
        let ours = Share(shared);
        let mut messages: Vec<_> = ours.get().batch.records().map(|record| message(record, shared)).collect();
        // SAFETY: `messages` has `count` entries. With no flags librdkafka neither copies nor frees
        // the payloads, which the shares keep alive.
        let accepted = unsafe {
            rd_kafka_produce_batch(self.topic.as_ptr(), partition, 0, messages.as_mut_ptr(), count)
        };
        if accepted < count {
            // These get no report, so their shares end here.
            for refused in
                messages.iter().filter(|message| message.err != RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR)
            {
                Share(shared).fail((refused.payload.addr(), refused.len), refused.err.into());
            }
        }
        report
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and goes before its client does.
        unsafe { rd_kafka_topic_destroy(self.topic.as_ptr()) }
    }
}

fn message(record: &[u8], shared: NonNull<InFlight>) -> rd_kafka_message_t {
    rd_kafka_message_t {
        err: RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR,
        rkt: ptr::null_mut(),
        partition: 0,
        payload: record.as_ptr().cast_mut().cast(),
        len: record.len(),
        key: ptr::null_mut(),
        key_len: 0,
        offset: 0,
        _private: shared.as_ptr().cast(),
    }
}

/// A record's address and length, which is all that its report tells of it.
type Place = (usize, usize);

fn place(record: &[u8]) -> Place {
    (record.as_ptr().addr(), record.len())
}

struct InFlight {
    batch: RecordBatch,
    shares: AtomicUsize,
    failed: Mutex<HashMap<Place, RDKafkaErrorCode>>,
    done: oneshot::Sender<Report>,
}

impl InFlight {
    fn report(self) {
        let (failed, mut errors) = (self.failed.into_inner(), Vec::new());
        if !failed.is_empty() {
            let records = self.batch.records().enumerate();
            errors.extend(records.filter_map(|(index, record)| Some((index, *failed.get(&place(record))?))));
        }
        // The stream may have been aborted.
        let _ = self.done.send((self.batch, errors));
    }
}

/// Like an `Arc` whose count was set once for the whole batch.
pub(crate) struct Share(NonNull<InFlight>);

// SAFETY: `InFlight` is `Send` and `Sync`, and a share is only a counted reference to it.
unsafe impl Send for Share {}
// SAFETY: as above.
unsafe impl Sync for Share {}

impl Share {
    fn get(&self) -> &InFlight {
        // SAFETY: it is freed only when no share is left.
        unsafe { self.0.as_ref() }
    }

    fn fail(self, record: Place, error: RDKafkaErrorCode) {
        self.get().failed.lock().insert(record, error);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.get().shares.fetch_sub(1, Ordering::AcqRel) == 1 {
            // SAFETY: this was the last share of the box that `send` leaked.
            unsafe { Box::from_raw(self.0.as_ptr()) }.report();
        }
    }
}

impl IntoOpaque for Share {
    fn into_ptr(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).0.as_ptr().cast()
    }

    unsafe fn from_ptr(pointer: *mut c_void) -> Self {
        // SAFETY: `send` is the only way to produce, and gives every record this pointer.
        Self(unsafe { NonNull::new_unchecked(pointer.cast()) })
    }
}

impl ProducerContext for Symptoms {
    type DeliveryOpaque = Share;

    fn delivery(&self, result: &DeliveryResult<'_>, share: Share) {
        if let Err((error, message)) = result {
            let code = error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown);
            share.fail(place(message.payload().unwrap_or_default()), code);
        }
    }
}
