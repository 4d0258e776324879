//! From the partitions that the group assigns to [`Assignment`]s, which takes questions to the cluster.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::channel::mpsc::UnboundedReceiver;
use futures::{FutureExt, Stream, StreamExt, stream};
use sluicebox_record::Backoff;

use super::tenure::Hold;
use super::{Assignment, Shared, describe};

/// Drains the consumer when it is dropped.
pub(super) struct Assigned {
    shared: Arc<Shared>,
    from_group: UnboundedReceiver<Vec<Hold>>,
    waiting: VecDeque<Hold>,
}

impl Assigned {
    pub(super) fn stream(
        shared: Arc<Shared>,
        from_group: UnboundedReceiver<Vec<Hold>>,
    ) -> impl Stream<Item = Assignment> {
        let assigned = Self { shared, from_group, waiting: VecDeque::new() };
        let groups = stream::unfold(assigned, async |mut assigned| {
            let shared = assigned.shared.clone();
            let group = tokio::select! {
                biased;
                () = shared.drained() => None,
                group = assigned.next() => group,
            };
            Some((stream::iter(group?), assigned))
        });
        groups.flatten()
    }

    /// Asks about all that wait at once. If that fails, it asks one by one, so that a partition without
    /// a leader does not keep the others waiting.
    async fn next(&mut self) -> Option<Vec<Assignment>> {
        let (mut most, mut backoff) = (usize::MAX, Backoff::default());
        loop {
            while let Some(Some(holds)) = self.from_group.next().now_or_never() {
                self.waiting.extend(holds);
            }
            self.waiting.retain(|hold| !hold.0.is_revoked());
            if self.waiting.is_empty() {
                self.waiting.extend(self.from_group.next().await?);
                continue;
            }
            let asked: Vec<_> = self.waiting.iter().take(most).map(|hold| hold.0.partition.clone()).collect();
            let (count, lookup) = (asked.len(), self.shared.lookup.clone());
            let answer = tokio::task::spawn_blocking(move || describe(&lookup, &asked)).await.ok()?;
            let Ok(described) = answer.map_err(|error| self.shared.lookup.symptoms.note(error.to_string()))
            else {
                self.waiting.rotate_left(1);
                most = 1;
                backoff.wait().await;
                continue;
            };
            let holds = self.waiting.drain(..count).zip(described).filter(|(hold, _)| !hold.0.is_revoked());
            return Some(
                holds.map(|(hold, facts)| Assignment::new(&self.shared, hold, facts, false)).collect(),
            );
        }
    }
}

impl Drop for Assigned {
    fn drop(&mut self) {
        self.shared.drain();
    }
}
