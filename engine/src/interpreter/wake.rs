//! How other threads get a stage scheduled.

use std::cell::OnceCell;
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;

/// The stages of one island that have been woken.
#[derive(Default)]
pub(super) struct WakeList(Mutex<Woken>);

#[derive(Default)]
struct Woken {
    stages: Vec<u32>,
    /// Set only while the island sleeps, so that a running one is not polled again for nothing.
    sleeper: Option<Waker>,
}

impl WakeList {
    pub(super) fn drain(&self, each: impl FnMut(u32)) {
        self.0.lock().stages.drain(..).for_each(each);
    }

    /// Has `waker` woken with the next stage. Returns false if one is woken already.
    pub(super) fn sleep(&self, waker: &Waker) -> bool {
        let mut woken = self.0.lock();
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
        let mut woken = self.list.0.lock();
        if !woken.stages.contains(&self.stage) {
            woken.stages.push(self.stage);
        }
        let sleeper = woken.sleeper.take();
        drop(woken);
        if let Some(sleeper) = sleeper {
            sleeper.wake();
        }
    }
}
