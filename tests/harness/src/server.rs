//! Loopback servers that stop on drop.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

/// A listener on a free loopback port. Dropping it closes all its connections.
pub struct Server {
    /// Where it listens.
    pub address: SocketAddr,
    connections: Arc<Mutex<JoinSet<()>>>,
    task: JoinHandle<()>,
}

impl Server {
    /// Runs `serve` for each connection, on the harness's runtime.
    pub fn start<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let listener = crate::block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).expect("listen");
        let address = listener.local_addr().expect("a local address");
        let connections = Arc::new(Mutex::new(JoinSet::new()));
        let shared = connections.clone();
        let task = crate::runtime().spawn(async move {
            loop {
                let (stream, _) = listener.accept().await.expect("accept a connection");
                let _ = stream.set_nodelay(true);
                let mut connections = shared.lock();
                connections.spawn(serve(stream));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, connections, task }
    }

    /// Closes the connections that are open now.
    pub fn close_connections(&self) {
        self.connections.lock().abort_all();
    }

    /// Its address as an HTTP URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}
