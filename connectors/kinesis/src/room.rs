//! Memory for one reply. Over HTTP/2 the shards share a connection, and a few long replies that are left
//! unread fill its window and stall those that have memory. So a long one is provided for before it is asked for.

use std::time::Duration;

use sluicebox_record::{Account, MIB, Pool, Reservation};
use tokio::time::timeout;

/// For the batch that a page's reader fills.
const BATCH: usize = MIB / 2;
/// All calls in flight may have a reply of this length unread, and the window is not full.
const SHORT_REPLY: usize = MIB / 16;
/// How long a longer one may stay unread.
const PATIENCE: Duration = Duration::from_millis(500);

pub(crate) struct Room {
    account: Account,
    held: Vec<Reservation>,
}

impl Room {
    /// Waits for what a reply of about the `expected` length needs, unless it is short.
    pub(crate) async fn expect(pool: &Pool, expected: usize) -> Self {
        let mut room = Self { account: pool.account(), held: Vec::new() };
        if expected > SHORT_REPLY {
            room.grow(expected + expected / 8).await;
        }
        room
    }

    /// Whether there is room in good time for a reply of this `length`, and for the records that it holds.
    pub(crate) async fn fit(&mut self, length: usize) -> bool {
        if length > SHORT_REPLY {
            return timeout(PATIENCE, self.grow(length)).await.is_ok();
        }
        self.grow(length).await;
        true
    }

    async fn grow(&mut self, length: usize) {
        let more = (2 * length + BATCH).saturating_sub(self.account.required());
        if more > 0 {
            self.held.push(self.account.reserve(more).await);
        }
    }
}
