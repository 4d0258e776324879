//! From `delivery` and `ledger` to the settings of a fleet.

use std::num::NonZeroU16;
use std::time::Duration;

use sluicebox_kafka::FleetOptions;

use super::error::Problem;
use super::kafka::Shared;
use super::options::{Delivery, LedgerOptions};
use super::plan::Tables;
use super::values::TopicName;

const PARTITIONS: NonZeroU16 = NonZeroU16::new(32).unwrap();
const DAY: u64 = 24 * 60 * 60;
const RETENTION: Duration = Duration::from_secs(30 * DAY);
/// SQS may offer a message for 14 days.
const LEAST_RETENTION: Duration = Duration::from_secs(15 * DAY);

impl Tables {
    /// Absent unless the pipeline is to deliver exactly once.
    pub(super) fn fleet(&self, pipeline: &str, shared: &Shared) -> Result<Option<FleetOptions>, Problem> {
        let options = &self.pipeline;
        if options.delivery.as_deref() == Some(&Delivery::ExactlyOnce) {
            return self.ledger(pipeline, shared).map(Some);
        }
        let idle = |ledger| Err(Problem::at(ledger, "`ledger` needs `delivery = \"exactly-once\"`"));
        options.ledger.as_ref().map_or(Ok(None), idle)
    }

    pub(super) fn ledger(&self, pipeline: &str, shared: &Shared) -> Result<FleetOptions, Problem> {
        if let Some(redrive) = self.pipeline.dead_letter.as_ref().filter(|topic| topic.0 == "redrive") {
            let why = "a message is deleted before its objects are read, so exactly-once cannot leave it to the queue";
            return Err(Problem::at(redrive, format!("{why}; name a topic, or remove `dead_letter`")));
        }
        let defaults = LedgerOptions::default();
        let LedgerOptions { name, partitions, retention } =
            self.pipeline.ledger.as_deref().unwrap_or(&defaults);
        if let Some(short) = retention.as_ref().filter(|retention| retention.0 < LEAST_RETENTION) {
            return Err(Problem::at(short, "a queue may repeat a message for 14 days; set at least \"15d\""));
        }
        let feeder = self.source.queue.as_ref().map(|queue| queue.0.clone());
        let options = FleetOptions {
            name: name
                .as_ref()
                .map_or_else(|| format!("{}.{pipeline}", self.sink.topic.0), |name| name.0.clone()),
            create_with: Some(partitions.unwrap_or(PARTITIONS)),
            retention: retention.as_ref().map_or(RETENTION, |retention| retention.0),
            scratch: shared.scratch.folder.clone(),
            standing: Vec::new(),
            family: (name.is_none() && feeder.is_some()).then(|| format!("{}.", self.sink.topic.0)),
            feeder,
        };
        if TopicName::try_from(options.ledger_topic()).is_err() {
            let problem =
                format!("`{}` cannot be a topic's name; set another `ledger.name`", options.ledger_topic());
            return Err(Problem::at(name.as_ref().unwrap_or(&self.sink.topic), problem));
        }
        Ok(options)
    }
}
