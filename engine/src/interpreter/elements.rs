//! The hot loop: delivering pushes and pulls.

use std::rc::Rc;

use super::running::AnyStage;
use super::{Event, Interpreter, Kind, Link};

/// An edge and the stages at its ends. Each event is caused by the one before, so the loop is as
/// fast as an event leads to its stage: this way that is a single load.
pub(super) struct Route {
    pub(super) link: Rc<Link>,
    pub(super) from: Rc<dyn AnyStage>,
    pub(super) to: Rc<dyn AnyStage>,
}

impl Interpreter {
    /// Delivers events until none is left, the round is over, or one closes a port: that is returned.
    #[inline(never)]
    pub(super) fn move_elements(&mut self) -> Option<Event> {
        let (events, routes) = (&*self.events, &*self.routes);
        loop {
            let event = events.pop()?;
            if event.is(Kind::Push) {
                let Route { link, to, .. } = &routes[event.edge()];
                if link.deliver_push() {
                    self.active = link.downstream.get().stage;
                    Rc::clone(to).pushed(link.downstream.get().port as usize);
                }
            } else if event.is(Kind::Pull) {
                if let Some(Route { link, from, .. }) = self.carry_demand(routes, event.edge()) {
                    self.active = link.upstream.get().stage;
                    Rc::clone(from).pulled(link.upstream.get().port as usize);
                }
            } else {
                return Some(event);
            }
        }
    }

    /// Takes demand past any stages that only pass it on, to the edge of one that is to be told.
    #[inline(always)]
    fn carry_demand<'a>(&self, routes: &'a [Route], mut edge: usize) -> Option<&'a Route> {
        let mut route = &routes[edge];
        while route.link.deliver_pull(|| self.slots[edge].advance()) {
            let Some(earlier) = route.link.relayed_to.get() else { return Some(route) };
            edge = earlier as usize;
            route = &routes[edge];
            if route.link.has_element() || !route.link.can_pull() {
                break;
            }
            route.link.mark_pulled();
        }
        None
    }
}
