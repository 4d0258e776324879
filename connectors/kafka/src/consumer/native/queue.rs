//! One queue into which librdkafka fetches any number of partitions.
//!
//! Partitions are started at an offset and stopped, never paused or sought, so that what is taken
//! after a start always begins at that offset.

use std::collections::{HashMap, VecDeque};
use std::ffi::{CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::thread::{self, Thread};

use rdkafka::bindings::*;
use rdkafka::consumer::Consumer as _;
use sluicebox_record::{BatchBuilder, TopicPartition};

use super::{Client, Message};

/// Names a partition as its messages do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(super) topic: usize,
    pub(super) partition: i32,
}

/// It unparks the thread that made it whenever it stops being empty.
pub(crate) struct Queue {
    queue: *mut rd_kafka_queue_t,
    /// By their addresses.
    topics: HashMap<usize, NonNull<rd_kafka_topic_t>>,
    keys: HashMap<Arc<str>, usize>,
    taken: VecDeque<Message>,
    _thread: Box<Thread>,
    client: Arc<Client>,
}

unsafe extern "C" fn unpark(_: *mut rd_kafka_t, thread: *mut c_void) {
    // SAFETY: the queue keeps the thread's handle until it has turned these calls off.
    unsafe { &*thread.cast::<Thread>() }.unpark();
}

impl Queue {
    /// `client` must have no group.
    pub(crate) fn new(client: Arc<Client>) -> Self {
        let thread = Box::new(thread::current());
        // SAFETY: the client and the box outlive the queue.
        let queue = unsafe {
            let queue = rd_kafka_queue_new(client.client().native_ptr());
            rd_kafka_queue_cb_event_enable(queue, Some(unpark), ptr::from_ref(&*thread).cast_mut().cast());
            queue
        };
        let (topics, keys, taken) = Default::default();
        Self { queue, topics, keys, taken, _thread: thread, client }
    }

    /// None for a name that no topic can have.
    pub(crate) fn key(&mut self, TopicPartition { topic, partition }: &TopicPartition) -> Option<Key> {
        if !self.keys.contains_key(topic) {
            let name = CString::new(&**topic).ok()?;
            // SAFETY: the client is alive, the name is copied, and no configuration means the default.
            let handle =
                NonNull::new(unsafe { rd_kafka_topic_new(self.native(), name.as_ptr(), ptr::null_mut()) })?;
            self.keys.insert(topic.clone(), handle.addr().get());
            self.topics.insert(handle.addr().get(), handle);
        }
        Some(Key { topic: self.keys[topic], partition: *partition })
    }

    /// Starts fetching a partition that is stopped, and says whether that worked.
    pub(crate) fn start(&self, key: Key, offset: u64) -> bool {
        let offset = i64::try_from(offset).unwrap_or(i64::MAX);
        // SAFETY: the handles are alive.
        unsafe { rd_kafka_consume_start_queue(self.topic(key), key.partition, offset, self.queue) == 0 }
    }

    /// Stops fetching a partition that was started. What has not been taken of it never will be.
    pub(crate) fn stop(&self, key: Key) {
        // SAFETY: the handle is alive.
        unsafe { rd_kafka_consume_stop(self.topic(key), key.partition) };
    }

    /// The partition's high watermark as of its last fetch.
    pub(crate) fn high_watermark(&self, key: Key) -> u64 {
        let (mut low, mut high) = (0, 0);
        // SAFETY: the handles are alive, and the name lives as long as the topic's.
        unsafe {
            let name = rd_kafka_topic_name(self.topic(key));
            rd_kafka_get_watermark_offsets(self.native(), name, key.partition, &mut low, &mut high);
        }
        high.max(0) as u64
    }

    /// Sets how many bytes, as they are stored, the next fetches ask a broker for.
    pub(crate) fn set_fetch_size(&self, bytes: usize) {
        let value = CString::new(bytes.to_string()).expect("digits hold no zero byte");
        // SAFETY: librdkafka has no call to change a running client's settings. This one is an aligned
        // integer that is stored whole and that each fetch reads anew, and any value of it is valid.
        // Only this thread writes to the settings.
        unsafe {
            let settings = rd_kafka_conf(self.native()).cast_mut();
            rd_kafka_conf_set(settings, c"fetch.max.bytes".as_ptr(), value.as_ptr(), ptr::null_mut(), 0);
        }
    }

    /// Moves messages to [`taken`](Self::taken) without waiting, and says whether none is left behind.
    pub(crate) fn take(&mut self) -> bool {
        const MOST: usize = BatchBuilder::RECORDS;
        let mut messages = Vec::from(std::mem::take(&mut self.taken));
        messages.reserve(MOST);
        // SAFETY: there is room for `MOST` pointers, which is what messages are, and `count` are written.
        let count = unsafe {
            let room = messages.spare_capacity_mut().as_mut_ptr().cast();
            let count = rd_kafka_consume_batch_queue(self.queue, 0, room, MOST).max(0) as usize;
            messages.set_len(messages.len() + count);
            count
        };
        self.taken = messages.into();
        count < MOST
    }

    pub(crate) fn taken(&self) -> &VecDeque<Message> {
        &self.taken
    }

    /// Drops the first `count` that were taken.
    pub(crate) fn release(&mut self, count: usize) {
        self.taken.drain(..count);
    }

    /// Drops those of one partition.
    pub(crate) fn discard(&mut self, key: Key) {
        self.taken.retain(|message| message.origin() != key);
    }

    fn native(&self) -> *mut rd_kafka_t {
        self.client.client().native_ptr()
    }

    fn topic(&self, key: Key) -> *mut rd_kafka_topic_t {
        self.topics[&key.topic].as_ptr()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.taken.clear();
        // SAFETY: the handles are ours, and go before their client does.
        unsafe {
            rd_kafka_queue_cb_event_enable(self.queue, None, ptr::null_mut());
            rd_kafka_queue_destroy(self.queue);
            self.topics.values().for_each(|topic| rd_kafka_topic_destroy(topic.as_ptr()));
        }
    }
}
