//! The sink that deletes messages.

use std::mem;
use std::time::Duration;

use sluicebox_engine::{Completion, Flow, Keep, Sink};
use sluicebox_record::Backoff;

use crate::calls::{BATCH, Fate};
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
            let handles = Vec::from_iter(messages.iter().map(Holder::handle));
            match self.client.delete(&handles).await {
                Ok(fates) => {
                    self.deleting.working();
                    for ((message, used), fate) in
                        mem::take(&mut messages).into_iter().zip(handles).zip(fates)
                    {
                        match fate {
                            // It was received again meanwhile, and SQS may report success for a stale handle.
                            _ if message.handle() != used => messages.push(message),
                            Fate::Done => deleted += 1,
                            Fate::Failed => messages.push(message),
                            Fate::Refused(code) => tracing::warn!(
                                queue = %self.client.url,
                                code,
                                "a message could not be deleted and may be delivered again"
                            ),
                        }
                    }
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
