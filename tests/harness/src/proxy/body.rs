//! Reply bodies that are slow or that break.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use tokio::time::{Instant, sleep, sleep_until};

pub(super) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Time for the bytes before a break to reach the client: a reset discards those on their way.
const SETTLE: Duration = Duration::from_millis(100);
/// A capped body is sent in pieces of this fraction of a second.
const PIECES_PER_SECOND: u64 = 50;

/// How a body breaks.
#[derive(Clone, Copy)]
pub(super) enum Break {
    /// The connection ends; [`io::ErrorKind::ConnectionReset`] asks for a reset.
    With(io::ErrorKind),
    Silence,
}

/// What is to be done to a body.
#[derive(Default)]
pub(super) struct Shape {
    pub bytes_per_second: Option<u64>,
    pub break_after: Option<(u64, Break)>,
}

impl Shape {
    pub fn apply(self, upstream: Incoming) -> Body {
        if self.bytes_per_second.is_none() && self.break_after.is_none() {
            return upstream.map_err(io::Error::other).boxed_unsync();
        }
        let shaped = Shaped { shape: self, upstream, unsent: Bytes::new(), sent: 0, due: Instant::now() };
        let pieces = stream::try_unfold(shaped, |mut shaped| async move {
            Ok(shaped.next_piece().await?.map(|piece| (Frame::data(piece), shaped)))
        });
        StreamBody::new(pieces).boxed_unsync()
    }
}

struct Shaped {
    shape: Shape,
    upstream: Incoming,
    unsent: Bytes,
    sent: u64,
    /// When the rate cap lets the next piece go.
    due: Instant,
}

impl Shaped {
    async fn next_piece(&mut self) -> io::Result<Option<Bytes>> {
        while self.unsent.is_empty() {
            let Some(frame) = self.upstream.frame().await else {
                return Ok(None);
            };
            self.unsent = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        }
        let mut length = self.unsent.len() as u64;
        if let Some((limit, how)) = self.shape.break_after {
            if self.sent == limit {
                return Err(how.happen().await);
            }
            length = length.min(limit - self.sent);
        }
        if let Some(rate) = self.shape.bytes_per_second {
            length = length.min(rate.div_ceil(PIECES_PER_SECOND));
            self.pace(Duration::from_secs_f64(length as f64 / rate as f64)).await;
        }
        self.sent += length;
        Ok(Some(self.unsent.split_to(length as usize)))
    }

    /// Waits until a piece that takes `cost` on the capped link would have arrived.
    async fn pace(&mut self, cost: Duration) {
        // A little credit makes up for late timers; more would let a client that paused burst.
        let credit = Duration::from_secs(1) / PIECES_PER_SECOND as u32;
        let now = Instant::now();
        self.due = self.due.max(now - credit) + cost;
        if self.due > now {
            sleep_until(self.due).await;
        }
    }
}

impl Break {
    async fn happen(self) -> io::Error {
        let Self::With(kind) = self else {
            return std::future::pending().await;
        };
        sleep(SETTLE).await;
        kind.into()
    }
}
