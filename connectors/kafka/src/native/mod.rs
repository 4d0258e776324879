//! A producer that hands librdkafka a whole batch, uncopied, and gives one report on it.

mod events;
mod shares;

use std::ffi::{CString, c_void};
use std::num::NonZeroU16;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use parking_lot::Mutex;
use rdkafka::IntoOpaque;
use rdkafka::bindings::rd_kafka_vtype_t::*;
use rdkafka::bindings::{
    rd_kafka_error_code, rd_kafka_error_destroy, rd_kafka_flush, rd_kafka_header_add,
    rd_kafka_headers_destroy, rd_kafka_headers_new, rd_kafka_message_t, rd_kafka_msg_partitioner_murmur2,
    rd_kafka_produce_batch, rd_kafka_produceva, rd_kafka_topic_destroy, rd_kafka_topic_new,
    rd_kafka_vu_s__bindgen_ty_1 as Argument, rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 as Memory,
    rd_kafka_vu_t,
};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, Producer as _, PurgeConfig};
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;
use rdkafka::types::RDKafkaTopic;
use sluicebox_record::{Label, RecordBatch};

use self::events::Listener;
use self::shares::{InFlight, Share, Ticket};
use crate::client::{ClientConfig, SignedIn};
use crate::linger::Linger;
use crate::watch::Symptoms;

/// In place of a partition, leaves the choice to the `partitioner` property.
const BY_KEY: i32 = -1;
/// The flag by which each record of a batch names its own partition.
const OWN_PARTITIONS: i32 = 0x8;

/// A batch that has been reported on, and the index and error of each record that failed, in order.
pub(crate) type Report = (RecordBatch, Vec<(usize, RDKafkaErrorCode)>);

type Client = SignedIn<BaseProducer<Symptoms>>;

/// A producer, and its handles of the topics that it has sent to.
pub(crate) struct Producer {
    topics: Mutex<Vec<(String, NonNull<RDKafkaTopic>)>>,
    pub(crate) linger: Arc<Linger>,
    _listener: Listener,
    client: Arc<Client>,
}

// SAFETY: librdkafka's topic handles may be used from any thread.
unsafe impl Send for Producer {}
// SAFETY: as above, also at the same time.
unsafe impl Sync for Producer {}

impl Producer {
    pub(crate) fn new(config: &ClientConfig, symptoms: Symptoms) -> KafkaResult<Arc<Self>> {
        let no_thread = |error: io::Error| KafkaError::ClientCreation(error.to_string());
        let mut config = config.clone();
        let linger = Linger::take_over(&mut config);
        let client = Arc::new(config.create_with_context(symptoms.clone())?);
        let _listener = Listener::start(&client, symptoms, linger.clone()).map_err(no_thread)?;
        let producer = Arc::new(Self { topics: Mutex::default(), linger: linger.clone(), _listener, client });
        let kept = Arc::downgrade(&producer);
        let hurry = move |time| {
            if let Some(producer) = kept.upgrade() {
                producer.hurry(time);
            }
        };
        thread::Builder::new()
            .name("kafka-linger".into())
            .spawn(move || linger.keep(hurry))
            .map_err(no_thread)?;
        Ok(producer)
    }

    /// For its transactions. Records go through [`send`](Self::send) alone.
    pub(crate) fn transactional(&self) -> &impl rdkafka::producer::Producer<Symptoms> {
        &**self.client
    }

    /// Whether any batch has yet to be reported on.
    pub(crate) fn is_reporting(&self) -> bool {
        self.linger.has_unreported()
    }

    fn topic(&self, name: &str) -> Option<NonNull<RDKafkaTopic>> {
        let mut topics = self.topics.lock();
        if let Some(&(_, known)) = topics.iter().find(|(known, _)| known == name) {
            return Some(known);
        }
        let (client, text) = (self.client.client().native_ptr(), CString::new(name).ok()?);
        // SAFETY: the client is alive, the name is copied, and no configuration means the default.
        let topic = NonNull::new(unsafe { rd_kafka_topic_new(client, text.as_ptr(), ptr::null_mut()) })?;
        topics.push((name.to_owned(), topic));
        Some(topic)
    }

    /// Blocks until the client knows the partitions of `topic`. A record that names its partition before
    /// that makes `rd_kafka_produce_batch` add partition -1 to the transaction, which then never goes on.
    pub(crate) fn look_up(&self, topic: &str, timeout: Duration) -> KafkaResult<()> {
        self.topic(topic);
        self.client.client().fetch_metadata(Some(topic), timeout).map(drop)
    }

    /// Connects to a leader of `topic` and gets a producer id, as far as that is quickly done. Left alone,
    /// librdkafka waits half of `reconnect.backoff.ms` for the one, and up to 500 ms for the other.
    pub(crate) fn warm_up(&self, topic: &str, partition: i32) -> KafkaResult<()> {
        const TIMEOUT: Duration = Duration::from_secs(1);
        self.look_up(topic, TIMEOUT)?;
        self.client.client().fetch_watermarks(topic, partition, TIMEOUT)?;
        // It asks for an id when metadata arrives.
        self.look_up(topic, TIMEOUT)
    }

    /// Whether librdkafka has given this producer up for good.
    pub(crate) fn is_dead(&self) -> bool {
        self.client.client().fatal_error().is_some()
    }

    /// Has the queued records sent without lingering. That holds, and this blocks, until all
    /// are acknowledged or `time` has passed.
    pub(crate) fn hurry(&self, time: Duration) {
        // SAFETY: the client is alive. Running out of time is no error here.
        unsafe { rd_kafka_flush(self.client.client().native_ptr(), time.as_millis() as i32) };
    }

    /// Has a dead producer report the records that it would otherwise keep queued for ever.
    pub(crate) fn purge(&self) {
        self.client.purge(PurgeConfig::default().queue().non_blocking());
    }

    /// Gives up every record, and blocks until all are reported on. Dropping the client waits for only
    /// half a second, and a batch without a report keeps its memory.
    pub(crate) fn abandon(&self) {
        const ATTEMPTS: u32 = 500;
        for _ in (0..ATTEMPTS).take_while(|_| self.is_reporting()) {
            self.client.purge(PurgeConfig::default().queue().inflight());
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Queues the records of `batch`, those with no key or target for `partition`, and says whether all
    /// were taken. Never blocks. `done` gets the report, on any thread.
    pub(crate) fn send(
        &self,
        topic: &str,
        batch: RecordBatch,
        partition: i32,
        done: impl FnOnce(Report) + Send + 'static,
    ) -> bool {
        let Some(topic) = self.topic(topic) else {
            done(all_failed(batch, RDKafkaErrorCode::InvalidTopic));
            return false;
        };
        let unreported = self.linger.note_batch();
        let done = move |report| {
            done(report);
            drop(unreported);
        };
        let ours = Share::first(batch, Box::new(done));
        let InFlight { batch, tickets, .. } = ours.get();
        let mut messages: Vec<_> =
            batch.records().zip(tickets).map(|(record, ticket)| message(record, ticket, partition)).collect();
        let labels = || batch.labels().into_iter().flat_map(|labels| labels.iter());
        for (message, label) in messages.iter_mut().zip(labels()) {
            if let Some(key) = label.key() {
                (message.key, message.key_len, message.partition) = (address(key), key.len(), BY_KEY);
            }
            if label.is_tombstone() {
                (message.payload, message.len) = (ptr::null_mut(), 0);
            }
            message.partition = label.target_partition().unwrap_or(message.partition);
        }
        if labels().any(|label| label.timestamp().is_some() || label.headers().len() > 0) {
            self.queue_each(topic, &mut messages, labels());
        } else {
            let flags = if batch.labels().is_some() { OWN_PARTITIONS } else { 0 };
            let count = i32::try_from(messages.len()).expect("a batch has fewer than 2^31 records");
            // SAFETY: `messages` has `count` entries. With these flags librdkafka neither copies nor
            // frees the payloads, which the shares keep alive.
            unsafe { rd_kafka_produce_batch(topic.as_ptr(), partition, flags, messages.as_mut_ptr(), count) };
        }
        let mut all_taken = true;
        for refused in messages.iter().filter(|message| message.err != NO_ERROR) {
            // SAFETY: it gets no report, so its share ends here.
            unsafe { Share::from_ptr(refused._private) }.fail(refused.err.into());
            all_taken = false;
        }
        all_taken
    }

    /// Does what `rd_kafka_produce_batch` does, which takes no timestamps or headers.
    fn queue_each<'a>(
        &self,
        topic: NonNull<RDKafkaTopic>,
        messages: &mut [rd_kafka_message_t],
        labels: impl Iterator<Item = Label<'a>>,
    ) {
        let (mut obstacle, now) = (None, jiff::Timestamp::now().as_millisecond());
        for (message, label) in messages.iter_mut().zip(labels) {
            match obstacle {
                Some(error) => message.err = error,
                None => self.queue_one(topic, message, label, now),
            }
            // No record may overtake one that will be sent again.
            if message.err != NO_ERROR
                && RDKafkaErrorCode::from(message.err) != RDKafkaErrorCode::MessageSizeTooLarge
            {
                obstacle = Some(message.err);
            }
        }
    }

    fn queue_one(
        &self,
        topic: NonNull<RDKafkaTopic>,
        message: &mut rd_kafka_message_t,
        label: Label<'_>,
        now: i64,
    ) {
        let mut headers = ptr::null_mut();
        if label.headers().len() > 0 {
            // SAFETY: it only allocates.
            headers = unsafe { rd_kafka_headers_new(label.headers().len()) };
        }
        for (name, value) in label.headers() {
            let (value, size) =
                value.map_or((ptr::null_mut(), 0), |value| (address(value), value.len() as isize));
            // SAFETY: the list is ours, and the name and value are copied from slices of these sizes.
            unsafe { rd_kafka_header_add(headers, name.as_ptr().cast(), name.len() as isize, value, size) };
        }
        // librdkafka takes 0 to mean now, so the first instant of 1970 goes as the millisecond after.
        let timestamp = label.timestamp().unwrap_or(now).max(1);
        let arguments = [
            (RD_KAFKA_VTYPE_RKT, Argument { rkt: topic.as_ptr() }),
            (RD_KAFKA_VTYPE_PARTITION, Argument { i32_: message.partition }),
            (RD_KAFKA_VTYPE_VALUE, Argument { mem: Memory { ptr: message.payload, size: message.len } }),
            (RD_KAFKA_VTYPE_KEY, Argument { mem: Memory { ptr: message.key, size: message.key_len } }),
            (RD_KAFKA_VTYPE_TIMESTAMP, Argument { i64_: timestamp }),
            (RD_KAFKA_VTYPE_HEADERS, Argument { headers }),
            (RD_KAFKA_VTYPE_OPAQUE, Argument { ptr: message._private }),
        ]
        .map(|(vtype, u)| rd_kafka_vu_t { vtype, u });
        // SAFETY: each argument is of the type that its tag names, and the payload is kept as in `send`.
        // The headers become librdkafka's on success. On failure they and the error are ours to free.
        unsafe {
            let error =
                rd_kafka_produceva(self.client.client().native_ptr(), arguments.as_ptr(), arguments.len());
            if !error.is_null() {
                message.err = rd_kafka_error_code(error);
                rd_kafka_error_destroy(error);
                if !headers.is_null() {
                    rd_kafka_headers_destroy(headers);
                }
            }
        }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.linger.stop();
        for (_, topic) in self.topics.get_mut() {
            // SAFETY: the handle is ours, and goes before its client does.
            unsafe { rd_kafka_topic_destroy(topic.as_ptr()) }
        }
    }
}

pub(crate) fn all_failed(batch: RecordBatch, error: RDKafkaErrorCode) -> Report {
    let failed = (0..batch.len()).map(|index| (index, error)).collect();
    (batch, failed)
}

/// The partition that Java's client picks for `key`, out of `count`.
pub(crate) fn murmur2_partition(key: &[u8], count: NonZeroU16) -> i32 {
    let (none, count) = (ptr::null_mut(), count.get().into());
    // SAFETY: it reads only the key, and divides by the count.
    unsafe { rd_kafka_msg_partitioner_murmur2(ptr::null(), address(key), key.len(), count, none, none) }
}

/// Never null, which keeps an empty key or value apart from an absent one.
fn address(bytes: &[u8]) -> *mut c_void {
    bytes.as_ptr().cast_mut().cast()
}

fn message(record: &[u8], ticket: &Ticket, partition: i32) -> rd_kafka_message_t {
    rd_kafka_message_t {
        err: NO_ERROR,
        rkt: ptr::null_mut(),
        partition,
        payload: address(record),
        len: record.len(),
        key: ptr::null_mut(),
        key_len: 0,
        offset: 0,
        _private: ptr::from_ref(ticket).cast_mut().cast(),
    }
}
