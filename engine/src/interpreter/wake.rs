//! How other threads get a stage scheduled.

use std::cell::OnceCell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

/// The stages of one island that have been woken.
#[derive(Default)]
pub(super) struct WakeList {
    woken: Mutex<Woken>,
    /// Whether the list holds a stage. Written under the lock, and read without it as a hint.
    any: AtomicBool,
}

#[derive(Default)]
struct Woken {
    stages: Vec<u32>,
    /// Set only while the island sleeps, so that a running one is not polled again for nothing.
    sleeper: Option<Waker>,
}

impl WakeList {
    #[inline]
    pub(super) fn has_any(&self) -> bool {
        self.any.load(Relaxed)
    }

    /// Takes the woken stages, and leaves `empty` to collect the next.
    pub(super) fn swap(&self, empty: Vec<u32>) -> Vec<u32> {
        let mut woken = self.woken.lock();
        self.any.store(false, Relaxed);
        mem::replace(&mut woken.stages, empty)
    }

    /// Has `waker` woken with the next stage. Returns false if one is woken already.
    pub(super) fn sleep(&self, waker: &Waker) -> bool {
        let mut woken = self.woken.lock();
        let idle = woken.stages.is_empty();
        woken.sleeper = idle.then(|| waker.clone());
        idle
    }
}

/// A stage's waker, made on first use.
pub(crate) struct StageWaker {
    target: Target,
    waker: OnceCell<Waker>,
}

#[derive(Clone)]
struct Target {
    stage: u32,
    list: Arc<WakeList>,
}

impl StageWaker {
    pub(super) fn new(stage: u32, list: Arc<WakeList>) -> Self {
        Self { target: Target { stage, list }, waker: OnceCell::new() }
    }

    pub(crate) fn get(&self) -> &Waker {
        self.waker.get_or_init(|| Arc::new(self.target.clone()).into())
    }
}

impl Wake for Target {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut woken = self.list.woken.lock();
        if !woken.stages.contains(&self.stage) {
            woken.stages.push(self.stage);
        }
        self.list.any.store(true, Relaxed);
        let sleeper = woken.sleeper.take();
        drop(woken);
        if let Some(sleeper) = sleeper {
            sleeper.wake();
        }
    }
}
