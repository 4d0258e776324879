//! The queue of signals that have been sent and not delivered.

use std::cell::RefCell;
use std::collections::VecDeque;

#[derive(Clone, Copy)]
pub(super) enum Event {
    // These name an edge.
    Push(u32),
    Pull(u32),
    End(u32),
    Cancel(u32),
    // These name a stage.
    Start(u32),
    Wake(u32),
    Drain(u32),
}

impl Event {
    fn edge(self) -> Option<u32> {
        match self {
            Self::Push(edge) | Self::Pull(edge) | Self::End(edge) | Self::Cancel(edge) => Some(edge),
            Self::Start(_) | Self::Wake(_) | Self::Drain(_) => None,
        }
    }

    fn must_precede(self, later: Self) -> bool {
        matches!(self, Self::Start(_)) || (self.edge().is_some() && self.edge() == later.edge())
    }
}

#[derive(Default)]
pub(super) struct EventQueue(RefCell<VecDeque<Event>>);

impl EventQueue {
    #[inline]
    pub(super) fn push(&self, event: Event) {
        self.0.borrow_mut().push_back(event);
    }

    pub(super) fn push_first(&self, event: Event) {
        self.0.borrow_mut().push_front(event);
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<Event> {
        self.0.borrow_mut().pop_front()
    }

    /// Moves a random event to the front. Stages still start first, and each edge keeps its order.
    #[cold]
    pub(super) fn promote_any(&self, random: &mut fastrand::Rng) {
        let mut events = self.0.borrow_mut();
        let Some(chosen) = random.choice(0..events.len()) else { return };
        let earlier = events.range(..chosen).position(|event| event.must_precede(events[chosen]));
        if let Some(event) = events.remove(earlier.unwrap_or(chosen)) {
            events.push_front(event);
        }
    }
}
