//! The arbiters of a materializer, and how many islands each carries.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::{io, thread};

use actix::System;

pub(super) struct Pool(Vec<Worker>);

/// One thread. Each is a system of its own, so that the caller needs none.
struct Worker {
    system: System,
    islands: AtomicUsize,
}

impl Pool {
    pub(super) fn start(name: &str, threads: usize) -> io::Result<Self> {
        let workers = (0..threads).map(|number| Worker::start(format!("{name}-{number}")));
        workers.collect::<io::Result<_>>().map(Self)
    }

    pub(super) fn least_busy(self: &Arc<Self>) -> Seat {
        let load = |&index: &usize| self.0[index].islands.load(Ordering::Relaxed);
        let worker = (0..self.0.len()).min_by_key(load).unwrap_or_default();
        self.0[worker].islands.fetch_add(1, Ordering::Relaxed);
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
        Ok(Self { system, islands: AtomicUsize::new(0) })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.system.stop();
    }
}

/// An island's place on a thread, which keeps the pool alive.
pub(super) struct Seat {
    pool: Arc<Pool>,
    worker: usize,
}

impl Seat {
    pub(super) fn arbiter(&self) -> actix::ArbiterHandle {
        self.pool.0[self.worker].system.arbiter().clone()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.pool.0[self.worker].islands.fetch_sub(1, Ordering::Relaxed);
    }
}
