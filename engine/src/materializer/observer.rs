//! One picture of many runs, such as the inner graph that is started for each element of an outer one.

use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures::future::join_all;
use parking_lot::Mutex;

use super::Control;
use super::run::Run;
use crate::Snapshot;

/// Follows every graph that runs on a materializer that is [observed by](crate::Materializer::observed_by)
/// it. That costs a lock when a graph starts and one when it ends, and nothing for each element.
/// Clones share what is seen.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let observer = Observer::default();
/// let materializer = Materializer::shared().observed_by(&observer);
/// let graph = Source::from_iter(1..=3).named("numbers").to(Sink::ignore());
/// for _ in 0..2 {
///     graph.run_controlled(&materializer).1.terminated().await;
/// }
/// let traffic = &observer.overview().await.traffic[0];
/// assert_eq!((&*traffic.from, &*traffic.to, traffic.elements), ("numbers", "ignore", 6));
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct Observer(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    runs: Vec<(Instant, Weak<Run>)>,
    traffic: Vec<Traffic>,
}

/// What an [`Observer`] has seen.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Overview {
    /// The runs that are still going, oldest first, each with its age.
    pub runs: Vec<(Duration, Snapshot)>,
    /// What has passed in all runs, those that have ended included.
    pub traffic: Vec<Traffic>,
}

/// The elements that have gone from one [part](crate::StageSnapshot::part) of a graph to another that is
/// fused with it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The upstream part.
    pub from: String,
    /// The downstream part.
    pub to: String,
    /// How many.
    pub elements: u64,
}

impl Observer {
    /// Takes a snapshot of every run that is still going.
    pub async fn overview(&self) -> Overview {
        let going = self.0.lock().runs.clone();
        let going = going.into_iter().filter_map(|(began, run)| Some((began, Control(run.upgrade()?))));
        let looks = going.map(|(began, control)| async move { (began.elapsed(), control.snapshot().await) });
        let looks = Vec::from_iter(looks);
        let mut runs = join_all(looks).await;
        runs.retain(|(_, snapshot)| !snapshot.stages.is_empty());
        Overview { runs, traffic: self.0.lock().traffic.clone() }
    }

    pub(super) fn follow(&self, run: &Arc<Run>) {
        let runs = &mut self.0.lock().runs;
        if runs.len() == runs.capacity() {
            runs.retain(|(_, run)| run.strong_count() > 0);
            runs.reserve(runs.len());
        }
        runs.push((Instant::now(), Arc::downgrade(run)));
    }

    pub(super) fn add<'a>(&self, more: impl Iterator<Item = (&'a str, &'a str, u64)>) {
        let traffic = &mut self.0.lock().traffic;
        for (from, to, elements) in more {
            match traffic.iter_mut().find(|known| known.from == from && known.to == to) {
                Some(known) => known.elements += elements,
                None => traffic.push(Traffic { from: from.into(), to: to.into(), elements }),
            }
        }
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Observer").finish_non_exhaustive()
    }
}
