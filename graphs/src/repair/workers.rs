//! Handing objects to a pipeline's running workers, behind their live traffic.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use sluicebox_aws::{Aws, Failure};
use sluicebox_kafka::{Fleet, FleetError, Work};
use sluicebox_s3::Notified;
use sluicebox_sqs::Queue;

use super::Maintenance;
use crate::RunError;
use crate::config::PollPlan;
use crate::exactly_once::{Ledger, work_for, work_for_change};
use crate::poll::{Listed, last_listed};

/// The most objects that are handed over at once.
pub(super) const BATCH: usize = 50;
/// So many may wait, and as many more as were started within `RECENT`. A new object then waits no longer.
const FEW: u64 = 100;
const RECENT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(15);

pub(super) struct Workers<'a> {
    inlet: Inlet,
    /// Present if the bucket is polled.
    polled: Option<(&'a PollPlan, &'a Ledger)>,
    /// How many would be waiting if none had been started since the last look.
    expected: u64,
    started: VecDeque<(Instant, u64)>,
}

enum Inlet {
    WorkTopic(Fleet),
    Queue(Queue),
}

impl Maintenance {
    /// Those that share `fleet` and its ledger, or else the queue.
    pub(super) async fn workers<'a>(
        &'a self,
        fleet: Option<(&Fleet, &'a Ledger)>,
    ) -> Result<Workers<'a>, RunError> {
        let inlet = match fleet {
            Some((fleet, _)) => Inlet::WorkTopic(fleet.clone()),
            None => Inlet::Queue(self.open_queue().await?.0),
        };
        let polled = self.poll.as_ref().zip(fleet.map(|(_, ledger)| ledger));
        Ok(Workers { inlet, polled, expected: 0, started: VecDeque::new() })
    }

    /// The queue, and how many messages wait in it.
    pub(super) async fn open_queue(&self) -> Result<(Queue, u64), RunError> {
        let url = self.queue.as_ref().ok_or_else(|| RunError::Input("the pipeline has no queue".into()))?;
        let aws = Aws::load(sluicebox_sqs::region_of(url), self.plan.access.as_deref()).await?;
        let queue = Queue::new(&aws, url, &self.setting.health);
        let depth = self.setting.first_contact(queue.depth()).await?.map_err(refused)?;
        Ok((queue, depth))
    }
}

impl Workers<'_> {
    /// Returns once `objects` are queued.
    pub(super) async fn hand(&mut self, objects: Vec<Notified>) -> Result<(), RunError> {
        if objects.is_empty() {
            return Ok(());
        }
        self.make_room(objects.len() as u64).await?;
        match &self.inlet {
            Inlet::Queue(queue) => {
                queue.send(&Vec::from_iter(objects.iter().map(Notified::event))).await.map_err(refused)
            }
            Inlet::WorkTopic(fleet) => {
                let work: Result<Vec<_>, _> = objects.into_iter().map(|object| self.work(object)).collect();
                fleet.submit(&work?).await.map_err(|error| RunError::Refused(error.to_string()))
            }
        }
    }

    /// An object that the lister has queued keeps its operation.
    fn work(&self, object: Notified) -> Result<Work, FleetError> {
        let listed = self.polled.map(|(plan, ledger)| last_listed(ledger, plan, &object.id)).transpose()?;
        Ok(match listed {
            Some(Listed::As(change)) => work_for_change(object, change),
            _ => work_for(object),
        })
    }

    /// Hands over `objects` once they make a batch.
    pub(super) async fn hand_if_full(&mut self, objects: &mut Vec<Notified>) -> Result<(), RunError> {
        if objects.len() < BATCH { Ok(()) } else { self.hand(std::mem::take(objects)).await }
    }

    async fn make_room(&mut self, more: u64) -> Result<(), RunError> {
        let mut stuck_since = Some(Instant::now());
        loop {
            let waiting = match &self.inlet {
                Inlet::WorkTopic(fleet) => fleet.backlog().await,
                Inlet::Queue(queue) => queue.depth().await.map_err(refused)?,
            };
            self.started.push_back((Instant::now(), self.expected.saturating_sub(waiting)));
            self.started.retain(|(time, _)| time.elapsed() < RECENT);
            self.expected = waiting;
            if waiting + more <= FEW + self.started.iter().map(|(_, count)| count).sum::<u64>() {
                self.expected += more;
                return Ok(());
            }
            if stuck_since.take_if(|since| since.elapsed() >= PATIENCE).is_some() {
                tracing::warn!(
                    "waiting behind {waiting} that no worker has started; are the workers running?"
                );
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}

fn refused(failure: Failure) -> RunError {
    RunError::Refused(format!(
        "cannot use the queue: {failure}; this needs sqs:GetQueueAttributes, and sqs:SendMessage to queue objects"
    ))
}
