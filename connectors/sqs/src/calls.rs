//! The four requests that are made of a queue.

use std::time::Duration;

use aws_sdk_sqs::types::{
    BatchResultErrorEntry, ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry, Message,
    QueueAttributeName,
};
use sluicebox_aws::Failure;

use crate::Queue;

/// The most entries in one request or reply.
pub(crate) const BATCH: usize = 10;
/// A drain waits for open polls, because a message handed to an abandoned one stays invisible.
const LONG_POLL_SECONDS: i32 = 3;
/// SQS's own default, used when we may not read the queue's.
const DEFAULT_VISIBILITY: Duration = Duration::from_secs(30);
/// Leaves time for a heartbeat.
const SHORTEST_VISIBILITY: Duration = Duration::from_secs(2);

/// An entry of a batch request that failed, though the request did not.
pub(crate) struct FailedEntry {
    pub(crate) index: usize,
    /// The handle is stale, so repeating the entry is of no use.
    pub(crate) permanent: bool,
    pub(crate) code: String,
}

impl Queue {
    pub(crate) async fn visibility_timeout(&self) -> Result<Duration, Failure> {
        let name = QueueAttributeName::VisibilityTimeout;
        let request = self.client.get_queue_attributes().queue_url(&*self.url).attribute_names(name.clone());
        let seconds = match request.send().await.map_err(Failure::from) {
            Ok(reply) => reply.attributes().and_then(|all| all.get(&name)?.parse().ok()),
            Err(failure) if failure.code.contains("AccessDenied") => None,
            Err(failure) => return Err(failure),
        };
        Ok(seconds.map_or(DEFAULT_VISIBILITY, Duration::from_secs).max(SHORTEST_VISIBILITY))
    }

    pub(crate) async fn receive(&self, most: usize, visibility: Duration) -> Result<Vec<Message>, Failure> {
        // A FIFO queue holds a group back while one of it is in flight, which keeps it in order.
        let most = if self.url.ends_with(".fifo") { 1 } else { most };
        let request = self.client.receive_message().queue_url(&*self.url).max_number_of_messages(most as i32);
        let request =
            request.wait_time_seconds(LONG_POLL_SECONDS).visibility_timeout(visibility.as_secs() as i32);
        Ok(request.send().await?.messages.unwrap_or_default())
    }

    pub(crate) async fn change_visibility(
        &self,
        changes: Vec<(String, Duration)>,
    ) -> Result<Vec<FailedEntry>, Failure> {
        let entries = changes.into_iter().enumerate().map(|(index, (handle, visibility))| {
            let entry = ChangeMessageVisibilityBatchRequestEntry::builder()
                .id(index.to_string())
                .receipt_handle(handle);
            entry.visibility_timeout(visibility.as_secs() as i32).build()
        });
        let entries = entries.collect::<Result<_, _>>().map_err(|error| Failure::transport(&error))?;
        let request =
            self.client.change_message_visibility_batch().queue_url(&*self.url).set_entries(Some(entries));
        Ok(failed_entries(request.send().await?.failed))
    }

    pub(crate) async fn delete(&self, handles: Vec<String>) -> Result<Vec<FailedEntry>, Failure> {
        let entries = handles.into_iter().enumerate().map(|(index, handle)| {
            DeleteMessageBatchRequestEntry::builder().id(index.to_string()).receipt_handle(handle).build()
        });
        let entries = entries.collect::<Result<_, _>>().map_err(|error| Failure::transport(&error))?;
        let request = self.client.delete_message_batch().queue_url(&*self.url).set_entries(Some(entries));
        Ok(failed_entries(request.send().await?.failed))
    }
}

fn failed_entries(failed: Vec<BatchResultErrorEntry>) -> Vec<FailedEntry> {
    let parse = |entry: BatchResultErrorEntry| {
        Some(FailedEntry { index: entry.id.parse().ok()?, permanent: entry.sender_fault, code: entry.code })
    };
    failed.into_iter().filter_map(parse).collect()
}
