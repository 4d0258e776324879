//! A client for the REST API of Confluent's Schema Registry, which other registries offer too.
//!
//! A [`Registry`] waits out every outage and reports it to [`Health`](sluicebox_record::Health), so a
//! call ends in an answer or a [`Refusal`]. Answers that cannot change are cached.

mod cache;
mod http;
mod options;
mod registry;

pub use options::{InvalidRegistry, RegistryOptions};
pub use registry::{Reference, Refusal, Registry, Schema, Version};
