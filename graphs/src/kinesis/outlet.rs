//! Shaping a shard's records, and sending them and their dead letters on.

use sluicebox_engine::{Keep, Sink, Source, StreamError};
use sluicebox_kafka::{Step, Task};
use sluicebox_record::{Decoded, Rejection};

use super::draft::{Draft, Letter};
use super::stored::Checkpoint;
use crate::copy::{Copier, count};
use crate::exactly_once::Sending;

pub(super) enum Outlet {
    /// Into the fleet's transaction, with the checkpoint.
    Fleet(Task),
    /// Straight to a job's destination.
    Job,
}

/// A draft as its destination is to get it.
struct Shaped {
    elements: Vec<Decoded>,
    letters: Vec<Letter>,
    filtered: u64,
}

impl Outlet {
    pub(super) async fn send(
        &self,
        copier: &Copier,
        mut draft: Draft,
        checkpoint: &Checkpoint,
    ) -> Result<(), StreamError> {
        let shaped = shape(copier, &mut draft).await;
        match self {
            Self::Fleet(task) => {
                let mut step = step(copier, task, &draft, shaped);
                checkpoint.add_to(&mut step, draft.shard());
                task.write(step).await.map_err(StreamError::new)
            }
            Self::Job => deliver(copier, &draft, shaped).await,
        }
    }
}

async fn shape(copier: &Copier, draft: &mut Draft) -> Shaped {
    let (route, shard, (batch, faults)) = (&copier.routes[0], draft.name(None), draft.contents());
    let mut shaped = Shaped { elements: Vec::new(), letters: Vec::new(), filtered: 0 };
    if let Some(batch) = batch {
        let read = batch.len() as u64;
        shaped.elements = route.prepare(Ok(batch), &shard).await;
        shaped.filtered = read.saturating_sub(shaped.elements.iter().map(count).sum());
    }
    // They too must lose what `select` and `drop` remove.
    for (source, fault) in faults {
        let faults = route.prepare(Err(fault), &source).await.into_iter().filter_map(Result::err);
        shaped.letters.extend(faults.map(|fault| (source.clone(), fault)));
    }
    shaped
}

fn step(
    copier: &Copier,
    task: &Task,
    draft: &Draft,
    Shaped { elements, mut letters, filtered }: Shaped,
) -> Step {
    let (topic, mut sending) = (copier.routes[0].topic(), Sending::default());
    for element in elements.into_iter().flat_map(|element| task.screen(topic, element)) {
        match element {
            Ok(batch) => sending.add(topic, batch),
            Err(rejection) => letters.push(draft.trace(rejection)),
        }
    }
    let mut step = sending.into_step(&copier.counters, filtered);
    for (source, rejection) in letters {
        copier.dead_letters.add_to(&mut step, task, Some(source), vec![rejection]);
    }
    step
}

/// Returns once all is acknowledged, so that nothing later can overtake it.
async fn deliver(
    copier: &Copier,
    draft: &Draft,
    Shaped { elements, mut letters, filtered }: Shaped,
) -> Result<(), StreamError> {
    let faults = letters.iter().filter(|(_, fault)| fault.is_record()).count() as u64;
    copier.counters.records_read.add(filtered + faults + elements.iter().map(count).sum::<u64>());
    copier.counters.records_filtered.add(filtered);
    if !elements.is_empty() {
        let sent = Source::from_iter(elements).via(copier.routes[0].destination(&draft.name(None)));
        let outcomes = sent.to_mat(Sink::seq(), Keep::right).run_scoped(&copier.workers).await?;
        let refused = outcomes.into_iter().filter_map(|outcome| copier.count_delivered(outcome));
        letters.extend(refused.map(|rejection: Rejection| draft.trace(rejection)));
    }
    let stored =
        letters.into_iter().map(|(source, rejection)| copier.dead_letters.reject(Some(source), rejection));
    futures::future::join_all(stored).await;
    Ok(())
}
