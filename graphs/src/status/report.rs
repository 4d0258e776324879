//! What a [`Monitor`](crate::Monitor) reports. As JSON, this is `/status`. Sizes are in bytes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use crate::counters::Totals;

/// One worker.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Status {
    /// Its release.
    pub version: String,
    /// Whether it is able to work.
    pub ready: bool,
    /// When this was read, by its own clock.
    pub time: Timestamp,
    /// When it started.
    pub started: Timestamp,
    /// What it takes of the machine.
    pub process: Usage,
    /// The parts of its memory budget.
    pub pools: Vec<PoolUse>,
    /// Waits before another attempt at anything.
    pub retries: u64,
    /// In the order of their names.
    pub pipelines: Vec<PipelineStatus>,
    /// Recent warnings and errors, newest first. Whoever keeps the log adds them.
    pub errors: Vec<Logged>,
}

/// What a process takes of the machine. The optional figures need Linux.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Usage {
    /// The `memory` setting in force.
    pub memory_limit: u64,
    /// Its resident set.
    pub resident: Option<u64>,
    /// Its file descriptors.
    pub open_files: Option<u64>,
    /// User and system time so far.
    pub cpu_seconds: Option<f64>,
    /// The cores that it may use.
    pub cores: u64,
    /// How many it kept busy while its activity was watched.
    pub cores_busy: Option<f64>,
}

/// One pool of the memory budget.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PoolUse {
    /// What it is for.
    pub name: String,
    /// Reserved now.
    pub used: u64,
    /// Its size.
    pub capacity: u64,
}

/// One pipeline.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PipelineStatus {
    /// Its name in the file.
    pub name: String,
    /// How it is doing, in a word.
    pub condition: Condition,
    /// What it has done since the worker started.
    pub totals: Totals,
    /// For how long it has had work, or a failing service, and moved nothing.
    pub seconds_since_progress: f64,
    /// The services that it uses.
    pub services: Vec<Service>,
    /// How many objects are being read.
    pub objects_in_flight: u64,
    /// The first few of them, oldest first.
    pub oldest_objects: Vec<ObjectInFlight>,
    /// From a queue: the time since the oldest message held was sent.
    pub queue_age_seconds: Option<f64>,
    /// Exactly once into Kafka: the objects that no worker has started.
    pub backlog: Option<u64>,
    /// From Kafka: the partitions that this worker has.
    pub partitions: Vec<PartitionLag>,
    /// From Kinesis: the shards that this worker reads, furthest behind first.
    #[serde(default)]
    pub shards: Vec<ShardLag>,
    /// What its graphs did while they were watched.
    pub activity: Option<Activity>,
}

/// How a pipeline is doing: the first of these that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    /// It has been told to stop.
    Draining,
    /// A service that it needs is failing.
    Failing,
    /// It is connecting.
    Starting,
    /// It has work, and has moved nothing for half a minute.
    Stalled,
    /// It has work, or has just had some.
    Working,
    /// It has none.
    Idle,
}

/// A service that a pipeline uses.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Service {
    /// Such as `kafka`.
    pub name: String,
    /// Whether its failure makes the worker not ready.
    pub essential: bool,
    /// Why it is failing, if it is.
    pub problem: Option<String>,
    /// For how long it has been.
    pub failing_seconds: f64,
    /// How often it has begun to fail.
    pub outages: u64,
}

/// An object that is being read.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ObjectInFlight {
    /// Its URL, as logs show it.
    pub object: String,
    /// Since it was started.
    pub seconds: f64,
    /// Of its size.
    pub fetched: u64,
    /// Known once the store has answered.
    pub size: Option<u64>,
}

/// What is left to do in a partition, in offsets.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PartitionLag {
    /// The topic.
    pub topic: String,
    /// The partition's number.
    pub partition: i32,
    /// Not yet read.
    pub lag: u64,
    /// Read, and not yet in a visible file.
    pub uncommitted: u64,
}

/// How far the reading of a shard is behind.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ShardLag {
    /// The shard's id.
    pub shard: String,
    /// What the last reply said, and the time since.
    pub seconds_behind: f64,
}

/// What a pipeline's graphs did in about a second.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Activity {
    /// One sentence on what holds the pipeline up.
    pub summary: String,
    /// The stage that the rest waited for most.
    pub waiting_for: Option<String>,
    /// Records found.
    pub records_per_second: f64,
    /// Of objects read and files written.
    pub bytes_per_second: f64,
    /// The pipeline's own graph.
    pub outer: Picture,
    /// The graphs for its objects or partitions, added up. Empty until the first has run.
    pub inner: Picture,
}

/// A graph, or several of one kind.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Picture {
    /// How many are running.
    pub runs: u64,
    /// Upstream first.
    pub stages: Vec<Stage>,
    /// Between them.
    pub edges: Vec<Edge>,
}

/// A named part of a graph.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Stage {
    /// Such as `download`.
    pub name: String,
    /// The part of the time, from 0 to 1, for which the pipeline waited for it.
    pub share: f64,
    /// Whether a service that it needs is failing.
    pub failing: bool,
    /// Whether it runs the inner graphs.
    pub runs_inner: bool,
}

/// The way from one stage to the next.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Edge {
    /// The upstream stage.
    pub from: String,
    /// The downstream stage.
    pub to: String,
    /// What is counted, such as `bytes`.
    pub unit: String,
    /// Since the worker started.
    pub total: u64,
    /// While it was watched.
    pub per_second: f64,
}

/// A line of the log.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Logged {
    /// When it was written.
    pub time: Timestamp,
    /// What happened.
    pub message: String,
    /// To what, and why.
    pub fields: BTreeMap<String, String>,
}
