//! The health of many things that fail and recover each on its own.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::ServiceHealth;

const MOST_SHOWN: usize = 8;

/// A service that is failing for as long as any of its [`Trouble`]s lasts. Clones share them.
#[derive(Clone, Debug)]
pub struct Troubles(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    health: ServiceHealth,
    next_id: AtomicU64,
    lasting: Mutex<BTreeMap<u64, String>>,
}

/// One thing that is wrong, until it is dropped.
#[derive(Debug)]
pub struct Trouble(Arc<Shared>, u64);

impl Troubles {
    /// Reports to `health`.
    pub fn new(health: ServiceHealth) -> Self {
        Self(Arc::new(Shared { health, next_id: AtomicU64::new(0), lasting: Mutex::default() }))
    }

    /// Adds a trouble.
    #[must_use]
    pub fn report(&self, problem: impl Display) -> Trouble {
        let id = self.0.next_id.fetch_add(1, Relaxed);
        self.0.change(|lasting| drop(lasting.insert(id, problem.to_string())));
        Trouble(self.0.clone(), id)
    }
}

impl Shared {
    fn change(&self, change: impl FnOnce(&mut BTreeMap<u64, String>)) {
        let mut lasting = self.lasting.lock();
        change(&mut lasting);
        let shown = Vec::from_iter(lasting.values().take(MOST_SHOWN).map(String::as_str)).join("; ");
        match lasting.len() {
            0 => self.health.working(),
            1..=MOST_SHOWN => self.health.failing(shown),
            count => self.health.failing(format_args!("{shown}; and {} more", count - MOST_SHOWN)),
        }
    }
}

impl Drop for Trouble {
    fn drop(&mut self) {
        self.0.change(|lasting| drop(lasting.remove(&self.1)));
    }
}
