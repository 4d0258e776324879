//! Sluicebox's ready-made graphs, and the pipeline file that describes them. Wiring, not I/O.
//!
//! [`Config::parse`] reads a pipeline file, and a [`Worker`] runs its pipelines until it is told to
//! stop. The graph from SQS to Kafka is in `ingest`.

mod config;
mod counters;
mod encode;
mod ingest;
mod worker;

pub use config::{Config, ConfigError};
pub use worker::{Readiness, RunError, Worker};
