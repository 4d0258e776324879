//! Waiting out what goes wrong with a request, and reporting it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicebox_aws::Failure;
use sluicebox_record::{Backoff, Health, Impact, ServiceHealth};
use tokio::time::sleep;

use crate::KinesisError;

const THROTTLING: &[&str] =
    &["ProvisionedThroughputExceededException", "LimitExceededException", "KMSThrottlingException"];
/// A shard that has throttled a call does so for a second.
const REST: Duration = Duration::from_secs(1);
/// Other consumers share a shard's limits, so throttling is no outage until it has lasted this long.
const STARVED: Duration = Duration::from_secs(30);

/// How a stream's requests are doing. One shard's success does not hide another's failure.
pub(crate) struct Troubles {
    stream: String,
    health: ServiceHealth,
    failing: Mutex<usize>,
    /// Whether a person waits, so that a refusal is final.
    attended: bool,
}

/// The attempts at one thing. Its failure is reported until it is dropped.
pub(crate) struct Retry<'a> {
    troubles: &'a Troubles,
    backoff: Backoff,
    began: Instant,
    is_reported: bool,
}

impl Troubles {
    pub(crate) fn new(stream: &str, health: &Health, attended: bool) -> Self {
        let health = health.service("kinesis", Impact::Report);
        Self { stream: stream.to_owned(), health, failing: Mutex::new(0), attended }
    }

    pub(crate) fn retry(&self) -> Retry<'_> {
        Retry { troubles: self, backoff: Backoff::default(), began: Instant::now(), is_reported: false }
    }
}

impl Retry<'_> {
    /// Waits until it is time for the next attempt.
    pub(crate) async fn after(&mut self, failure: Failure) -> Result<(), KinesisError> {
        let is_throttled = is_throttling(&failure);
        if self.troubles.attended && !is_throttled && !failure.is_outage() {
            return Err(KinesisError::Refused(self.troubles.stream.clone(), failure));
        }
        if !is_throttled || self.began.elapsed() >= STARVED {
            let mut failing = self.troubles.failing.lock();
            *failing += usize::from(!std::mem::replace(&mut self.is_reported, true));
            self.troubles.health.failing(format_args!("stream `{}`: {failure}", self.troubles.stream));
        }
        sleep(self.backoff.next_delay() + if is_throttled { REST } else { Duration::ZERO }).await;
        Ok(())
    }
}

impl Drop for Retry<'_> {
    fn drop(&mut self) {
        if self.is_reported {
            let mut failing = self.troubles.failing.lock();
            *failing -= 1;
            if *failing == 0 {
                self.troubles.health.working();
            }
        }
    }
}

/// Whether the service only asks for a slower pace.
pub fn is_throttling(failure: &Failure) -> bool {
    THROTTLING.contains(&failure.code.as_str())
}

/// Whether the stream or the shard does not exist.
pub fn is_missing(failure: &Failure) -> bool {
    failure.code == "ResourceNotFoundException"
}
