//! The programs that are compared, and how to start them.

use std::fmt;
use std::process::Command;

use anyhow::{Result, bail};
use clap::ValueEnum;
use sluicebox_harness::{AwsEndpoints, PipelineFile, Scratch, Worker, free_port};

use crate::packing::Packing;

/// One of the programs that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Contender {
    Sluicebox,
    Pekko,
    Camel,
    Floor,
    /// Sluicebox at its defaults, where the workload has it deliver exactly once
    AtLeastOnce,
}

/// What a contender is to do.
#[derive(Clone, Copy)]
pub struct Task {
    /// Peers have settings for each workload; Sluicebox runs at its defaults.
    pub workload: &'static str,
    pub packing: Packing,
    /// Whether each record's key is its `user`.
    pub keyed: bool,
    pub exactly_once: bool,
}

impl Task {
    pub const fn new(workload: &'static str, packing: Packing) -> Self {
        Self { workload, packing, keyed: false, exactly_once: false }
    }
}

/// What a contender is to connect.
pub struct Job<'a> {
    pub task: Task,
    pub aws: &'a AwsEndpoints,
    pub queue_url: &'a str,
    pub brokers: &'a str,
    pub topic: &'a str,
}

impl Contender {
    /// Those that work on the services.
    pub const WORKERS: &[Self] = &[Self::Sluicebox, Self::Pekko, Self::Camel];
    /// The workers and the floor.
    pub const ALL: &[Self] = &[Self::Sluicebox, Self::Pekko, Self::Camel, Self::Floor];

    /// Whether it is someone else's product. All of those run on the JVM.
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Sluicebox | Self::AtLeastOnce | Self::Floor)
    }

    /// A command that does `job`, and logs `pipeline started` once it receives.
    pub fn command(self, job: &Job, dir: &Scratch) -> Result<Command> {
        match self {
            Self::Floor => bail!("the floor is a loop, not a worker"),
            Self::Sluicebox | Self::AtLeastOnce => sluicebox(job, dir),
            peer => java_peer(&peer.to_string(), job),
        }
    }
}

fn sluicebox(job: &Job, dir: &Scratch) -> Result<Command> {
    let file = dir.path().join("pipeline.toml");
    let format = match job.task.packing {
        Packing::CloudTrail => "format = 'cloudtrail'",
        Packing::Xml => "format = 'start-end-tag'\nstart_tag = '<event>'\nend_tag = '</event>'",
        _ => "",
    };
    let pipeline = PipelineFile::new(job.brokers, job.queue_url, job.topic)
        .top(&format!("http = \"127.0.0.1:{}\"", free_port()?))
        .pipeline(if job.task.exactly_once { "delivery = 'exactly-once'" } else { "" })
        .source(format)
        .sink(if job.task.keyed { "key = 'value.user'" } else { "" });
    std::fs::write(&file, pipeline.text())?;
    let mut command = Worker::command(job.aws);
    command.arg("run").arg(file);
    Ok(command)
}

/// Builds the peers, and gives the command that starts this one.
pub fn peer_command(name: &str) -> Result<Command> {
    let peers = xtask::workspace().join("tests/peers");
    xtask::process::run(&mut Command::new(peers.join("build")))?;
    let mut command = Command::new(peers.join("start"));
    command.arg(name);
    Ok(command)
}

fn java_peer(name: &str, job: &Job) -> Result<Command> {
    let mut command = peer_command(name)?;
    job.aws.apply_to(&mut command);
    let format = match job.task.packing {
        Packing::Plain | Packing::Gzip | Packing::Zstd | Packing::Short | Packing::Long => "lines",
        Packing::Csv => "csv",
        Packing::CloudTrail => "cloudtrail",
        Packing::Xml => "xml",
        Packing::Avro => "avro",
        Packing::Parquet => "parquet",
    };
    command.envs(job.task.keyed.then_some(("KEY_FIELD", "user")));
    command.arg(job.task.workload).envs([
        ("FORMAT", format),
        ("QUEUE_URL", job.queue_url),
        ("KAFKA_BROKERS", job.brokers),
        ("TOPIC", job.topic),
    ]);
    Ok(command)
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
