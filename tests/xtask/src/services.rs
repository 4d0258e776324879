//! The shared test servers, which outlive the command that starts them.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::process::{command_line, free_port, log_to, signal, wait_for_port};
use crate::{cache_dir, kafka, postgres, tools};

/// The access key of the test servers.
pub const ACCESS_KEY: &str = "sluicebox";
/// The secret key of the test servers.
pub const SECRET_KEY: &str = "sluicebox-test-secret";
/// The region of the test servers.
pub const REGION: &str = "us-east-1";

/// The variables that keep an AWS SDK from looking beyond the test servers.
pub const AWS_ENVIRONMENT: [(&str, &str); 4] = [
    ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
    ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
    ("AWS_REGION", REGION),
    ("AWS_EC2_METADATA_DISABLED", "true"),
];

/// One of the servers.
pub struct Service {
    name: &'static str,
    /// The environment variables that hold its address.
    variables: &'static [&'static str],
    scheme: &'static str,
    /// Prepares the folder and gives the command to serve on the port. It must name the folder.
    prepare: fn(&Path, u16) -> Result<Command>,
}

/// Every server.
pub static ALL: [Service; 5] = [
    Service {
        name: postgres::NAME,
        variables: &["POSTGRES_URL"],
        scheme: postgres::SCHEME,
        prepare: postgres::prepare,
    },
    Service {
        name: "kafka",
        variables: &["KAFKA_BROKERS"],
        scheme: "",
        prepare: |dir, port| kafka::Node::format(dir, port, None)?.command(&["-Xmx1g"]),
    },
    Service {
        name: "minio",
        variables: &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS"],
        scheme: "http://",
        prepare: minio,
    },
    Service {
        name: "kinesalite",
        variables: &["AWS_ENDPOINT_URL_KINESIS"],
        scheme: "http://",
        prepare: kinesalite,
    },
    Service {
        name: "elasticmq",
        variables: &["AWS_ENDPOINT_URL_SQS"],
        scheme: "http://",
        prepare: elasticmq,
    },
];

struct Running {
    pid: u32,
    port: u16,
}

impl Service {
    fn dir(&self) -> PathBuf {
        let home = if self.name == postgres::NAME { postgres::home() } else { cache_dir() };
        home.join("run").join(self.name)
    }

    fn running(&self) -> Option<Running> {
        let state = fs::read_to_string(self.dir().join("pid-and-port")).ok()?;
        let (pid, port) = state.split_once(' ')?;
        let (pid, port) = (pid.parse().ok()?, port.parse().ok()?);
        // The id may have passed to an unrelated process since it was written.
        let ours = command_line(pid).contains(self.dir().to_str()?);
        ours.then_some(Running { pid, port })
    }

    /// Whether the server is running.
    pub fn is_up(&self) -> bool {
        self.running().is_some()
    }

    fn start(&self) -> Result<u16> {
        self.stop()?;
        tools::install_missing()?;
        let (dir, port) = (self.dir(), free_port()?);
        eprintln!("starting {} on port {port}", self.name);
        fs::create_dir_all(&dir)?;
        let log = dir.join("log");
        let mut command = (self.prepare)(&dir, port)?;
        // In a group of its own, Ctrl-C in the terminal does not reach it.
        let mut server = log_to(&mut command, &log)?.process_group(0).spawn()?;
        fs::write(dir.join("pid-and-port"), format!("{} {port}", server.id()))?;
        wait_for_port(&mut server, port, &log)?;
        Ok(port)
    }

    /// Stops the server, if it is running, and deletes its data.
    pub fn stop(&self) -> Result<()> {
        if let Some(Running { pid, .. }) = self.running() {
            eprintln!("stopping {}", self.name);
            // PostgreSQL has child processes to end.
            signal(pid, if self.name == postgres::NAME { "QUIT" } else { "KILL" })?;
            while self.is_up() {
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        if self.dir().exists() {
            fs::remove_dir_all(self.dir())?;
        }
        Ok(())
    }
}

/// Starts the servers that are not running, and gives the environment that points at them all.
pub fn up() -> Result<Vec<(&'static str, String)>> {
    let mut environment = Vec::new();
    for service in &ALL {
        let port = match service.running() {
            Some(running) => running.port,
            None => service.start()?,
        };
        let address = format!("{}127.0.0.1:{port}", service.scheme);
        environment.extend(service.variables.iter().map(|name| (*name, address.clone())));
    }
    environment.extend(AWS_ENVIRONMENT.map(|(name, value)| (name, value.to_owned())));
    Ok(environment)
}

fn minio(dir: &Path, port: u16) -> Result<Command> {
    let mut minio = tools::command("minio");
    minio
        .args(["server", "--address", &format!("127.0.0.1:{port}")])
        .arg("--certs-dir")
        .args([dir.join("certs"), dir.join("data")])
        .envs([
            ("MINIO_ROOT_USER", ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", SECRET_KEY),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
            // Accepts a folder on the root disk.
            ("MINIO_CI_CD", "on"),
        ]);
    Ok(minio)
}

fn kinesalite(dir: &Path, port: u16) -> Result<Command> {
    let script = dir.join("serve.cjs");
    fs::write(&script, include_str!("kinesalite.js"))?;
    let mut node = tools::node("kinesalite@3.3.3")?;
    node.arg(script).arg(port.to_string());
    Ok(node)
}

fn elasticmq(dir: &Path, port: u16) -> Result<Command> {
    let config = dir.join("elasticmq.conf");
    let settings = format!(
        r#"include classpath("application.conf")
node-address {{ host = "127.0.0.1", port = {port} }}
rest-sqs {{ bind-hostname = "127.0.0.1", bind-port = {port} }}
rest-stats.enabled = false
aws {{ region = {REGION}, accountId = "000000000000" }}
"#
    );
    fs::write(&config, settings)?;
    let mut java = tools::java(&["org.elasticmq:elasticmq-server_2.13:1.6.14"])?;
    java.args(["-Xmx512m", &format!("-Dconfig.file={}", config.display())]).arg("org.elasticmq.server.Main");
    Ok(java)
}
