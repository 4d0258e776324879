//! Produces record batches to Kafka and consumes them, on librdkafka.
//!
//! A [`Cluster`] holds the client settings. [`Topic::open`] checks a topic, and its
//! [`flow`](Topic::flow) emits what became of each batch once the brokers have acknowledged it.
//! A [`Consumer`] emits an [`Assignment`] for each partition, whose source reads it from any offset.
//! [`changelog`] turns a partition of upserts into every change of its rows.
//! A [`Fleet`] shares work among workers, and produces its records exactly once.

mod admin;
mod changelog;
#[allow(unsafe_code)]
mod client;
mod cluster;
mod consumer;
mod deliver;
mod describe;
mod error;
mod fleet;
mod flow;
mod grouping;
mod inspect;
mod lane;
mod linger;
#[allow(unsafe_code)]
mod native;
#[allow(unsafe_code)]
mod request;
mod rotation;
mod screen;
mod security;
#[allow(unsafe_code)]
mod tokens;
mod topic;
mod watch;

pub use changelog::{Changelogs, Forgets, RowSpace, changelog};
pub use cluster::{Cluster, check_property};
pub use consumer::{
    Assignment, Consumer, ConsumerOptions, InvalidStart, Lag, LagMeter, Revocation, Start, Topics,
};
pub use describe::{Administrator, TopicDescription};
pub use error::{ConsumeError, FleetError, PropertyError, TopicError};
pub use fleet::{Fleet, FleetOptions, Snapshot, Step, Stopped, Task, Unfinished, Work};
pub use flow::Delivered;
pub use inspect::{Inspector, Operation, Standing};
pub use security::{Mechanism, Pem, Sasl, Security, Tls};
pub use tokens::{Token, Tokens};
pub use topic::{Topic, TopicOptions};
