//! Waiting out what goes wrong with a request, and reporting it.

use std::time::{Duration, Instant};

use sluicebox_aws::Failure;
use sluicebox_record::{Backoff, Health, Impact, Trouble, Troubles};
use tokio::time::sleep;

use crate::KinesisError;

const THROTTLING: &[&str] =
    &["ProvisionedThroughputExceededException", "LimitExceededException", "KMSThrottlingException"];
/// A shard that has throttled a call does so for a second.
const REST: Duration = Duration::from_secs(1);
/// Other consumers share a shard's limits, so throttling is no outage until it has lasted this long.
const STARVED: Duration = Duration::from_secs(30);

/// What the attempts at a stream's requests share. One shard's success does not hide another's failure.
pub(crate) struct Retries {
    stream: String,
    troubles: Troubles,
    /// Whether a person waits, so that a refusal is final.
    attended: bool,
}

/// The attempts at one thing. Its failure is reported until it is dropped.
pub(crate) struct Retry<'a> {
    shared: &'a Retries,
    backoff: Backoff,
    began: Instant,
    trouble: Option<Trouble>,
}

impl Retries {
    pub(crate) fn new(stream: &str, health: &Health, attended: bool) -> Self {
        let troubles = Troubles::new(health.service("kinesis", Impact::Report));
        Self { stream: stream.to_owned(), troubles, attended }
    }

    pub(crate) fn begin(&self) -> Retry<'_> {
        Retry { shared: self, backoff: Backoff::default(), began: Instant::now(), trouble: None }
    }
}

impl Retry<'_> {
    /// Waits until it is time for the next attempt.
    pub(crate) async fn after(&mut self, failure: Failure) -> Result<(), KinesisError> {
        let (Retries { stream, troubles, attended }, is_throttled) = (self.shared, is_throttling(&failure));
        if *attended && !is_throttled && !failure.is_outage() {
            return Err(KinesisError::Refused(stream.clone(), failure));
        }
        if !is_throttled || self.began.elapsed() >= STARVED {
            self.trouble = Some(troubles.report(format_args!("stream `{stream}`: {failure}")));
        }
        sleep(self.backoff.next_delay() + if is_throttled { REST } else { Duration::ZERO }).await;
        Ok(())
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
