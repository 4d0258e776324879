//! An SQS source whose messages stay leased until they are acknowledged, and the sink that does so.
//!
//! [`Queue::source`] emits each [`Message`] with a [`Lease`] and keeps it invisible from receipt
//! until the lease ends. A lease that reaches [`Queue::ack_sink`] deletes its message; one that is
//! dropped hands it back to the queue. Run both on a thread that does no heavy work.

mod ack;
mod calls;
mod keeper;
mod lease;
mod probe;
mod send;
mod source;

use std::sync::Arc;

use calls::Client;
pub use lease::Lease;
pub use probe::{QueueProbe, QueueSettings};
use sluicebox_aws::Aws;
use sluicebox_record::{Health, Impact, ServiceHealth};

/// A received message.
#[derive(Debug)]
pub struct Message {
    /// Its text.
    pub body: String,
    /// The claim on it.
    pub lease: Lease,
}

/// A queue and the client for it. Clones share both.
#[derive(Clone)]
pub struct Queue {
    client: Arc<Client>,
    pipeline: Health,
    receiving: ServiceHealth,
    renewing: ServiceHealth,
    deleting: ServiceHealth,
}

impl Queue {
    /// The queue at `url`. It reports to `health`, and receives only while that allows.
    pub fn new(aws: &Aws, url: &str, health: &Health) -> Self {
        Self {
            client: Arc::new(Client::new(aws, url)),
            pipeline: health.clone(),
            receiving: health.service("sqs", Impact::Report),
            renewing: health.service("sqs heartbeats", Impact::Report),
            // Whatever is received meanwhile would come back, and be delivered twice.
            deleting: health.service("sqs acknowledgements", Impact::Trickle),
        }
    }
}

/// The region in a queue's URL, if it is one of Amazon's.
///
/// ```
/// let url = "https://sqs.eu-west-1.amazonaws.com/123456789012/drops";
/// assert_eq!(sluicebox_sqs::region_of(url), Some("eu-west-1"));
/// ```
pub fn region_of(url: &str) -> Option<&str> {
    let (region, domain) = url.strip_prefix("https://sqs.")?.split_once('.')?;
    domain.starts_with("amazonaws.com").then_some(region)
}
