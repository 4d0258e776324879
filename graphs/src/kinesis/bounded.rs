//! Printing or copying a stream up to its present end.

use std::collections::HashMap;

use sluicebox_engine::{Completion, Keep, RunnableGraph, Sink, Source};
use sluicebox_kinesis::Shard;

use super::Connectors;
use super::outlet::Outlet;
use super::shard::Reading;
use super::stored::Checkpoint;
use crate::RunError;
use crate::bounded::until_drained;
use crate::config::StreamPlan;
use crate::copy::Setting;

/// Printed records are in an `envelope` or bare.
pub(crate) async fn job(
    plan: &StreamPlan,
    envelope: bool,
    setting: &Setting,
) -> Result<RunnableGraph<Completion<()>>, RunError> {
    let connectors = Connectors::connect(plan, envelope, setting).await?;
    let generations = generations(&connectors.stream.shards().await?);
    let read = move |shard: String| {
        let from = Checkpoint::at(connectors.beginning.clone());
        Reading::new(&connectors, &shard, from, Outlet::Job).run(Some(connectors.stream.opened().time))
    };
    let shards = Source::from_iter(generations).flat_map_concat(move |shards| {
        Source::from_iter(shards).try_map_async_unordered(usize::MAX, read.clone())
    });
    Ok(until_drained(shards).to_mat(Sink::ignore(), Keep::right))
}

/// The ids of `shards`, which come oldest first, so that each is in a later group than its parents.
fn generations(shards: &[Shard]) -> Vec<Vec<String>> {
    let (mut generations, mut known) = (Vec::<Vec<String>>::new(), HashMap::<&str, usize>::new());
    for shard in shards {
        let generation = shard.parents().filter_map(|parent| Some(known.get(parent)? + 1)).max().unwrap_or(0);
        known.insert(&shard.id, generation);
        generations.resize(generations.len().max(generation + 1), Vec::new());
        generations[generation].push(shard.id.clone());
    }
    generations
}
