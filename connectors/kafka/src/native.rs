//! The only unsafe code: handing librdkafka a whole batch, uncopied, and counting its reports.
//!
//! Every record of a batch carries a pointer to its ticket in one [`InFlight`], which owns the bytes.
//! librdkafka reports each record that it accepted exactly once, and reads its value only before
//! that, so the last report may free them. It copies keys and headers.

use std::ffi::{CString, c_void};
use std::num::NonZeroU16;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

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
use rdkafka::producer::{DeliveryResult, Producer as _, ProducerContext, PurgeConfig, ThreadedProducer};
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as NO_ERROR;
use rdkafka::types::RDKafkaTopic;
use sluicebox_record::{Label, RecordBatch};

use crate::client::{ClientConfig, SignedIn};
use crate::linger;
use crate::watch::Symptoms;

/// In place of a partition, leaves the choice to the `partitioner` property.
const BY_KEY: i32 = -1;
/// The flag by which each record of a batch names its own partition.
const OWN_PARTITIONS: i32 = 0x8;

/// A batch that has been reported on, and the index and error of each record that failed, in order.
pub(crate) type Report = (RecordBatch, Vec<(usize, RDKafkaErrorCode)>);

/// A producer, and its handles of the topics that it has sent to.
pub(crate) struct Producer {
    topics: Mutex<Vec<(String, NonNull<RDKafkaTopic>)>>,
    /// Has a clone for each batch that has not been reported on.
    reporting: Arc<()>,
    /// Wakes the thread that keeps `linger.ms`.
    queued: SyncSender<()>,
    pub(crate) moment: linger::Moment,
    client: SignedIn<ThreadedProducer<Symptoms>>,
}

// SAFETY: librdkafka's topic handles may be used from any thread.
unsafe impl Send for Producer {}
// SAFETY: as above, also at the same time.
unsafe impl Sync for Producer {}

impl Producer {
    /// `scatters` says whether it will have records for many partitions at a time.
    pub(crate) fn new(config: &ClientConfig, scatters: bool, symptoms: Symptoms) -> KafkaResult<Arc<Self>> {
        let (mut config, (queued, wakes)) = (config.clone(), sync_channel(1));
        let linger = if scatters { None } else { linger::take_over(&mut config) };
        let client = config.create_with_context(symptoms)?;
        let (topics, reporting, moment) = Default::default();
        let producer = Arc::new(Self { topics, reporting, queued, moment, client });
        if let Some(linger) = linger {
            let (thread, kept) =
                (thread::Builder::new().name("kafka-linger".into()), Arc::downgrade(&producer));
            let spawned = thread.spawn(move || linger::keep(linger, &kept, &wakes));
            spawned.map_err(|error| KafkaError::ClientCreation(error.to_string()))?;
        }
        Ok(producer)
    }

    /// For its transactions. Records go through [`send`](Self::send) alone.
    pub(crate) fn transactional(&self) -> &impl rdkafka::producer::Producer<Symptoms> {
        &*self.client
    }

    /// Whether any batch has yet to be reported on.
    pub(crate) fn is_reporting(&self) -> bool {
        Arc::strong_count(&self.reporting) > 1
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
        let reporting = self.reporting.clone();
        let done = move |report| {
            done(report);
            drop(reporting);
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
        _ = self.queued.try_send(());
        let mut all_taken = true;
        for (refused, ticket) in messages.iter().zip(tickets).filter(|(message, _)| message.err != NO_ERROR) {
            // It gets no report, so its share ends here.
            Share(ticket.into()).fail(refused.err.into());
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
        let mut obstacle = None;
        for (message, label) in messages.iter_mut().zip(labels) {
            match obstacle {
                Some(error) => message.err = error,
                None => self.queue_one(topic, message, label),
            }
            // No record may overtake one that will be sent again.
            if message.err != NO_ERROR
                && RDKafkaErrorCode::from(message.err) != RDKafkaErrorCode::MessageSizeTooLarge
            {
                obstacle = Some(message.err);
            }
        }
    }

    fn queue_one(&self, topic: NonNull<RDKafkaTopic>, message: &mut rd_kafka_message_t, label: Label<'_>) {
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
        let timestamp = label.timestamp().map_or(0, |timestamp| timestamp.max(1));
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

/// Points to its batch. Its own address tells which record it stands for.
type Ticket = AtomicPtr<InFlight>;

struct InFlight {
    batch: RecordBatch,
    /// One for each record, and a last one that keeps the batch alive while it is being queued.
    tickets: Vec<Ticket>,
    shares: AtomicUsize,
    failed: Mutex<Vec<(usize, RDKafkaErrorCode)>>,
    done: Done,
}

type Done = Box<dyn FnOnce(Report) + Send>;

impl InFlight {
    fn report(self) {
        let mut failed = self.failed.into_inner();
        failed.sort_unstable_by_key(|&(index, _)| index);
        (self.done)((self.batch, failed));
    }
}

/// Like an `Arc` whose count was set once for the whole batch.
pub(crate) struct Share(NonNull<Ticket>);

// SAFETY: `InFlight` is `Send`, and `Sync` but for `done`, which only the last share touches. A share
// is only a counted reference to it.
unsafe impl Send for Share {}
// SAFETY: as above.
unsafe impl Sync for Share {}

impl Share {
    /// The sender's share. Each record's is owed until it has been reported or refused.
    fn first(batch: RecordBatch, done: Done) -> Self {
        let count = batch.len();
        let (tickets, shares) =
            ((0..=count).map(|_| Ticket::default()).collect(), AtomicUsize::new(count + 1));
        let owner =
            Box::into_raw(Box::new(InFlight { batch, tickets, shares, failed: Mutex::default(), done }));
        // SAFETY: it was just allocated.
        let tickets = unsafe { &(*owner).tickets };
        tickets.iter().for_each(|ticket| ticket.store(owner, Ordering::Relaxed));
        Self(NonNull::from(&tickets[count]))
    }

    fn owner(&self) -> *mut InFlight {
        // SAFETY: tickets are freed only when no share is left.
        unsafe { self.0.as_ref() }.load(Ordering::Relaxed)
    }

    fn get(&self) -> &InFlight {
        // SAFETY: as above.
        unsafe { &*self.owner() }
    }

    fn fail(self, error: RDKafkaErrorCode) {
        let InFlight { tickets, failed, .. } = self.get();
        let index = (self.0.addr().get() - tickets.as_ptr().addr()) / size_of::<Ticket>();
        failed.lock().push((index, error));
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.get().shares.fetch_sub(1, Ordering::AcqRel) == 1 {
            // SAFETY: this was the last share of the box that `first` leaked.
            unsafe { Box::from_raw(self.owner()) }.report();
        }
    }
}

impl IntoOpaque for Share {
    fn into_ptr(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).0.as_ptr().cast()
    }

    unsafe fn from_ptr(pointer: *mut c_void) -> Self {
        // SAFETY: `send` is the only way to produce, and gives every record its ticket's address.
        Self(unsafe { NonNull::new_unchecked(pointer.cast()) })
    }
}

impl ProducerContext for Symptoms {
    type DeliveryOpaque = Share;

    fn delivery(&self, result: &DeliveryResult<'_>, share: Share) {
        if let Err((error, _)) = result {
            share.fail(error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Unknown));
        }
    }
}
