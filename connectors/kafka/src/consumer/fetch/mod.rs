//! Fetching any number of partitions within one budget, on a thread of its own.
//!
//! librdkafka fetches only while its one queue is empty, and the queue is emptied only as fast as the
//! memory pool has room for batches. Half of the pool stands for those, and half for what librdkafka
//! holds: one answer that is being copied, and the next. A source that stalls gives its batches back.

mod copy;
mod feed;
mod inbox;
mod pump;
mod sizing;
mod turns;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Thread};

use sluicebox_record::{Pool, ServiceHealth, TopicPartition};

pub(super) use inbox::{End, Inbox};

use super::native::{Client, Queue};
use feed::Feed;
use pump::Pump;

/// The thread ends when this is dropped.
pub(super) struct Fetcher {
    feeds: Sender<Feed>,
    thread: Thread,
}

impl Fetcher {
    pub(super) fn start(client: Arc<Client>, memory: Pool, health: ServiceHealth) -> io::Result<Self> {
        let (feeds, orders) = mpsc::channel();
        let run = move || Pump::new(Queue::new(client), memory, health).run(&orders);
        let thread = thread::Builder::new().name("kafka-fetch".into()).spawn(run)?.thread().clone();
        Ok(Self { feeds, thread })
    }

    /// Fetches from `offset` up to `end`, in place of any earlier order for the partition.
    pub(super) fn fetch(&self, partition: TopicPartition, offset: u64, end: Option<u64>) -> Arc<Inbox> {
        let inbox = Arc::new(Inbox::new(self.thread.clone()));
        // A feed that nobody takes says so in its inbox.
        drop(self.feeds.send(Feed::new(partition, inbox.clone(), offset, end.unwrap_or(u64::MAX))));
        self.thread.unpark();
        inbox
    }
}
