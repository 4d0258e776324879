//! `linger.ms`, kept by a thread of ours.
//!
//! librdkafka has one request in flight for each partition, and its thread spins while records that have
//! lingered their time wait behind that. A slow or distant broker would cost a core. So it is told to linger
//! for long, and is asked at each interval, for a moment, to send what it can.
//!
//! A moment is enough for only a few requests, and each partition takes its own. So where records are
//! scattered over many partitions, lingering is left to librdkafka.

use std::sync::Weak;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use tokio::sync::RwLock;

use crate::client::ClientConfig;
use crate::native::Producer;

/// Long enough for librdkafka's threads to wake. One that misses it has the next.
pub(crate) const MOMENT: Duration = Duration::from_millis(1);
/// Below this, the moments would be much of the time.
const SHORTEST_MS: u64 = 10;
const LONG_MS: u64 = 2000;

/// A record that is queued during a moment waits behind the request just sent, and librdkafka spins
/// for the rest of it. Small batches come so often that one nearly always would.
#[derive(Default)]
pub(crate) struct Moment(RwLock<()>);

impl Moment {
    /// Above this, a batch is part of a stream that waiting would slow down.
    pub(crate) const SMALL_BATCH: usize = 32 << 10;

    pub(crate) async fn sit_out(&self) {
        drop(self.0.read().await);
    }
}

/// Lengthens the linger in `config`, and gives what it was. It has to stay well within the timeouts.
pub(crate) fn take_over(config: &mut ClientConfig) -> Option<Duration> {
    let millis = |name| config.get(name).and_then(|value| value.parse::<u64>().ok());
    let timeouts = ["message.timeout.ms", "transaction.timeout.ms"].into_iter().filter_map(millis);
    let long = timeouts.filter(|&timeout| timeout > 0).fold(LONG_MS, |long, timeout| long.min(timeout / 4));
    let linger = millis("linger.ms").filter(|linger| (SHORTEST_MS..long).contains(linger))?;
    config.set("linger.ms", long.to_string());
    Some(Duration::from_millis(linger))
}

/// Runs until the producer is dropped, and sleeps while it has no records.
pub(crate) fn keep(linger: Duration, producer: &Weak<Producer>, queued: &Receiver<()>) {
    for () in queued {
        loop {
            thread::sleep(linger);
            let Some(producer) = producer.upgrade().filter(|it| it.is_reporting()) else { break };
            let _under_way = producer.moment.0.blocking_write();
            producer.hurry(MOMENT);
        }
    }
}
