//! A slow link.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep_until};

use crate::server::Server;

const PIECE: usize = 64 * 1024;

/// Forwards connections whose replies all share one rate. [`RateCap`](super::Fault::RateCap) gives
/// each reply a rate of its own, which a client beats by opening more connections.
pub struct Throttle(Server);

impl Throttle {
    /// Starts a link to the server at `upstream_url`.
    pub fn start(upstream_url: &str, bytes_per_second: u64) -> Self {
        let upstream = upstream_url.trim_start_matches("http://").to_owned();
        let link = Arc::new(Link { upstream, bytes_per_second, free_at: Mutex::new(Instant::now()) });
        Self(Server::start(move |client| {
            let link = link.clone();
            // Either side's error only ends the connection.
            async move { drop(link.relay(client).await) }
        }))
    }

    /// The URL to use in place of the server's.
    pub fn url(&self) -> String {
        self.0.url()
    }
}

struct Link {
    upstream: String,
    bytes_per_second: u64,
    /// When the bytes that have been booked will have passed.
    free_at: Mutex<Instant>,
}

impl Link {
    async fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(&self.upstream).await?;
        server.set_nodelay(true)?;
        let (mut from_client, mut to_client) = client.split();
        let (mut from_server, mut to_server) = server.split();
        let replies = async {
            let mut piece = Vec::with_capacity(PIECE);
            while from_server.read_buf(&mut piece).await? > 0 {
                sleep_until(self.book(piece.len())).await;
                to_client.write_all(&piece).await?;
                piece.clear();
            }
            Ok(())
        };
        tokio::select! {
            ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
            ended = replies => ended,
        }
    }

    /// Queues `bytes` behind all others, and tells when they will have passed.
    fn book(&self, bytes: usize) -> Instant {
        let mut free_at = self.free_at.lock();
        let cost = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
        *free_at = Instant::now().max(*free_at) + cost;
        *free_at
    }
}
