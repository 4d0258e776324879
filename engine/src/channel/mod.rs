//! The way elements cross between islands, or into and out of a graph: a queue with explicit credit.
//!
//! The sender spends one credit on each element. The receiver takes all that has queued up as one
//! batch, and returns its credit only after handing it on, so the elements between them are bounded
//! whatever an actor's mailbox would accept.

mod receiver;
mod sender;
mod stages;

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::task::Waker;

use parking_lot::{Mutex, MutexGuard};
pub(crate) use receiver::Receiver;
pub(crate) use sender::Sender;
pub(crate) use stages::{Receive, Transmit};

use crate::{CancelCause, EdgeState, StreamError};

/// When a receiver gives credit.
#[derive(Clone, Copy)]
pub(crate) enum Credit {
    /// For `size` elements at the start, and again whenever `refill` of them have been handed on.
    Window { size: usize, refill: usize },
    /// For one element, when it is asked for one that it lacks.
    OnDemand,
}

impl Credit {
    /// A window that is refilled by halves, so that the sender is woken seldom.
    pub(crate) fn window(size: usize) -> Self {
        assert!(size > 0, "a buffer between streams needs a capacity of at least 1");
        Self::Window { size, refill: size.div_ceil(2) }
    }
}

pub(crate) fn channel<T>(credit: Credit) -> (Sender<T>, Receiver<T>) {
    let granted = match credit {
        Credit::Window { size, .. } => size as u64,
        Credit::OnDemand => 0,
    };
    let (elements, end, cancelled, sender, receiver) = Default::default();
    let shared =
        Arc::new(Mutex::new(Channel { elements, sent: 0, granted, end, cancelled, sender, receiver }));
    (Sender::new(shared.clone()), Receiver::new(shared, credit))
}

type Shared<T> = Arc<Mutex<Channel<T>>>;

struct Channel<T> {
    elements: VecDeque<T>,
    sent: u64,
    granted: u64,
    /// Also set by a cancellation.
    end: Option<Result<(), StreamError>>,
    cancelled: Option<CancelCause>,
    sender: Party,
    receiver: Party,
}

#[derive(Default)]
struct Party {
    waker: Option<Waker>,
    /// Whether it lacks elements, or credit. Until then it is woken only for the end.
    is_starved: bool,
}

impl<T> Channel<T> {
    fn party(&mut self, side: Side) -> &mut Party {
        match side {
            Side::Sender => &mut self.sender,
            Side::Receiver => &mut self.receiver,
        }
    }
}

impl Party {
    fn register(&mut self, waker: &Waker, is_starved: bool) {
        remember(&mut self.waker, waker);
        self.is_starved = is_starved;
    }
}

fn remember(slot: &mut Option<Waker>, waker: &Waker) {
    if !slot.as_ref().is_some_and(|known| known.will_wake(waker)) {
        *slot = Some(waker.clone());
    }
}

/// Unlocks first: waking can take a system call, and the other side's first act is to lock.
fn unlock_and_wake<T>(mut channel: MutexGuard<'_, Channel<T>>, side: Side) {
    let waker = channel.party(side).waker.take();
    drop(channel);
    waker.into_iter().for_each(Waker::wake);
}

/// The same, if `side` is starved. The caller keeps a `copy` of its waker, since a clone for each batch
/// would pass the reference count from core to core.
fn unlock_and_feed<T>(mut channel: MutexGuard<'_, Channel<T>>, side: Side, copy: &mut Option<Waker>) {
    let Party { waker: Some(waker), is_starved: is_starved @ true } = channel.party(side) else { return };
    remember(copy, waker);
    *is_starved = false;
    drop(channel);
    copy.iter().for_each(Waker::wake_by_ref);
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Sender,
    Receiver,
}

/// One end of a channel, as a snapshot sees it.
#[derive(Clone)]
pub(crate) struct Crossing {
    pub(crate) side: Side,
    channel: Weak<dyn Gauge>,
}

trait Gauge: Send + Sync {
    fn read(&self) -> (u64, EdgeState);
}

impl<T: Send> Gauge for Mutex<Channel<T>> {
    fn read(&self) -> (u64, EdgeState) {
        let channel = self.lock();
        (channel.sent, EdgeState::of(channel.end.is_some(), channel.granted > channel.sent))
    }
}

impl Crossing {
    fn of<T: Send + 'static>(shared: &Shared<T>, side: Side) -> Self {
        Self { side, channel: Arc::<Mutex<Channel<T>>>::downgrade(shared) }
    }

    pub(crate) fn exists(&self) -> bool {
        self.channel.strong_count() > 0
    }

    /// The same for both ends of a channel.
    pub(crate) fn channel_id(&self) -> usize {
        self.channel.as_ptr().addr()
    }

    /// How many elements have crossed, and who waits.
    pub(crate) fn read(&self) -> Option<(u64, EdgeState)> {
        Some(self.channel.upgrade()?.read())
    }
}
