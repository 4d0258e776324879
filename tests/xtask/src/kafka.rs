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

/// A formatted data folder, on which a broker can be started any number of times.
#[derive(Debug)]
pub struct Node {
    config: PathBuf,
}

impl Node {
    /// Prepares, in the empty folder `dir`, a node that serves clients on `port`.
    pub fn format(dir: &Path, port: u16, proxied: Option<ProxiedListener>) -> Result<Self> {
        let config = dir.join("server.properties");
        fs::write(&config, properties(dir, port, proxied)?)?;
        let mut format = tools::java(ARTIFACTS)?;
        format
            .args(SHORT_LIVED)
            .args(["kafka.tools.StorageTool", "format"])
            .args(["--cluster-id", "c2x1aWNlYm94LXRlc3RzIQ", "--config"])
            .arg(&config);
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

fn properties(dir: &Path, port: u16, proxied: Option<ProxiedListener>) -> Result<String> {
    let controller = free_port()?;
    let listener = |port| format!(",PROXIED://127.0.0.1:{port}");
    let bound = proxied.map(|it| listener(it.port)).unwrap_or_default();
    let advertised = proxied.map(|it| listener(it.advertised_port));
    let advertised = advertised.unwrap_or_default();
    let data = dir.join("data");
    let data = data.display();
    Ok(format!(
        "process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=DIRECT
listener.security.protocol.map=CONTROLLER:PLAINTEXT,DIRECT:PLAINTEXT,PROXIED:PLAINTEXT
listeners=CONTROLLER://127.0.0.1:{controller},DIRECT://127.0.0.1:{port}{bound}
advertised.listeners=DIRECT://127.0.0.1:{port}{advertised}
log.dirs={data}
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=4
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=16777216
log.segment.delete.delay.ms=1000
"
    ))
}
