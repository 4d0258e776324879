//! Turns blueprints into running actors, on threads that it owns.

mod burst;
mod control;
mod island;
mod observer;
mod pool;
mod roster;
mod run;
mod start;
mod worker;

use std::cell::RefCell;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};
use std::{fmt, io, thread};

pub use control::Control;
pub use observer::{Observer, Overview, Traffic};
use pool::Pool;
use run::Run;

use crate::interpreter::{OnDrain, PlannedStage};

/// A pool of threads on which graphs run.
///
/// Most programs need none of their own: `start` and its relatives use the [shared](Self::shared)
/// one. Make another to keep work apart, such as timers from heavy computation, and pass it to `run`.
///
/// Clones share the pool. Its threads end by themselves once every clone is dropped and every
/// stream on them has ended.
#[derive(Clone)]
pub struct Materializer {
    pool: Arc<Pool>,
    observer: Option<Observer>,
}

thread_local! {
    /// Replaces the shared materializer on the thread of a test.
    static STAND_IN: RefCell<Option<Materializer>> = const { RefCell::new(None) };
}

impl Materializer {
    /// Starts `threads` threads, at least one, named after `name`.
    pub fn new(name: &str, threads: usize) -> io::Result<Self> {
        Ok(Self { pool: Arc::new(Pool::start(name, threads.max(1))?), observer: None })
    }

    /// The same threads, with every graph that is run through the result shown to `observer`.
    pub fn observed_by(&self, observer: &Observer) -> Self {
        Self { pool: self.pool.clone(), observer: Some(observer.clone()) }
    }

    /// The process's own materializer, with a thread for each core. It starts on first use and
    /// needs no shutdown.
    ///
    /// # Panics
    /// If its threads cannot be started.
    pub fn shared() -> Self {
        Self::with_shared(Self::clone)
    }

    /// Spares the count of references, which every thread of the pool writes to.
    fn with_shared<T>(work: impl FnOnce(&Self) -> T) -> T {
        static SHARED: LazyLock<Materializer> = LazyLock::new(|| {
            let cores = thread::available_parallelism().map_or(1, NonZero::get);
            Materializer::new("sluicebox", cores).expect("cannot start the engine's threads")
        });
        work(STAND_IN.with_borrow(Option::clone).as_ref().unwrap_or_else(|| &SHARED))
    }

    fn start(&self, islands: Vec<Vec<PlannedStage>>) -> Control {
        let control = Control(Run::new(self.observer.clone()));
        control.0.start(islands, &self.pool, self.pool.least_busy(), OnDrain::Drain);
        if let Some(trial) = &self.pool.trial {
            let mut runs = trial.runs.lock();
            runs.retain(|run| !run.is_terminated());
            runs.push(control.clone());
        }
        control
    }
}

#[cfg(feature = "testkit")]
impl Materializer {
    /// Has [`shared`](Self::shared) run graphs on this thread's runtime until the guard is dropped.
    pub(crate) fn stand_in(shuffle_seed: Option<u64>) -> impl Drop {
        struct Guard;

        impl Drop for Guard {
            fn drop(&mut self) {
                STAND_IN.take();
            }
        }

        let trial = pool::Trial { shuffle_seed, runs: Default::default() };
        STAND_IN.set(Some(Self { pool: Arc::new(Pool::here(trial)), observer: None }));
        Guard
    }

    /// The runs that a stand-in has started and that may still be going.
    pub(crate) fn runs(&self) -> Vec<Control> {
        self.pool.trial.iter().flat_map(|trial| trial.runs.lock().clone()).collect()
    }
}

impl fmt::Debug for Materializer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Materializer").finish_non_exhaustive()
    }
}
