//! SQS queues.

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{QueueAttributeName, SendMessageBatchRequestEntry};

use crate::{Object, block_on, notification};

const BATCH_LIMIT: usize = 10;

/// How many messages a queue holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    /// Messages that the next receive could return.
    pub visible: u64,
    /// Messages received and neither deleted nor released.
    pub in_flight: u64,
}

impl Depth {
    /// All messages that have not been deleted.
    pub fn total(self) -> u64 {
        self.visible + self.in_flight
    }
}

/// A queue that is deleted on drop.
pub struct Queue {
    /// The queue's URL.
    pub url: String,
    client: Client,
}

impl Queue {
    /// Creates the queue `name`, which is a FIFO queue if that ends in `.fifo`.
    pub fn create(client: &Client, name: &str, visibility_seconds: u32) -> Self {
        let request = client
            .create_queue()
            .queue_name(name)
            .attributes(QueueAttributeName::VisibilityTimeout, visibility_seconds.to_string());
        let fifo = name.ends_with(".fifo").then_some(QueueAttributeName::FifoQueue);
        let request = fifo.into_iter().fold(request, |request, fifo| request.attributes(fifo, "true"));
        let reply = block_on(request.send()).expect("create a queue");
        Self { url: reply.queue_url.expect("a queue URL"), client: client.clone() }
    }

    /// Has the queue move a message to `target` once it has been received `receives` times.
    pub fn redrive_to(&self, target: &Queue, receives: u32) {
        let [arn] = target.attributes([QueueAttributeName::QueueArn]);
        let policy = serde_json::json!({"deadLetterTargetArn": arn, "maxReceiveCount": receives});
        let request = self.client.set_queue_attributes().queue_url(&self.url);
        let request = request.attributes(QueueAttributeName::RedrivePolicy, policy.to_string());
        block_on(request.send()).expect("set a redrive policy");
    }

    /// Sends one message.
    pub fn send(&self, body: &str) {
        self.send_all([body.to_owned()]);
    }

    /// Sends messages in batches.
    pub fn send_all(&self, bodies: impl IntoIterator<Item = String>) {
        let bodies: Vec<String> = bodies.into_iter().collect();
        for batch in bodies.chunks(BATCH_LIMIT) {
            let mut request = self.client.send_message_batch().queue_url(&self.url);
            for (id, body) in batch.iter().enumerate() {
                let entry = SendMessageBatchRequestEntry::builder().id(id.to_string());
                request = request.entries(entry.message_body(body).build().expect("an entry"));
            }
            let failed = block_on(request.send()).expect("send messages").failed;
            assert!(failed.is_empty(), "the queue refused {failed:?}");
        }
    }

    /// Sends one direct notification for each object.
    pub fn announce<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) {
        self.send_all(objects.into_iter().map(|object| notification::direct([object])));
    }

    /// Receives up to ten messages and gives their bodies.
    pub fn receive(&self) -> Vec<String> {
        let request = self.client.receive_message().queue_url(&self.url);
        let reply = block_on(request.max_number_of_messages(10).send()).expect("receive messages");
        let messages = reply.messages.into_iter().flatten();
        messages.filter_map(|message| message.body).collect()
    }

    /// How many messages the queue holds. The test servers count exactly.
    pub fn depth(&self) -> Depth {
        let counts = self.attributes([
            QueueAttributeName::ApproximateNumberOfMessages,
            QueueAttributeName::ApproximateNumberOfMessagesNotVisible,
        ]);
        let [visible, in_flight] = counts.map(|count| count.parse().expect("a count"));
        Depth { visible, in_flight }
    }

    /// Whether every message has been deleted.
    pub fn is_empty(&self) -> bool {
        self.depth().total() == 0
    }

    fn attributes<const N: usize>(&self, names: [QueueAttributeName; N]) -> [String; N] {
        let request = self.client.get_queue_attributes().queue_url(&self.url);
        let request = request.set_attribute_names(Some(names.to_vec()));
        let reply = block_on(request.send()).expect("get queue attributes");
        let values = reply.attributes.unwrap_or_default();
        names.map(|name| values[&name].clone())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let _ = block_on(self.client.delete_queue().queue_url(&self.url).send());
    }
}
