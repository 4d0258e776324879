//! The arbiters of a materializer, and how many islands each carries.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::{io, thread};

use actix::System;
use parking_lot::Mutex;

use crate::Control;

pub(super) struct Pool {
    workers: Vec<Worker>,
    pub(super) trial: Option<Trial>,
}

/// What the testkit adds to a pool.
pub(super) struct Trial {
    pub(super) shuffle_seed: Option<u64>,
    /// Every run that may still be going.
    pub(super) runs: Mutex<Vec<Control>>,
}

/// One thread. Each is a system of its own, so that the caller needs none.
struct Worker {
    system: System,
    islands: AtomicUsize,
}

impl Pool {
    pub(super) fn start(name: &str, threads: usize) -> io::Result<Self> {
        let workers = (0..threads).map(|number| Worker::start(format!("{name}-{number}")));
        Ok(Self { workers: workers.collect::<io::Result<_>>()?, trial: None })
    }

    /// A pool of the calling thread alone, which must be running a system.
    #[cfg(feature = "testkit")]
    pub(super) fn here(trial: Trial) -> Self {
        Self { workers: vec![Worker::on(System::current())], trial: Some(trial) }
    }

    pub(super) fn least_busy(self: &Arc<Self>) -> Seat {
        let load = |&index: &usize| self.workers[index].islands.load(Ordering::Relaxed);
        let worker = (0..self.workers.len()).min_by_key(load).unwrap_or_default();
        self.seat(worker)
    }

    fn seat(self: &Arc<Self>, worker: usize) -> Seat {
        self.workers[worker].islands.fetch_add(1, Ordering::Relaxed);
        Seat { pool: self.clone(), worker }
    }
}

impl Worker {
    fn start(name: String) -> io::Result<Self> {
        let (sender, started) = mpsc::channel();
        thread::Builder::new().name(name).spawn(move || {
            let runner = System::new();
            // The receiver waits below.
            let _ = sender.send(System::current());
            runner.run()
        })?;
        let system =
            started.recv().map_err(|_| io::Error::other("an engine thread could not start its runtime"))?;
        Ok(Self::on(system))
    }

    fn on(system: System) -> Self {
        Self { system, islands: AtomicUsize::new(0) }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.system.stop();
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

    pub(super) fn arbiter(&self) -> actix::ArbiterHandle {
        self.pool.workers[self.worker].system.arbiter().clone()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.pool.workers[self.worker].islands.fetch_sub(1, Ordering::Relaxed);
    }
}
