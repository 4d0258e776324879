//! A pool of bytes that work reserves before it allocates.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A number of bytes, handed out first come, first served. Clones share them.
///
/// A decoder learns what it needs as it goes, so an [`Account`] that holds bytes may wait for more.
/// Such accounts are served first. If every byte in use belongs to one of them, nobody could ever
/// release any, so one is let through over the capacity. A lone request above the capacity passes
/// by the same rule.
#[derive(Clone, Debug)]
pub struct Pool(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    used: usize,
    growing: VecDeque<Waiter>,
    starting: VecDeque<Waiter>,
}

#[derive(Debug)]
struct Waiter {
    account: Account,
    bytes: usize,
    granted: oneshot::Sender<Reservation>,
}

/// One job's reservations in a pool, such as the working set of an object. Clones are the same
/// account, and wait for one reservation at a time.
#[derive(Clone, Debug)]
pub struct Account(Arc<Balance>);

#[derive(Debug)]
struct Balance {
    pool: Pool,
    /// Changed only under the pool's lock.
    held: AtomicUsize,
    /// The part of `held` that the job could do without.
    spare: AtomicUsize,
}

/// Reserved bytes, given back on drop.
#[derive(Debug)]
pub struct Reservation {
    account: Account,
    bytes: usize,
    spare: bool,
}

impl Pool {
    /// A pool of `capacity` bytes.
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Shared { capacity, state: Mutex::default() }))
    }

    /// The pool's size.
    pub fn capacity(&self) -> usize {
        self.0.capacity
    }

    /// The bytes that are reserved now.
    pub fn used(&self) -> usize {
        self.0.state.lock().used
    }

    /// Opens an account that holds nothing yet.
    pub fn account(&self) -> Account {
        Account(Arc::new(Balance { pool: self.clone(), held: 0.into(), spare: 0.into() }))
    }

    /// Waits for `bytes`, for a job that will need no more.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        self.account().reserve(bytes).await
    }

    fn serve_waiters(&self) {
        loop {
            let mut state = self.0.state.lock();
            state.growing.retain(|waiter| !waiter.granted.is_closed());
            while state.starting.pop_front_if(|waiter| waiter.granted.is_closed()).is_some() {}
            let stuck = state.used <= state.growing.iter().map(|waiter| waiter.account.held()).sum();
            let free = self.0.capacity.saturating_sub(state.used);
            let queue = if state.growing.is_empty() { &mut state.starting } else { &mut state.growing };
            let Some(waiter) = queue.pop_front_if(|waiter| stuck || waiter.bytes <= free) else { return };
            let reservation = waiter.account.take(&mut state, waiter.bytes, false);
            drop(state);
            // If the waiter has just left, this drops the reservation, which takes the lock.
            let _ = waiter.granted.send(reservation);
        }
    }
}

impl Account {
    /// Waits for `bytes` more.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        /// A waiter that leaves may have been holding up those behind it.
        struct Waiting<'a>(oneshot::Receiver<Reservation>, &'a Pool);

        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.close();
                self.1.serve_waiters();
            }
        }

        let pool = &self.0.pool;
        let mut waiting = {
            let mut state = pool.0.state.lock();
            if let Some(reservation) = self.take_if_first(&mut state, bytes) {
                return reservation;
            }
            let (granted, receiver) = oneshot::channel();
            let queue = if self.held() > 0 { &mut state.growing } else { &mut state.starting };
            queue.push_back(Waiter { account: self.clone(), bytes, granted });
            Waiting(receiver, pool)
        };
        pool.serve_waiters();
        (&mut waiting.0).await.expect("a waiter is dropped only after it has left")
    }

    /// Takes `bytes` more, if they are free and it is this account's turn.
    pub fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        self.take_if_first(&mut self.0.pool.0.state.lock(), bytes)
    }

    /// Takes `bytes` that would only make the job faster, if nobody waits and half the pool stays free.
    pub fn try_reserve_spare(&self, bytes: usize) -> Option<Reservation> {
        let mut state = self.0.pool.0.state.lock();
        let idle = state.growing.is_empty() && state.starting.is_empty();
        (idle && state.used + bytes <= self.capacity() / 2).then(|| self.take(&mut state, bytes, true))
    }

    /// The bytes held that the job cannot do without.
    pub fn required(&self) -> usize {
        self.held().saturating_sub(self.0.spare.load(Relaxed))
    }

    /// The pool's size.
    pub fn capacity(&self) -> usize {
        self.0.pool.capacity()
    }

    fn held(&self) -> usize {
        self.0.held.load(Relaxed)
    }

    fn take_if_first(&self, state: &mut State, bytes: usize) -> Option<Reservation> {
        let first = state.growing.is_empty() && (self.held() > 0 || state.starting.is_empty());
        (first && state.used.saturating_add(bytes) <= self.capacity()).then(|| self.take(state, bytes, false))
    }

    fn take(&self, state: &mut State, bytes: usize, spare: bool) -> Reservation {
        state.used += bytes;
        self.0.held.fetch_add(bytes, Relaxed);
        self.0.spare.fetch_add(if spare { bytes } else { 0 }, Relaxed);
        Reservation { account: self.clone(), bytes, spare }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let balance = &self.account.0;
        let mut state = balance.pool.0.state.lock();
        state.used -= self.bytes;
        balance.held.fetch_sub(self.bytes, Relaxed);
        balance.spare.fetch_sub(if self.spare { self.bytes } else { 0 }, Relaxed);
        let is_awaited = !state.growing.is_empty() || !state.starting.is_empty();
        drop(state);
        if is_awaited {
            balance.pool.serve_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn waiters_are_served_in_order_and_may_leave() {
        let pool = Pool::new(10);
        let _held = pool.reserve(6).now_or_never().unwrap();
        let (mut large, mut small) = (pool.reserve(6).boxed(), pool.reserve(1).boxed());
        assert!((&mut large).now_or_never().is_none());
        assert!((&mut small).now_or_never().is_none());
        drop(large);
        assert!(small.now_or_never().is_some());
    }

    #[test]
    fn accounts_that_wait_for_each_other_pass_one_at_a_time() {
        let pool = Pool::new(10);
        let (a, b) = (pool.account(), pool.account());
        let (a_first, _b_first) =
            (a.reserve(5).now_or_never().unwrap(), b.reserve(5).now_or_never().unwrap());
        let (mut a_more, mut b_more) = (a.reserve(3).boxed(), b.reserve(3).boxed());
        assert!((&mut a_more).now_or_never().is_none());
        assert!((&mut b_more).now_or_never().is_none());
        let a_more = a_more.now_or_never().unwrap();
        assert!((&mut b_more).now_or_never().is_none());
        drop((a_first, a_more));
        assert!(b_more.now_or_never().is_some());
    }

    #[test]
    fn a_request_above_the_capacity_waits_for_an_empty_pool() {
        let pool = Pool::new(10);
        let spare = pool.account().try_reserve_spare(5).unwrap();
        assert!(pool.account().try_reserve_spare(1).is_none());
        let mut huge = pool.reserve(50).boxed();
        assert!((&mut huge).now_or_never().is_none());
        drop(spare);
        assert!(huge.now_or_never().is_some());
    }
}
