//! Where the open files of one archive are held: memory, and then scratch disk.
//!
//! Bytes always go to memory first, so taking a batch never waits half-way. Afterwards its partition
//! looks at the total. If that is high, the partitions that hold more than an equal share spill; if it
//! is over the limit, nobody takes another batch, and those partitions close files.

mod buffers;
mod scratch;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) use buffers::{Body, Waiting};
use parking_lot::Mutex;
pub(crate) use scratch::Scratch;
use sluicebox_record::MIB;
use tokio::sync::watch;

/// How much is spilled in one step, at most.
const LONGEST_SPILL: usize = 8 * MIB;
/// The allocator reuses buffers of this size. Much larger ones it returns to the system at once, and
/// each page of the next one then costs a fault.
const PIECE: usize = MIB;
/// As many as the workspace has room for the largest blocks.
const MOST_SPARES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Roomy,
    Tight,
    Full,
}

#[derive(Debug)]
pub(crate) struct Space {
    capacity: usize,
    used: AtomicUsize,
    tenants: AtomicUsize,
    /// Signals a change of level or of shares.
    changed: watch::Sender<()>,
    scratch: Arc<Scratch>,
    /// Buffers that large blocks have been gathered in.
    spares: Mutex<Vec<Vec<u8>>>,
    /// What they take of `used`, also while they are lent. The tenants share the rest of the capacity.
    spare_bytes: AtomicUsize,
}

impl Space {
    pub(crate) fn new(capacity: usize, scratch: Scratch) -> Arc<Self> {
        let (used, tenants, changed) = (0.into(), 0.into(), watch::Sender::new(()));
        Arc::new(Self {
            capacity,
            used,
            tenants,
            changed,
            scratch: Arc::new(scratch),
            spares: Mutex::default(),
            spare_bytes: 0.into(),
        })
    }

    pub(crate) fn tenant(self: &Arc<Self>) -> Arc<Tenant> {
        self.tenants.fetch_add(1, Relaxed);
        self.announce_shares();
        Arc::new(Tenant { space: self.clone(), used: 0.into() })
    }

    fn announce_shares(&self) {
        if self.level(self.used.load(Relaxed)) > Level::Roomy {
            self.changed.send_replace(());
        }
    }

    /// Wrapping makes one addition serve both directions.
    fn add(&self, change: usize) {
        let before = self.used.fetch_add(change, Relaxed);
        if self.level(before) != self.level(before.wrapping_add(change)) {
            self.changed.send_replace(());
        }
    }

    /// Lends `length` bytes of any content, which the caller has reserved in the workspace.
    fn lend<T>(&self, length: usize, fill: impl FnOnce(&mut [u8]) -> T) -> T {
        if !(PIECE..=self.capacity / 12).contains(&length) {
            return fill(&mut vec![0; length]);
        }
        let spare = self.spares.lock().pop().unwrap_or_default();
        let charged = spare.len();
        let mut buffer = Some(spare).filter(|_| charged >= length).unwrap_or_else(|| vec![0; length]);
        let outcome = fill(&mut buffer[..length]);
        let mut spares = self.spares.lock();
        let kept = Some(buffer).filter(|_| spares.len() < MOST_SPARES);
        let change = kept.as_ref().map_or(0, Vec::len).wrapping_sub(charged);
        spares.extend(kept);
        if change != 0 {
            self.spare_bytes.fetch_add(change, Relaxed);
            self.add(change);
            self.announce_shares();
        }
        outcome
    }

    fn level(&self, used: usize) -> Level {
        match used {
            _ if used > self.capacity => Level::Full,
            _ if used > self.capacity / 8 * 7 => Level::Tight,
            _ => Level::Roomy,
        }
    }
}

/// One partition's use of the space.
#[derive(Debug)]
pub(crate) struct Tenant {
    space: Arc<Space>,
    used: AtomicUsize,
}

impl Tenant {
    pub(crate) fn charge(self: &Arc<Self>, bytes: usize) -> Charge {
        let mut charge = Charge { tenant: self.clone(), bytes: 0 };
        charge.set(bytes);
        charge
    }

    pub(crate) fn level(&self) -> Level {
        self.space.level(self.space.used.load(Relaxed))
    }

    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.space.changed.subscribe()
    }

    pub(crate) fn share(&self) -> usize {
        let Space { capacity, spare_bytes, tenants, .. } = &*self.space;
        capacity.saturating_sub(spare_bytes.load(Relaxed)) / tenants.load(Relaxed).max(1)
    }

    /// How many bytes it should spill now.
    pub(crate) fn to_spill(&self) -> usize {
        if self.level() == Level::Roomy {
            return 0;
        }
        let excess = self.used.load(Relaxed).saturating_sub(self.share() / 4 * 3);
        excess.min(self.space.capacity / 16).min(LONGEST_SPILL)
    }

    /// Whether it has to close files, if it cannot spill. While the space is full, some tenant has to.
    pub(crate) fn must_leave(&self) -> bool {
        self.level() == Level::Full && self.used.load(Relaxed) > self.share()
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        self.space.tenants.fetch_sub(1, Relaxed);
    }
}

/// Bytes of memory in use, until it is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    tenant: Arc<Tenant>,
    bytes: usize,
}

impl Charge {
    pub(crate) fn set(&mut self, bytes: usize) {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        if change != 0 {
            self.tenant.used.fetch_add(change, Relaxed);
            self.tenant.space.add(change);
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use sluicebox_record::Health;

    use super::*;

    #[test]
    fn spares_are_charged_and_a_tenant_makes_room_for_them() {
        let space = Space::new(48 * MIB, Scratch::new(std::env::temp_dir(), 0, &Health::new("test")));
        let tenant = space.tenant();
        let _held = tenant.charge(43 * MIB);
        space.lend(MIB, |_| space.lend(2 * MIB, |_| space.lend(3 * MIB, |_| {})));
        assert_eq!((space.used.load(Relaxed), tenant.must_leave()), (48 * MIB, false));
        space.lend(4 * MIB, |_| {});
        assert_eq!((space.used.load(Relaxed), tenant.must_leave()), (50 * MIB, true));
    }
}
