//! The proxy for Kafka, which knows only bytes.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::watch;

use crate::server::Server;

const BUFFER_SIZE: usize = 256 * 1024;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Open,
    Stalled,
    RepliesStalled,
    Cut,
}

/// Bytes to look for in requests, and as many to put in their place once.
type Swap = watch::Sender<Option<[Vec<u8>; 2]>>;

/// Forwards TCP connections until it is told to stall or cut them.
pub struct TcpProxy {
    server: Server,
    link: watch::Sender<Link>,
    swap: Swap,
}

impl TcpProxy {
    /// Starts a proxy in front of the server at `host:port`.
    pub fn start(upstream: &str) -> Self {
        let (link, state) = watch::channel(Link::Open);
        let (upstream, swap) = (upstream.to_owned(), Swap::default());
        let wanted = swap.clone();
        let server = Server::start(move |client| {
            let relayed = relay(client, upstream.clone(), state.clone(), wanted.clone());
            // Either side's error only ends the connection.
            async move { drop(relayed.await) }
        });
        Self { server, link, swap }
    }

    /// The address to use in place of the server's.
    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// Keeps connections open and moves no bytes.
    pub fn stall(&self) {
        self.link.send_replace(Link::Stalled);
    }

    /// Lets requests through and holds their replies back.
    pub fn stall_replies(&self) {
        self.link.send_replace(Link::RepliesStalled);
    }

    /// Closes every connection, and each new one.
    pub fn cut(&self) {
        self.link.send_replace(Link::Cut);
    }

    /// Waits for a request that holds `bytes`, and puts as many `others` in their place.
    pub fn garble(&self, bytes: Vec<u8>, others: Vec<u8>) {
        self.swap.send_replace(Some([bytes, others]));
        crate::wait_until("the request comes", || self.swap.borrow().is_none());
    }

    /// Ends a stall or a cut.
    pub fn restore(&self) {
        self.link.send_replace(Link::Open);
    }
}

async fn relay(
    mut client: TcpStream,
    upstream: String,
    link: watch::Receiver<Link>,
    swap: Swap,
) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    let requests_flow = |link: &Link| matches!(link, Link::Open | Link::RepliesStalled);
    let mut cut = link.clone();
    tokio::select! {
        ended = pump(from_client, to_server, link.clone(), requests_flow, |request| apply(&swap, request)) => ended,
        ended = pump(from_server, to_client, link, |link| *link == Link::Open, |_| ()) => ended,
        _ = cut.wait_for(|link| *link == Link::Cut) => Ok(()),
    }
}

fn apply(swap: &Swap, request: &mut [u8]) {
    swap.send_modify(|swap| {
        if let Some([bytes, others]) = swap
            && let Some(start) = request.windows(bytes.len()).position(|window| window == bytes)
        {
            request[start..][..bytes.len()].copy_from_slice(others);
            *swap = None;
        }
    });
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut link: watch::Receiver<Link>,
    flows: fn(&Link) -> bool,
    change: impl Fn(&mut [u8]),
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_SIZE);
    while from.read_buf(&mut buffer).await? > 0 {
        link.wait_for(flows).await.map_err(io::Error::other)?;
        change(&mut buffer);
        to.write_all(&buffer).await?;
        buffer.clear();
    }
    Ok(())
}
