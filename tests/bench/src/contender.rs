//! The programs that are compared, and how to start them.

use std::fmt;
use std::process::Command;

use anyhow::{Result, bail};
use clap::ValueEnum;
use sluicebox_harness::{AwsEndpoints, PipelineFile, Scratch, Services, Worker, free_port};

use crate::packing::Packing;

/// One of the programs that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
pub enum Contender {
    Sluicebox,
    Pekko,
    Camel,
    /// The engine of Redpanda Connect and Bento, with connectors of ours
    Benthos,
    /// Quix Streams
    Quix,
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
    pub const WORKERS: &[Self] = &[Self::Sluicebox, Self::Pekko, Self::Camel, Self::Benthos];
    /// The workers that read Avro and Parquet.
    pub const WITH_SCHEMAS: &[Self] = &[Self::Sluicebox, Self::Pekko, Self::Camel];
    /// The workers and the floor.
    pub const ALL: &[Self] = &[Self::Sluicebox, Self::Pekko, Self::Camel, Self::Benthos, Self::Floor];

    /// Whether it is someone else's product.
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Sluicebox | Self::AtLeastOnce | Self::Floor)
    }

    /// Whether it has to be warmed up. All others start afresh for each run.
    pub fn is_on_jvm(self) -> bool {
        matches!(self, Self::Pekko | Self::Camel)
    }

    /// A command that does `job`, and logs `pipeline started` once it receives.
    pub fn command(self, job: &Job, dir: &Scratch) -> Result<Command> {
        match self {
            Self::Floor => bail!("the floor is a loop, not a worker"),
            Self::Sluicebox | Self::AtLeastOnce => sluicebox(job, dir),
            Self::Pekko | Self::Camel => {
                let mut command = peer_command(&self.to_string())?;
                command.arg(job.task.workload);
                Ok(set_to(job, command))
            }
            Self::Benthos => Ok(set_to(job, benthos_command(job.task.workload)?)),
            Self::Quix => bail!("it is a peer for Kinesis alone"),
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

/// Builds the Java peers, and gives the command that starts this one.
pub fn peer_command(name: &str) -> Result<Command> {
    let peers = xtask::workspace().join("tests/peers");
    xtask::process::run(&mut Command::new(peers.join("build")))?;
    let mut command = Command::new(peers.join("start"));
    command.arg(name);
    Ok(command)
}

/// Builds Benthos, and gives the command that starts it on this workload and the shared services.
pub fn benthos_command(workload: &str) -> Result<Command> {
    let (peer, services) = (xtask::workspace().join("tests/peers/benthos"), Services::from_env());
    xtask::process::run(&mut Command::new(peer.join("build")))?;
    let mut command = Command::new(peer.join("start"));
    services.aws.apply_to(&mut command).env("KAFKA_BROKERS", &services.kafka.brokers).arg(workload);
    Ok(command)
}

/// Tells a peer its job.
fn set_to(job: &Job, mut command: Command) -> Command {
    job.aws.apply_to(&mut command);
    let format = match job.task.packing {
        Packing::Plain | Packing::Gzip | Packing::Zstd | Packing::Short | Packing::Long => "lines",
        Packing::Csv => "csv",
        Packing::CloudTrail => "cloudtrail",
        Packing::Xml => "xml",
        Packing::Avro => "avro",
        Packing::Parquet => "parquet",
    };
    let codec = match job.task.packing.suffix().rsplit('.').next() {
        Some("gz") => "gzip",
        Some("zst") => "zstd",
        _ => "",
    };
    command.envs(job.task.keyed.then_some(("KEY_FIELD", "user")));
    command.envs([
        ("FORMAT", format),
        ("CODEC", codec),
        ("QUEUE_URL", job.queue_url),
        ("KAFKA_BROKERS", job.brokers),
        ("TOPIC", job.topic),
    ]);
    command
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
