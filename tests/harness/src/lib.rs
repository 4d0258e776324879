//! What the end-to-end tests, the benchmarks and the demo share.
//!
//! Everything here blocks, and panics when a service does not do as it is asked: a broken set-up
//! is never a result. Buckets, queues, topics and processes clean up when they are dropped.
//!
//! ```no_run
//! use sluicebox_harness::{PipelineFile, Services, Tally, Worker, logs, notification};
//!
//! let services = Services::from_env();
//! let (bucket, queue, topic) = (services.bucket(), services.queue(30), services.kafka.topic(4));
//! let object = bucket.put("a.log.gz", logs::gzip(&logs::lines(0, 1000)));
//! queue.send(&notification::direct([&object]));
//!
//! let file = PipelineFile::new(&services.kafka.brokers, &queue.url, &topic.name);
//! let mut worker = Worker::start(&file, &services.aws);
//! worker.wait_until("the queue is empty", || queue.is_empty());
//! worker.stop();
//! Tally::new([1000]).read(&topic).assert_exactly_once();
//! ```

mod broker;
mod bucket;
mod kafka;
mod ledger;
pub mod logs;
pub mod notification;
mod pipeline_file;
mod postgres;
mod process;
pub mod proxy;
mod queue;
mod registry;
mod scratch;
pub mod secure;
pub mod server;
mod services;
mod stream;
mod tally;
mod worker;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use broker::PrivateBroker;
pub use bucket::{Bucket, Object};
pub use kafka::{Kafka, Topic, TopicReader, TopicRecord};
pub use ledger::Ledger;
pub use pipeline_file::PipelineFile;
pub use postgres::Database;
pub use process::{Process, cpu_time_of, peak_rss_of};
pub use queue::{Depth, Queue};
pub use registry::SchemaRegistry;
pub use scratch::Scratch;
pub use services::{AwsEndpoints, Services};
pub use stream::Stream;
pub use tally::Tally;
use tokio::runtime::Runtime;
pub use worker::{Counters, Worker};
pub use xtask::process::free_port;

/// How long a wait lasts before it counts as a hang.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// The runtime of the clients and the proxies, which go on working while their caller blocks.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("start tokio"));
    &RUNTIME
}

/// Runs a future on [`runtime`] and waits for it.
pub fn block_on<F: Future>(future: F) -> F::Output {
    runtime().block_on(future)
}

/// A fresh name that is valid for a bucket, a queue and a topic.
pub fn unique_name(kind: &str) -> String {
    format!("{kind}-{:012x}", fastrand::u64(..1 << 48))
}

/// Polls `condition` and tells whether it came true within `limit`.
pub fn holds_within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    true
}

/// Polls `condition` until it holds, and panics after [`PATIENCE`].
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_within(PATIENCE, condition), "gave up waiting until {what}");
}
