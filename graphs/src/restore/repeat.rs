//! Noticing that a topic has had this backup before, since a restore would add its records again.

use jiff::Timestamp;
use sluicebox_kafka::{Assignment, Consumer, ConsumerOptions, Start, Topics};

use super::Restore;
use crate::RunError;
use crate::copy::Setting;

impl Restore {
    /// Refuses a `topic` in which a partition has a record of the very time that the backup's `starts` with.
    pub(super) async fn refuse_repeat(
        &self,
        topic: &str,
        starts: &[(i64, Option<i32>)],
    ) -> Result<(), RunError> {
        if self.plan.again || self.admin.describe(topic).await.is_none() {
            return Ok(());
        }
        let Setting { budget, health, .. } = &self.setting;
        let options =
            ConsumerOptions { topics: Topics::Named(vec![topic.into()]), group: "sluicebox-restore".into() };
        let consumer = Consumer::open(&self.plan.kafka.cluster, options, &budget.downloads, health).await?;
        let mut filled = consumer.partitions().await?;
        filled.retain(|it| !it.log().is_empty());
        for assignment in &filled {
            let partition = assignment.partition();
            let Some((time, _)) = starts.iter().find(|(_, of)| *of == Some(partition.partition)) else {
                continue;
            };
            // A time of 0 is restored as 1.
            let time = (*time).max(1);
            if first_since(assignment, time).await? < first_since(assignment, time.saturating_add(1)).await? {
                return Err(RunError::Input(format!(
                    "{partition} has a record with the time of the backup's first, so it seems to hold this \
                     backup or a part of it, and a restore does not resume; delete the topic, or add \
                     `--restore-again` to send every record regardless"
                )));
            }
        }
        if !filled.is_empty() {
            tracing::warn!("topic `{topic}` is not empty; the backup's records go after those that it has");
        }
        Ok(())
    }
}

/// The offset of the first record of this time or a later one, or else the log's end.
async fn first_since(assignment: &Assignment, time: i64) -> Result<u64, RunError> {
    let start = Start::Time(Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX));
    assignment.resolve(&start).await.map_err(|error| RunError::Refused(error.to_string()))
}
