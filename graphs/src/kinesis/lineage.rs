//! The standing task that queues each shard once all of its parents are committed, whoever has read them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use sluicebox_kafka::{Step, Stopped, Task};
use sluicebox_kinesis::{Position, Shard, Start};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::stored::{self, ORIGIN, Order, Origin, STAGES, Stage};
use super::{Connectors, Halt};
use crate::exactly_once::json;

/// A shard's end prompts a listing, but its children may be listed only later.
const INTERVAL: Duration = Duration::from_secs(10);
/// Shards often end together.
const LEAST_INTERVAL: Duration = Duration::from_millis(250);

type Stages = BTreeMap<String, Stage>;

pub(super) struct Lineage {
    connectors: Arc<Connectors>,
    /// Rings when a shard has ended.
    ended: Notify,
}

impl Lineage {
    pub(super) fn new(connectors: Arc<Connectors>) -> Self {
        Self { connectors, ended: Notify::new() }
    }

    pub(super) async fn follow(&self, task: &Task) -> Result<(), Halt> {
        loop {
            let shards = self.connectors.stream.shards().await?;
            let (origin, stages) = (self.origin(task, &shards).await?, stages(task)?);
            if let Some(step) = advance(&origin, &shards, &stages) {
                task.write(step).await?;
            }
            sleep(LEAST_INTERVAL).await;
            let _ = timeout(INTERVAL, self.ended.notified()).await;
        }
    }

    pub(super) async fn note_end(&self, task: &Task, shard: &str, through: i64) -> Result<(), Stopped> {
        let mut step = Step::default();
        step.put_lasting(stored::stage_name(shard), &json(&Stage::Ended(through)));
        step.finish();
        task.write(step).await?;
        self.ended.notify_one();
        Ok(())
    }

    async fn origin(&self, task: &Task, shards: &[Shard]) -> Result<Origin, Halt> {
        if let Some(entry) = task.entry(ORIGIN)? {
            let origin: Origin = stored::read(&entry)?;
            return self.connectors.recognise(&origin.stream).map(|()| origin);
        }
        let newest = shards.last().map(|shard| shard.id.clone()).unwrap_or_default();
        let origin =
            Origin { stream: self.connectors.identity(), from: self.connectors.beginning.clone(), newest };
        let mut step = Step::default();
        step.put_lasting(ORIGIN.into(), &json(&origin));
        task.write(step).await?;
        Ok(origin)
    }
}

fn stages(task: &Task) -> Result<Stages, Halt> {
    let (mut stages, mut after) = (Stages::new(), None);
    while let page = task.entries(STAGES, after.as_deref())?
        && let Some((last, _)) = page.last()
    {
        after = Some(last.clone());
        for (name, entry) in page {
            stages.insert(name[STAGES.len()..].to_owned(), stored::read(&entry)?);
        }
    }
    Ok(stages)
}

/// Queues the shards whose turn has come, and forgets those that nothing waits for. Nothing, if there are none.
fn advance(origin: &Origin, shards: &[Shard], stages: &Stages) -> Option<Step> {
    let listed = HashSet::<&str>::from_iter(shards.iter().map(|shard| &*shard.id));
    let expired = stages.iter().filter(|(id, _)| !listed.contains(id.as_str()));
    // Its children may have expired too, and then no listing shows what descends from it.
    if expired.clone().any(|(_, stage)| *stage == Stage::Queued) {
        return None;
    }
    let (mut step, mut waiting) = (None::<Step>, false);
    for shard in shards.iter().filter(|shard| !stages.contains_key(&shard.id)) {
        let ends = shard.parents().map(|parent| match stages.get(parent) {
            Some(Stage::Ended(through)) => Some(*through),
            None if !listed.contains(parent) => Some(origin.from.through),
            _ => None,
        });
        let Some(ends) = ends.collect::<Option<Vec<_>>>() else {
            waiting = true;
            continue;
        };
        let start = if shard.id <= origin.newest { origin.from.start.clone() } else { Start::Oldest };
        let from = Position { start, through: ends.into_iter().fold(origin.from.through, i64::max) };
        let step = step.get_or_insert_default();
        step.submit(Order::Read { stream: origin.stream.clone(), from }.on(&shard.id));
        step.put_lasting(stored::stage_name(&shard.id), &json(&Stage::Queued));
    }
    expired
        .filter(|_| !waiting)
        .for_each(|(id, _)| step.get_or_insert_default().remove(stored::stage_name(id)));
    step
}
