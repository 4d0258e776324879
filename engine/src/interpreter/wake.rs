//! How other threads get a stage scheduled.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

/// So many stages have a bit of their own. The next bit stands for all others.
const BITS: u32 = 62;
const OTHERS: u64 = 1 << BITS;
/// Set only while the island sleeps, so that a running one is not polled again for nothing.
const SLEEPING: u64 = 1 << 63;

/// The stages of one island that have been woken. Waking a running island writes to one word, because
/// each cache line that passes between cores may take a tenth of a microsecond.
#[derive(Default)]
pub(super) struct WakeList {
    woken: AtomicU64,
    others: Mutex<Vec<u32>>,
    sleeper: Mutex<Option<Waker>>,
}

impl WakeList {
    #[inline]
    pub(super) fn has_any(&self) -> bool {
        self.woken.load(Relaxed) & !SLEEPING != 0
    }

    /// Moves the woken stages to `stages`.
    pub(super) fn take(&self, stages: &mut Vec<u32>) {
        let woken = self.woken.swap(0, AcqRel);
        let mut bits = woken % OTHERS;
        while bits != 0 {
            stages.push(bits.trailing_zeros());
            bits &= bits - 1;
        }
        if woken & OTHERS != 0 {
            stages.append(&mut self.others.lock());
        }
    }

    /// Has `waker` woken with the next stage. Returns false if one is woken already.
    pub(super) fn sleep(&self, waker: &Waker) -> bool {
        *self.sleeper.lock() = Some(waker.clone());
        self.woken.fetch_or(SLEEPING, AcqRel) & !SLEEPING == 0
    }

    fn wake(&self, stage: u32) {
        if stage >= BITS
            && let mut others = self.others.lock()
            && !others.contains(&stage)
        {
            others.push(stage);
        }
        if self.woken.fetch_or(1 << stage.min(BITS), AcqRel) == SLEEPING {
            let sleeper = self.sleeper.lock().take();
            sleeper.into_iter().for_each(Waker::wake);
        }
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
        self.list.wake(self.stage);
    }
}
