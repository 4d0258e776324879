//! The consumer's unsafe code: what librdkafka offers and its Rust wrapper does not.

mod describe;
mod members;
mod message;
mod queue;

use rdkafka::consumer::{BaseConsumer, ConsumerContext};

pub(super) use describe::{TopicFacts, describe_topics};
pub(super) use members::count_members;
pub(super) use message::{Message, Place};
pub(super) use queue::{Key, Queue};

use crate::client::SignedIn;
use crate::watch::Symptoms;

pub(super) type Client = SignedIn<BaseConsumer<Symptoms>>;

impl ConsumerContext for Symptoms {}
