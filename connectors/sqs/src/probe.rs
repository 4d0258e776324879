//! Finding out what a queue allows, without receiving a message.

use std::time::Duration;

use serde_json::{Value, json};
use sluicebox_aws::{Aws, Failure};

use crate::calls::Client;

/// No message has this handle, so a request with it is authorised and then does nothing.
const NO_HANDLE: &str = "sluicebox-check";

/// Tries each request once. It changes nothing.
pub struct QueueProbe(Client);

/// The settings of a queue that bear on reading it.
#[derive(Clone, Debug)]
pub struct QueueSettings {
    /// After so many receipts, its redrive policy moves a message away.
    pub most_receipts: Option<u64>,
    /// The KMS key that its messages are encrypted with.
    pub kms_key: Option<String>,
}

impl QueueProbe {
    /// Probes the queue at `url` with `aws`'s credentials.
    pub fn new(aws: &Aws, url: &str) -> Self {
        Self(Client::new(aws, url))
    }

    /// Reads its settings.
    pub async fn settings(&self) -> Result<QueueSettings, Failure> {
        let answer = self.0.call("GetQueueAttributes", json!({"AttributeNames": ["All"]})).await?;
        let mut attributes = answer.attributes.unwrap_or_default();
        let policy = attributes.get("RedrivePolicy").and_then(|it| serde_json::from_str::<Value>(it).ok());
        let count = policy.as_ref().map(|policy| &policy["maxReceiveCount"]);
        let most_receipts = count.and_then(|count| count.as_u64().or_else(|| count.as_str()?.parse().ok()));
        Ok(QueueSettings { most_receipts, kms_key: attributes.remove("KmsMasterKeyId") })
    }

    /// Asks to delete a message that does not exist.
    pub async fn delete(&self) -> Result<(), Failure> {
        authorised(self.0.delete(&[NO_HANDLE.into()]).await)
    }

    /// Asks to change the visibility of a message that does not exist.
    pub async fn change_visibility(&self) -> Result<(), Failure> {
        authorised(self.0.change_visibility(vec![(NO_HANDLE.into(), Duration::ZERO)]).await)
    }
}

fn authorised<T>(answer: Result<T, Failure>) -> Result<(), Failure> {
    match answer {
        Err(failure) if failure.code != "ReceiptHandleIsInvalid" => Err(failure),
        _ => Ok(()),
    }
}
