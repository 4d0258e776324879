//! Sending messages, and asking how many wait.

use std::time::SystemTime;

use serde_json::{Value, json};
use sluicebox_aws::Failure;
use sluicebox_record::Backoff;

use crate::Queue;
use crate::calls::{BATCH, Fate};

impl Queue {
    /// About how many messages wait to be received. Outages are waited out.
    pub async fn depth(&self) -> Result<u64, Failure> {
        const DEPTH: &str = "ApproximateNumberOfMessages";
        let ask = || self.client.call("GetQueueAttributes", json!({"AttributeNames": [DEPTH]}));
        let depth = self.persist(ask).await?.attributes.and_then(|all| all.get(DEPTH)?.parse().ok());
        depth.ok_or_else(|| Failure::described("the reply does not say how many messages wait"))
    }

    /// Returns once the queue has each of `bodies`. Outages are waited out, so one may be sent twice.
    pub async fn send(&self, bodies: &[String]) -> Result<(), Failure> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let entry = |(index, body): (usize, &String)| {
            let mut entry = json!({"MessageBody": body});
            if self.client.is_fifo() {
                // A group of its own holds up no other message.
                let unique = Value::from(format!("sluicebox-{now}-{index}"));
                entry["MessageGroupId"] = unique.clone();
                entry["MessageDeduplicationId"] = unique;
            }
            entry
        };
        for batch in Vec::from_iter(bodies.iter().enumerate().map(entry)).chunks(BATCH) {
            self.send_batch(batch.to_vec()).await?;
        }
        Ok(())
    }

    async fn send_batch(&self, mut entries: Vec<Value>) -> Result<(), Failure> {
        let mut backoff = Backoff::default();
        loop {
            let fates = self.persist(|| self.client.call_batch("SendMessageBatch", entries.clone())).await?;
            for (entry, fate) in std::mem::take(&mut entries).into_iter().zip(fates) {
                match fate {
                    Fate::Done => {}
                    Fate::Failed => entries.push(entry),
                    Fate::Refused(code) => {
                        return Err(Failure::refused(format!("a message was refused: {code}")));
                    }
                }
            }
            if entries.is_empty() {
                return Ok(());
            }
            backoff.wait().await;
        }
    }

    async fn persist<T, Call: Future<Output = Result<T, Failure>>>(
        &self,
        call: impl Fn() -> Call,
    ) -> Result<T, Failure> {
        let mut backoff = Backoff::default();
        loop {
            match call().await {
                Err(failure) if failure.is_outage() => self.receiving.failing(failure),
                outcome => {
                    self.receiving.working();
                    return outcome;
                }
            }
            backoff.wait().await;
        }
    }
}
