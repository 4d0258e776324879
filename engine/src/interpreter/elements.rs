//! The hot loop: delivering pushes and pulls.

use std::rc::Rc;

use super::edge::AnySlot;
use super::running::{AnyStage, Pushed};
use super::{Event, EventQueue, Interpreter, Kind, Link};

/// What the loop touches, borrowed apart so that it stays in registers across the handlers' calls.
struct Hot<'a> {
    links: &'a [Link],
    events: &'a EventQueue,
    slots: &'a [Rc<dyn AnySlot>],
    stages: &'a mut [Option<Box<dyn AnyStage>>],
    active: &'a mut u32,
}

impl Interpreter {
    /// Delivers events until none is left, the budget is spent, or one closes a port: that is returned.
    #[inline(never)]
    pub(super) fn move_elements(&mut self, budget: &mut usize) -> Option<Event> {
        let events = &*self.events;
        let mut hot = Hot {
            events,
            links: &self.links,
            slots: &self.slots,
            stages: &mut self.stages,
            active: &mut self.active,
        };
        for left in (0..*budget).rev() {
            let event = events.pop()?;
            if event.is(Kind::Push) {
                hot.push(event.edge());
            } else if event.is(Kind::Pull) {
                hot.pull(event.edge());
            } else {
                *budget = left;
                return Some(event);
            }
        }
        None
    }
}

impl Hot<'_> {
    /// Delivers an element, carrying it through any relays on the way.
    #[inline(always)]
    fn push(&mut self, edge: usize) {
        let mut link = &self.links[edge];
        while link.deliver_push() {
            let to = link.downstream.get();
            let Some(run) = link.relays_ahead.get() else {
                if let Some(stage) = self.enter(to.stage) {
                    stage.pushed(to.port as usize);
                }
                return;
            };
            for stage in to.stage..run.end {
                match self.enter(stage).map_or(Pushed::Handled, |relay| relay.pushed(0)) {
                    Pushed::Relayed => {}
                    Pushed::Handled => return,
                    Pushed::Skipped => {
                        link.try_pull(self.events);
                        return;
                    }
                }
            }
            link = &self.links[run.exit as usize];
            link.spend_demand();
        }
    }

    /// Delivers demand, past any relays on the way.
    #[inline(always)]
    fn pull(&mut self, mut edge: usize) {
        loop {
            let link = &self.links[edge];
            if !link.deliver_pull(self.events, || self.slots[edge].advance()) {
                return;
            }
            let Some(entry) = link.relays_entry.get() else {
                let to = link.upstream.get();
                if let Some(stage) = self.enter(to.stage) {
                    stage.pulled(to.port as usize);
                }
                return;
            };
            edge = entry as usize;
            if !self.links[edge].can_pull() {
                return;
            }
            self.links[edge].mark_pulled();
        }
    }

    #[inline(always)]
    fn enter(&mut self, stage: u32) -> Option<&mut Box<dyn AnyStage>> {
        *self.active = stage;
        self.stages[stage as usize].as_mut()
    }
}
