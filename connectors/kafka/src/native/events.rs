//! The thread that reads a producer's events. Unlike rdkafka's own, it takes a request's report as a whole,
//! and stops at once.

use std::io;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use rdkafka::bindings::*;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::{ClientContext, IntoOpaque};

use super::shares::Share;
use super::{Client, NO_ERROR};
use crate::client::Native;
use crate::linger::{Linger, Request};
use crate::request::text;
use crate::watch::Symptoms;

/// How soon the thread stops if it misses being woken for that.
const POLL_MS: i32 = 1000;

/// Reads events until it is dropped.
pub(super) struct Listener {
    queue: Arc<Queue>,
    thread: Option<JoinHandle<()>>,
}

struct Queue {
    native: NonNull<rd_kafka_queue_t>,
    stopped: AtomicBool,
    _client: Arc<Client>,
}

// SAFETY: librdkafka's queues may be used from any thread.
unsafe impl Send for Queue {}
// SAFETY: as above, also at the same time.
unsafe impl Sync for Queue {}

impl Listener {
    pub(super) fn start(client: &Arc<Client>, symptoms: Symptoms, linger: Arc<Linger>) -> io::Result<Self> {
        // SAFETY: the client is alive, and is kept for as long as the handle.
        let native = NonNull::new(unsafe { rd_kafka_queue_get_main(client.native()) });
        let native = native.expect("a client has a main queue");
        let queue = Arc::new(Queue { native, stopped: AtomicBool::new(false), _client: client.clone() });
        let read = queue.clone();
        let thread = thread::Builder::new().name("kafka-reports".into());
        Ok(Self { queue, thread: Some(thread.spawn(move || read.serve(&symptoms, &linger))?) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.queue.stopped.store(true, Ordering::Release);
        // SAFETY: the queue is alive.
        unsafe { rd_kafka_queue_yield(self.queue.native.as_ptr()) };
        // A report may be the last to hold its producer.
        if let Some(thread) = self.thread.take().filter(|it| it.thread().id() != thread::current().id()) {
            drop(thread.join());
        }
    }
}

impl Queue {
    fn serve(&self, symptoms: &Symptoms, linger: &Linger) {
        while !self.stopped.load(Ordering::Acquire) {
            // SAFETY: the queue is alive. Each event is read as what it is, once, and is then destroyed.
            unsafe {
                let event = rd_kafka_queue_poll(self.native.as_ptr(), POLL_MS);
                if event.is_null() {
                    continue;
                }
                match rd_kafka_event_type(event) {
                    RD_KAFKA_EVENT_DR => linger.note_answer(&end_shares(event)),
                    RD_KAFKA_EVENT_LOG => log(event, symptoms),
                    RD_KAFKA_EVENT_ERROR => {
                        let error = KafkaError::Global(rd_kafka_event_error(event).into());
                        symptoms.error(error, text(rd_kafka_event_error_string(event)).trim());
                    }
                    RD_KAFKA_EVENT_STATS => symptoms.stats_raw(text(rd_kafka_event_stats(event)).as_bytes()),
                    _ => {}
                }
                rd_kafka_event_destroy(event);
            }
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and goes before its client does.
        unsafe { rd_kafka_queue_destroy(self.native.as_ptr()) }
    }
}

/// Ends the shares of a report's records, those of neighbours together.
///
/// # Safety
/// `event` is a delivery report that has not been read.
unsafe fn end_shares(event: *mut rd_kafka_event_t) -> Request {
    let (mut request, mut run) = (Request::default(), None::<Share>);
    // SAFETY: messages live as long as their event. Each has a ticket, whose share is taken once.
    unsafe {
        while let Some(message) = rd_kafka_event_message_next(event).as_ref() {
            if request.records == 0 {
                request.broker = rd_kafka_message_broker_id(message);
                request.partition = (message.rkt.addr(), message.partition);
            }
            request.records += 1;
            request.bytes += message.len + message.key_len;
            if message.err != NO_ERROR {
                Share::from_ptr(message._private).fail(message.err.into());
            } else if !run.as_mut().is_some_and(|run| run.extend(message._private)) {
                request.is_spread |= run.insert(Share::from_ptr(message._private)).get().is_spread;
            }
        }
    }
    request
}

/// # Safety
/// `event` is alive.
unsafe fn log(event: *mut rd_kafka_event_t, symptoms: &Symptoms) {
    let (mut facility, mut message, mut level) = (ptr::null(), ptr::null(), 0);
    // SAFETY: on success both texts are set, and live as long as the event.
    unsafe {
        if rd_kafka_event_log(event, &mut facility, &mut message, &mut level) == 0 {
            let level = match level {
                ..=3 => RDKafkaLogLevel::Error,
                4 => RDKafkaLogLevel::Warning,
                5 => RDKafkaLogLevel::Notice,
                6 => RDKafkaLogLevel::Info,
                _ => RDKafkaLogLevel::Debug,
            };
            symptoms.log(level, text(facility).trim(), text(message).trim());
        }
    }
}
