//! Printing or copying a stream up to its present end.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink, Source, StreamError};
use sluicebox_kinesis::Shard;

use super::Connectors;
use super::outlet::Outlet;
use super::shard::Reading;
use super::stored::Checkpoint;
use crate::RunError;
use crate::bounded::until_drained;
use crate::config::StreamPlan;
use crate::copy::Setting;

/// For each shard that has been read, a time before which its children owe no record.
type Reached = Mutex<HashMap<String, i64>>;

/// Printed records are in an `envelope` or bare.
pub(crate) async fn job(
    plan: &StreamPlan,
    envelope: bool,
    setting: &Setting,
) -> Result<RunnableGraph<Completion<()>>, RunError> {
    let connectors = Connectors::connect(plan, envelope, setting).await?;
    let generations = generations(&connectors.stream.shards().await?);
    let reached = Arc::new(Reached::default());
    let read = move |shard: Shard| read(connectors.clone(), shard, reached.clone());
    let shards = Source::from_iter(generations).flat_map_concat(move |shards| {
        Source::from_iter(shards).try_map_async_unordered(usize::MAX, read.clone())
    });
    Ok(until_drained(shards).to_mat(Sink::ignore(), Keep::right))
}

async fn read(connectors: Arc<Connectors>, shard: Shard, reached: Arc<Reached>) -> Result<(), StreamError> {
    let (mut from, until) = (connectors.beginning.clone(), connectors.stream.opened().time);
    let parents = shard.parents().filter_map(|parent| reached.lock().get(parent).copied());
    from.through = parents.fold(from.through, i64::max);
    let reading = Reading::new(&connectors, &shard.id, Checkpoint::at(from), Outlet::Job);
    let through = reading.run(Some(until)).await?;
    // With a later time, a child would seem to be done after its first reply.
    reached.lock().insert(shard.id, through.min(until));
    Ok(())
}

/// Groups `shards`, which come oldest first, so that each is in a later group than its parents.
fn generations(shards: &[Shard]) -> Vec<Vec<Shard>> {
    let (mut generations, mut known) = (Vec::<Vec<Shard>>::new(), HashMap::<&str, usize>::new());
    for shard in shards {
        let generation = shard.parents().filter_map(|parent| Some(known.get(parent)? + 1)).max().unwrap_or(0);
        known.insert(&shard.id, generation);
        generations.resize(generations.len().max(generation + 1), Vec::new());
        generations[generation].push(shard.clone());
    }
    generations
}
