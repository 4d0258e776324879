//! The requests that are made of a queue, in SQS's JSON protocol.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sluicebox_aws::{Aws, Direct, Endpoint, EndpointProbe, Failure};
use tokio::sync::OnceCell;

/// The most entries in one request or reply.
pub(crate) const BATCH: usize = 10;
/// A drain waits for open polls, because a message handed to an abandoned one stays invisible.
const LONG_POLL_SECONDS: u64 = 3;
/// SQS's own default, used when we may not read the queue's.
const DEFAULT_VISIBILITY: Duration = Duration::from_secs(30);
/// Leaves time for a heartbeat.
const SHORTEST_VISIBILITY: Duration = Duration::from_secs(2);

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Request<'a, Parameters> {
    queue_url: &'a str,
    #[serde(flatten)]
    parameters: Parameters,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Batch<Fields> {
    entries: Vec<Entry<Fields>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Entry<Fields> {
    id: String,
    #[serde(flatten)]
    fields: Fields,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Deletion<'a> {
    receipt_handle: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Received {
    pub(crate) message_id: String,
    pub(crate) receipt_handle: String,
    #[serde(default)]
    pub(crate) body: String,
    attributes: Option<MessageAttributes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MessageAttributes {
    /// Milliseconds since 1970.
    sent_timestamp: Option<String>,
}

impl Received {
    /// When it was sent, or else now.
    pub(crate) fn sent(&self) -> SystemTime {
        let milliseconds = self.attributes.as_ref().and_then(|it| it.sent_timestamp.as_ref()?.parse().ok());
        let sent = milliseconds.and_then(|it| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(it)));
        sent.unwrap_or_else(SystemTime::now)
    }
}

/// An entry of a batch request that failed, though the request did not.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct FailedEntry {
    id: String,
    sender_fault: bool,
    code: String,
}

/// What became of one entry of a batch request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Done,
    /// It may succeed if it is repeated.
    Failed,
    /// Repeating it is of no use, as with a stale handle. With SQS's code.
    Refused(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Answer {
    pub(crate) attributes: Option<HashMap<String, String>>,
    messages: Option<Vec<Received>>,
    failed: Option<Vec<FailedEntry>>,
}

pub(crate) struct Client {
    pub(crate) url: String,
    sdk: aws_sdk_sqs::Client,
    endpoint: OnceCell<Endpoint>,
    direct: Arc<Direct>,
}

impl Client {
    pub(crate) fn new(aws: &Aws, url: &str) -> Self {
        Self {
            url: url.to_owned(),
            sdk: aws_sdk_sqs::Client::new(&aws.sdk),
            endpoint: OnceCell::new(),
            direct: aws.direct.clone(),
        }
    }

    pub(crate) fn is_fifo(&self) -> bool {
        self.url.ends_with(".fifo")
    }

    pub(crate) async fn visibility_timeout(&self) -> Result<Duration, Failure> {
        let seconds =
            match self.call("GetQueueAttributes", json!({"AttributeNames": ["VisibilityTimeout"]})).await {
                Ok(answer) => answer.attributes.and_then(|all| all.get("VisibilityTimeout")?.parse().ok()),
                Err(failure) if failure.code.contains("AccessDenied") => None,
                Err(failure) => return Err(failure),
            };
        Ok(seconds.map_or(DEFAULT_VISIBILITY, Duration::from_secs).max(SHORTEST_VISIBILITY))
    }

    pub(crate) async fn receive(&self, most: usize, visibility: Duration) -> Result<Vec<Received>, Failure> {
        // A FIFO queue holds a group back while one of it is in flight, which keeps it in order.
        let most = if self.is_fifo() { 1 } else { most };
        let request = json!({
            "MaxNumberOfMessages": most,
            "MessageSystemAttributeNames": ["SentTimestamp"],
            "WaitTimeSeconds": LONG_POLL_SECONDS,
            "VisibilityTimeout": visibility.as_secs(),
        });
        Ok(self.call("ReceiveMessage", request).await?.messages.unwrap_or_default())
    }

    pub(crate) async fn change_visibility(
        &self,
        changes: Vec<(String, Duration)>,
    ) -> Result<Vec<Fate>, Failure> {
        let entry = |(handle, visibility): (String, Duration)| json!({"ReceiptHandle": handle, "VisibilityTimeout": visibility.as_secs()});
        self.call_batch("ChangeMessageVisibilityBatch", Vec::from_iter(changes.into_iter().map(entry))).await
    }

    pub(crate) async fn delete(&self, handles: &[String]) -> Result<Vec<Fate>, Failure> {
        let entries = Vec::from_iter(handles.iter().map(|receipt_handle| Deletion { receipt_handle }));
        self.call_batch("DeleteMessageBatch", entries).await
    }

    /// Gives a fate for each of `entries`, in their order.
    pub(crate) async fn call_batch(
        &self,
        action: &str,
        entries: impl IntoIterator<Item: Serialize>,
    ) -> Result<Vec<Fate>, Failure> {
        let entry = |(index, fields): (usize, _)| Entry { id: index.to_string(), fields };
        let entries = Vec::from_iter(entries.into_iter().enumerate().map(entry));
        let mut fates = vec![Fate::Done; entries.len()];
        let failed = self.call(action, Batch { entries }).await?.failed;
        for FailedEntry { id, sender_fault, code } in failed.into_iter().flatten() {
            let fate = id.parse::<usize>().ok().and_then(|index| fates.get_mut(index));
            *fate.ok_or_else(|| Failure::described("the reply names an entry that was not sent"))? =
                if sender_fault { Fate::Refused(code) } else { Fate::Failed };
        }
        Ok(fates)
    }

    pub(crate) async fn call(&self, action: &str, parameters: impl Serialize) -> Result<Answer, Failure> {
        let endpoint = self.endpoint.get_or_try_init(|| Box::pin(self.find_endpoint())).await?;
        let body = serde_json::to_vec(&Request { queue_url: &self.url, parameters });
        let body = body.map_err(|error| Failure::transport(&error))?;
        let request = http::Request::post(&endpoint.url)
            .header("content-type", "application/x-amz-json-1.0")
            .header("x-amz-target", ["AmazonSQS.", action].concat());
        let reply = self.direct.send(endpoint, request, body).await?;
        parse(&reply.into_bytes().await?)
    }

    async fn find_endpoint(&self) -> Result<Endpoint, Failure> {
        let probe = EndpointProbe::default();
        let call =
            self.sdk.get_queue_attributes().queue_url(&self.url).customize().interceptor(probe.clone());
        probe.finish(call.send().await)
    }
}

fn parse(reply: &[u8]) -> Result<Answer, Failure> {
    let json = if reply.is_empty() { b"{}" } else { reply };
    serde_json::from_slice(json)
        .map_err(|error| Failure::described(format!("the reply is not SQS's JSON: {error}")))
}
