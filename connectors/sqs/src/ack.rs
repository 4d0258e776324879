//! The sink that deletes messages.

use std::time::Duration;

use sluicebox_engine::{Completion, Flow, Keep, Sink};
use sluicebox_record::Backoff;

use crate::calls::BATCH;
use crate::lease::Holder;
use crate::{Lease, Queue};

/// How long a deletion waits for others to share its request.
const LINGER: Duration = Duration::from_millis(50);
const REQUESTS: usize = 16;

impl Queue {
    /// Deletes each message once all its leases have arrived, in batches, retrying through outages.
    /// The heartbeat goes on until then. Materializes the number of messages deleted.
    pub fn ack_sink(&self) -> Sink<Lease, Completion<u64>> {
        let queue = self.clone();
        Flow::identity()
            .collect(Lease::finish)
            .grouped_within(BATCH, LINGER)
            .map_async_unordered(REQUESTS, move |batch| queue.clone().delete_all(batch))
            .to_mat(Sink::fold(0, |total, deleted| total + deleted), Keep::right)
    }

    async fn delete_all(self, mut messages: Vec<Holder>) -> u64 {
        let (mut backoff, mut deleted) = (Backoff::default(), 0);
        loop {
            let handles = messages.iter().map(|message| message.receipt.state.lock().handle.clone());
            match self.client.delete(handles.collect()).await {
                Ok(failed) => {
                    self.deleting.working();
                    deleted += messages.len().saturating_sub(failed.len()) as u64;
                    for stale in failed.iter().filter(|entry| entry.sender_fault) {
                        tracing::warn!(queue = %self.client.url, code = stale.code, "a message could not be deleted and may be delivered again");
                    }
                    let again = |index| failed.iter().any(|entry| entry.calls_for_retry_of(index));
                    messages = messages
                        .into_iter()
                        .enumerate()
                        .filter_map(|(index, message)| again(index).then_some(message))
                        .collect();
                }
                Err(failure) => {
                    self.deleting.failing(format_args!("cannot delete from {}: {failure}", self.client.url))
                }
            }
            if messages.is_empty() {
                return deleted;
            }
            backoff.wait().await;
        }
    }
}
