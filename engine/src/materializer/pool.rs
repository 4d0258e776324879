//! The threads of a materializer, and how many islands each carries.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::island::Launch;
use super::worker::Worker;
use crate::Control;

pub(super) struct Pool {
    workers: Vec<Worker>,
    /// How many islands each worker carries.
    loads: Vec<AtomicUsize>,
    pub(super) trial: Option<Trial>,
}

/// What the testkit adds to a pool.
pub(super) struct Trial {
    pub(super) shuffle_seed: Option<u64>,
    /// Every run that may still be going.
    pub(super) runs: Mutex<Vec<Control>>,
}

impl Pool {
    pub(super) fn start(name: &str, threads: usize) -> io::Result<Self> {
        let workers = (0..threads).map(|number| Worker::start(format!("{name}-{number}")));
        Ok(Self::of(workers.collect::<io::Result<_>>()?, None))
    }

    /// A pool of the calling thread alone.
    #[cfg(feature = "testkit")]
    pub(super) fn here(trial: Trial) -> Self {
        Self::of(vec![Worker::here()], Some(trial))
    }

    fn of(workers: Vec<Worker>, trial: Option<Trial>) -> Self {
        Self { loads: workers.iter().map(|_| AtomicUsize::new(0)).collect(), workers, trial }
    }

    pub(super) fn least_busy(self: &Arc<Self>) -> Seat {
        let worker = (0..self.loads.len()).min_by_key(|&worker| self.loads[worker].load(Relaxed));
        self.seat(worker.unwrap_or_default())
    }

    pub(super) fn launch(&self, launch: Launch) {
        self.workers[launch.member.seat.worker].launch(launch);
    }

    fn seat(self: &Arc<Self>, worker: usize) -> Seat {
        self.loads[worker].fetch_add(1, Relaxed);
        Seat { pool: self.clone(), worker }
    }
}

/// An island's place on a thread, which keeps the pool alive.
pub(super) struct Seat {
    pub(super) pool: Arc<Pool>,
    worker: usize,
}

impl Seat {
    /// Another place on the same thread.
    pub(super) fn neighbour(&self) -> Self {
        self.pool.seat(self.worker)
    }

    /// Whether the thread carries no other island.
    pub(super) fn is_alone(&self) -> bool {
        self.pool.loads[self.worker].load(Relaxed) == 1
    }

    pub(super) fn shuffle_seed(&self) -> Option<u64> {
        self.pool.trial.as_ref()?.shuffle_seed
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.pool.loads[self.worker].fetch_sub(1, Relaxed);
    }
}
