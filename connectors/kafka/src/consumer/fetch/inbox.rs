//! What has been fetched for one source and waits for it.

use std::collections::VecDeque;
use std::task::{Context, Poll, Waker};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicebox_record::Consumed;

use crate::consumer::native::Place;

/// How long a source may leave records waiting before others get its room.
const PATIENCE: Duration = Duration::from_secs(1);
/// With this many stretches left, it is time to fetch more.
const FEW: usize = 2;

/// Why no more will come.
#[derive(Clone, Copy)]
pub(crate) enum End {
    Finished,
    /// librdkafka says that the log does not go on from this offset.
    Broken(u64),
    /// The thread that fetches has failed.
    Abandoned,
}

/// How a source keeps up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Appetite {
    Hungry,
    Fed,
    Lagging,
    Stalled,
    Gone,
}

struct Stretch {
    from: u64,
    consumed: Consumed,
    arrived: Instant,
}

pub(crate) struct Inbox {
    state: Mutex<State>,
    fetcher: Thread,
}

/// Where the records that were fetched lay.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    pub(crate) first: Place,
    pub(crate) last: Place,
}

struct State {
    stretches: VecDeque<Stretch>,
    end: Option<End>,
    waiting: Option<Waker>,
    active: Instant,
    seen: Option<Seen>,
}

impl Inbox {
    pub(super) fn new(fetcher: Thread) -> Self {
        let (stretches, end, waiting, seen) = Default::default();
        let state = State { stretches, end, waiting, active: Instant::now(), seen };
        Self { state: Mutex::new(state), fetcher }
    }

    pub(crate) fn poll(&self, task: &mut Context<'_>) -> Poll<Result<Consumed, End>> {
        let mut state = self.state.lock();
        state.active = Instant::now();
        match (state.stretches.pop_front(), state.end) {
            (Some(stretch), _) => Poll::Ready(Ok(stretch.consumed)),
            (None, Some(end)) => Poll::Ready(Err(end)),
            (None, None) => {
                state.waiting = Some(task.waker().clone());
                Poll::Pending
            }
        }
    }

    /// The source wants no more.
    pub(crate) fn close(&self) {
        self.end(End::Finished);
        self.take_back();
        self.fetcher.unpark();
    }

    pub(crate) fn seen(&self) -> Option<Seen> {
        self.state.lock().seen
    }

    pub(super) fn saw(&self, more: Seen) {
        self.state.lock().seen.get_or_insert(more).last = more.last;
    }

    /// Adds the stretch that starts at `from`.
    pub(super) fn push(&self, from: u64, consumed: Consumed) {
        self.change(|state| {
            if state.end.is_none() {
                state.stretches.push_back(Stretch { from, consumed, arrived: Instant::now() });
            }
        });
    }

    pub(super) fn end(&self, end: End) {
        self.change(|state| state.end = state.end.or(Some(end)));
    }

    /// Drops what waits, and gives the offset from which it has to be fetched again.
    pub(super) fn take_back(&self) -> Option<u64> {
        let stretches = std::mem::take(&mut self.state.lock().stretches);
        stretches.front().map(|first| first.from)
    }

    pub(super) fn appetite(&self, now: Instant) -> Appetite {
        let state = self.state.lock();
        match state.stretches.front() {
            _ if state.end.is_some() => Appetite::Gone,
            _ if state.waiting.is_none() && now - state.active > PATIENCE => Appetite::Stalled,
            _ if state.stretches.len() <= FEW => Appetite::Hungry,
            Some(oldest) if now - oldest.arrived > PATIENCE => Appetite::Lagging,
            _ => Appetite::Fed,
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        if let Some(waker) = state.waiting.take() {
            state.active = Instant::now();
            drop(state);
            waker.wake();
        }
    }
}
