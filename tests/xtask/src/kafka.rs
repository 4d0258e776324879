//! One Apache Kafka node in KRaft mode.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{free_port, log_to, run};
use crate::tools;

const ARTIFACTS: &[&str] =
    &["org.apache.kafka:kafka_2.13:4.4.0", "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5"];

/// JVM options that trade top speed for a cheap start.
pub const SHORT_LIVED: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"];

/// A second client listener, which tells its clients to come back through a proxy.
#[derive(Clone, Copy, Debug)]
pub struct ProxiedListener {
    /// Where the broker listens.
    pub port: u16,
    /// Where the proxy listens.
    pub advertised_port: u16,
}

/// What a node has beyond its plain listener.
#[derive(Clone, Debug, Default)]
pub struct Extras {
    /// Each further listener's name, security protocol and ports.
    pub listeners: Vec<(&'static str, &'static str, ProxiedListener)>,
    /// Lines for `server.properties`.
    pub properties: String,
    /// Arguments for the tool that formats the data folder.
    pub format_arguments: Vec<String>,
}

/// A formatted data folder, on which a broker can be started any number of times.
#[derive(Debug)]
pub struct Node {
    config: PathBuf,
}

impl Node {
    /// Prepares, in the empty folder `dir`, a node that serves clients on `port`.
    pub fn format(dir: &Path, port: u16, proxied: Option<ProxiedListener>) -> Result<Self> {
        let listeners = proxied.map(|ports| ("PROXIED", "PLAINTEXT", ports)).into_iter().collect();
        Self::format_with(dir, port, &Extras { listeners, ..Extras::default() })
    }

    /// Like [`format`](Self::format), with any listeners and settings.
    pub fn format_with(dir: &Path, port: u16, extras: &Extras) -> Result<Self> {
        let config = dir.join("server.properties");
        fs::write(&config, properties(dir, port, extras)? + &extras.properties)?;
        let mut format = tools::java(ARTIFACTS)?;
        format
            .args(SHORT_LIVED)
            .args(["kafka.tools.StorageTool", "format"])
            .args(["--cluster-id", "c2x1aWNlYm94LXRlc3RzIQ", "--config"])
            .arg(&config)
            .args(&extras.format_arguments);
        let log = dir.join("log");
        run(log_to(&mut format, &log)?).with_context(|| format!("see {}", log.display()))?;
        Ok(Self { config })
    }

    /// The command that runs the broker.
    pub fn command(&self, jvm_options: &[&str]) -> Result<Command> {
        let mut java = tools::java(ARTIFACTS)?;
        java.args(jvm_options).args(["-Dlog4j2.level=WARN", "kafka.Kafka"]).arg(&self.config);
        Ok(java)
    }
}

/// Kafka's jars and the folder `classes`, as a class path.
pub fn class_path(classes: &Path) -> Result<String> {
    let java = tools::java(ARTIFACTS)?;
    let jars = java.get_args().last().context("java has no class path")?;
    Ok(format!("{}:{}", jars.display(), classes.display()))
}

fn properties(dir: &Path, port: u16, extras: &Extras) -> Result<String> {
    let controller = free_port()?;
    let (mut protocols, mut bound, mut advertised) = (String::new(), String::new(), String::new());
    for (name, protocol, ports) in &extras.listeners {
        protocols += &format!(",{name}:{protocol}");
        bound += &format!(",{name}://127.0.0.1:{}", ports.port);
        advertised += &format!(",{name}://127.0.0.1:{}", ports.advertised_port);
    }
    let data = dir.join("data");
    let data = data.display();
    Ok(format!(
        "process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=DIRECT
listener.security.protocol.map=CONTROLLER:PLAINTEXT,DIRECT:PLAINTEXT{protocols}
listeners=CONTROLLER://127.0.0.1:{controller},DIRECT://127.0.0.1:{port}{bound}
advertised.listeners=DIRECT://127.0.0.1:{port}{advertised}
log.dirs={data}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=4
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=16777216
log.segment.delete.delay.ms=1000
# Tests write records with old timestamps, which the check every five minutes would otherwise delete.
log.retention.hours=876000
"
    ))
}
