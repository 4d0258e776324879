//! Sluicebox's ready-made graphs, and the pipeline file that describes them. Wiring, not I/O.
//!
//! [`Config::parse`] reads a pipeline file, and a [`Worker`] runs its pipelines until it is told to
//! stop. A [`Job`] is the same work on a prefix or a folder, and ends.
//!
//! | For | See |
//! |---|---|
//! | a queue, a polled bucket or a stream into Kafka | `ingest`, `poll`, `kinesis` |
//! | each object | `copy`, `exactly_once` |
//! | Kafka into files or a table | `consume`, then `archive` or `postgres` |
//! | jobs that end | `bounded`, `restore`, `repair` |
//! | options, and the plans made of them | `config`; `connect` for a connector's files |

// Without the feature a stream's options are still read, in order to be refused.
#![cfg_attr(not(feature = "kinesis"), allow(dead_code, unused_imports))]

mod archive;
mod backup;
mod bounded;
mod check;
mod config;
mod connect;
mod consume;
mod contact;
mod copy;
mod counters;
mod decode;
mod encode;
mod error;
mod exactly_once;
mod ingest;
#[cfg(feature = "kinesis")]
mod kinesis;
mod poll;
#[cfg(feature = "postgres")]
mod postgres;
mod repair;
mod restore;
mod status;
mod worker;

pub use archive::{Offsets, OffsetsError, PartitionOffsets, Partitions, Target};
pub use backup::ManifestError;
pub use bounded::{Job, Progress};
pub use check::{Check, Observation, Verdict};
pub use config::{
    Argument, Config, ConfigError, JobConfig, Kind, OptionInfo, Process, catalogue, json_schema,
};
pub use connect::{Connector, ConnectorFiles, Remark, look_up, read_settings};
pub use contact::first_contact;
pub use counters::{Counter, Counters};
pub use error::RunError;
pub use repair::{
    Audited, Backfill, Backfilled, Finding, Fix, Letter, LetterCount, LetterFilter, Maintenance, Replayed,
    State, Stored,
};
pub use sluicebox_archive::{Gap, Moved, Problem, Repair, Standing};
pub use status::{Monitor, report};
pub use worker::Worker;
