//! A broker of a test's own, to kill, restart, stall or cut off.

use std::fs::File;

use xtask::kafka::{Node, ProxiedListener, SHORT_LIVED};
use xtask::process::wait_for_port;

use crate::proxy::TcpProxy;
use crate::{Kafka, Process, Scratch, Topic, free_port};

/// A real Kafka broker that is killed on drop.
pub struct PrivateBroker {
    /// Clients that start from this proxy's address send all their traffic through it.
    pub proxy: TcpProxy,
    port: u16,
    node: Node,
    // Dropped in this order: the process ends before its folder goes.
    process: Option<Process>,
    dir: Scratch,
}

impl PrivateBroker {
    /// Starts a broker with no topics. It takes some seconds.
    pub fn start() -> Self {
        let [port, proxied_port] = [(); 2].map(|()| free_port().expect("find a port"));
        let proxy = TcpProxy::start(&format!("127.0.0.1:{proxied_port}"));
        let listener = ProxiedListener { port: proxied_port, advertised_port: proxy.address().port() };
        let dir = Scratch::new("broker");
        let node = Node::format(dir.path(), port, Some(listener)).expect("format a broker");
        let mut broker = Self { proxy, port, node, process: None, dir };
        broker.restart();
        broker
    }

    /// A new topic, which is read back without the proxy.
    pub fn topic(&self, partitions: i32) -> Topic {
        Kafka::new(&self.direct_address()).topic(partitions).kept()
    }

    /// Kills the broker, as `kill -9` does.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Has the broker shut down in good order, and waits until it has.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.signal("TERM");
            process.wait();
        }
    }

    /// Kills the broker, and tears the last batch of a partition's log, as a loss of power may.
    pub fn lose_last_batch(&mut self, topic: &Topic, partition: i32) {
        self.kill();
        let segment = self.dir.path().join(format!("data/{}-{partition}/{:020}.log", topic.name, 0));
        let segment = File::options().write(true).open(segment).expect("open the log");
        segment.set_len(segment.metadata().expect("size the log").len() - 1).expect("cut the log");
    }

    /// The address that passes the proxy by.
    pub fn direct_address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Kills the broker if it is running, and starts it on the same data and ports.
    pub fn restart(&mut self) {
        self.kill();
        let log = self.dir.path().join("log");
        let mut command = self.node.command(SHORT_LIVED).expect("find Kafka");
        let process = self.process.insert(Process::spawn(&mut command, &log));
        wait_for_port(process.child(), self.port, &log).expect("start a broker");
    }
}
