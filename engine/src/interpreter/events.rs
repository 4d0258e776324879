//! The queue of signals that have been sent over edges and not delivered.

use std::cell::Cell;

/// A signal over an edge: the edge's number, and the kind in the two lowest bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Event(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Push,
    Pull,
    End,
    Cancel,
}

impl Event {
    #[inline]
    pub(super) fn new(kind: Kind, edge: u32) -> Self {
        Self(edge << 2 | kind as u32)
    }

    #[inline]
    pub(super) fn is(self, kind: Kind) -> bool {
        self.0 & 3 == kind as u32
    }

    #[inline]
    pub(super) fn edge(self) -> usize {
        (self.0 >> 2) as usize
    }
}

/// A ring that cannot overflow: an edge has at most a push or a pull, an end and a cancel under way.
pub(crate) struct EventQueue {
    /// Its length is a power of two.
    ring: Box<[Cell<Event>]>,
    /// How many events have been popped and pushed, wrapping.
    head: Cell<usize>,
    tail: Cell<usize>,
    /// How many more events this round may deliver.
    budget: Cell<isize>,
    /// How many events an element that goes by direct calls counts for.
    turn_cost: Cell<isize>,
}

impl EventQueue {
    pub(super) fn for_edges(edges: usize) -> Self {
        let ring = vec![Cell::default(); (3 * edges).next_power_of_two()].into();
        Self { ring, head: Cell::new(0), tail: Cell::new(0), budget: Cell::new(0), turn_cost: Cell::new(0) }
    }

    pub(super) fn begin_round(&self, budget: isize, turn_cost: isize) {
        self.budget.set(budget);
        self.turn_cost.set(turn_cost);
    }

    /// Counts an element that went by direct calls, and returns whether another may follow at once.
    #[inline]
    pub(super) fn spend_turn(&self) -> bool {
        let left = self.budget.get() - self.turn_cost.get();
        self.budget.set(left);
        left > 0 && self.len() == 0
    }

    #[inline]
    pub(super) fn push(&self, event: Event) {
        debug_assert!(self.len() < self.ring.len());
        let tail = self.tail.get();
        self.at(tail).set(event);
        self.tail.set(tail.wrapping_add(1));
    }

    /// The next event, unless the round is over.
    #[inline]
    pub(super) fn pop(&self) -> Option<Event> {
        let head = self.head.get();
        (head != self.tail.get() && self.budget.get() > 0).then(|| {
            self.budget.set(self.budget.get() - 1);
            self.head.set(head.wrapping_add(1));
            self.at(head).get()
        })
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.tail.get().wrapping_sub(self.head.get())
    }

    /// Moves the oldest event of a random edge to the front.
    pub(super) fn promote_any(&self, random: &mut fastrand::Rng) {
        let nth = |place: usize| self.at(self.head.get().wrapping_add(place));
        let Some(chosen) = random.choice(0..self.len()) else { return };
        let oldest = (0..chosen).find(|&place| nth(place).get().edge() == nth(chosen).get().edge());
        (0..oldest.unwrap_or(chosen)).rev().for_each(|place| nth(place).swap(nth(place + 1)));
    }

    #[inline]
    fn at(&self, count: usize) -> &Cell<Event> {
        &self.ring[count & (self.ring.len() - 1)]
    }
}
