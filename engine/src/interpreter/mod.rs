//! Runs one island of fused stages: a synchronous state machine over a queue of events.
//!
//! It knows nothing of actors. Its owner calls [`Interpreter::run`] whenever it is woken.

mod edge;
mod events;
mod relay;
mod report;
mod running;
mod wake;
mod wiring;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

pub(crate) use edge::{AnyEdge, Edge, Slot};
use events::{Event, EventQueue};
pub(crate) use relay::relay;
use running::{AnyStage, Pushed, Signal};
pub(crate) use wake::StageWaker;
use wake::WakeList;
pub(crate) use wiring::{PlannedStage, Wiring};

use crate::StreamError;
use crate::graph::StageName;

/// How long an island keeps its thread before its neighbours, sockets and timers get a turn.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Events between two looks at the clock and the wake list.
const EVENTS_PER_ROUND: usize = 64;

/// What an island needs from whoever runs it.
pub(crate) trait Host {
    /// Starts an inner graph as part of the same run.
    fn start(&self, islands: Vec<Vec<PlannedStage>>, on_drain: OnDrain);
}

/// What a drain of the whole run does to an inner graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OnDrain {
    /// It stands in for a source, and drains with the rest.
    Drain,
    /// It is the work for an element in flight, and runs to its end.
    Finish,
}

/// Why [`Interpreter::run`] returned.
pub(crate) enum Pause {
    /// Every stage has stopped.
    Finished,
    /// Nothing can happen until the waker is woken.
    Idle,
    /// There is more to do, but the time slice is used up.
    Yielded,
}

#[derive(Default)]
pub(crate) struct Interpreter {
    stages: Vec<Option<Box<dyn AnyStage>>>,
    names: Vec<StageName>,
    edges: Vec<AnyEdge>,
    events: Rc<EventQueue>,
    woken: Arc<WakeList>,
    running: usize,
    /// The stage to blame for a panic.
    active: u32,
    /// Set in tests, to deliver events in any order that the protocol allows.
    shuffle: Option<fastrand::Rng>,
}

impl Interpreter {
    pub(crate) fn new(stages: Vec<PlannedStage>, host: Rc<dyn Host>, shuffle_seed: Option<u64>) -> Self {
        Self { shuffle: shuffle_seed.map(fastrand::Rng::with_seed), ..Wiring::build(stages, host) }
    }

    pub(crate) fn run(&mut self, waker: &Waker) -> Pause {
        let started = Instant::now();
        loop {
            self.woken.drain(|stage| self.events.push(Event::Wake(stage)));
            let exhausted = self.guarded(Self::run_round).unwrap_or(false);
            if self.running == 0 {
                return Pause::Finished;
            }
            if exhausted && self.woken.sleep(waker) {
                return Pause::Idle;
            }
            if started.elapsed() >= TIME_SLICE {
                return Pause::Yielded;
            }
        }
    }

    pub(crate) fn drain(&mut self) {
        (0..self.stages.len() as u32).for_each(|stage| self.events.push(Event::Drain(stage)));
    }

    pub(crate) fn abort(&mut self, error: &StreamError) {
        for stage in 0..self.stages.len() as u32 {
            self.guarded(|island| island.signal(stage, Signal::Fail(error.clone())));
        }
    }

    /// Turns a panic into the failure of the stage that was running.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let panic = match catch_unwind(AssertUnwindSafe(|| work(self))) {
            Ok(value) => return Some(value),
            Err(panic) => panic,
        };
        let stage = self.active;
        let error = StreamError::from_panic(&self.names[stage as usize], &*panic);
        // Its `post_stop` may panic as well, but it has left the island by then.
        let _ = catch_unwind(AssertUnwindSafe(|| self.signal(stage, Signal::Fail(error))));
        None
    }

    /// Returns whether the queue ran empty.
    fn run_round(&mut self) -> bool {
        for _ in 0..EVENTS_PER_ROUND {
            if let Some(random) = &mut self.shuffle {
                self.events.promote_any(random);
            }
            let Some(event) = self.events.pop() else { return true };
            self.dispatch(event);
        }
        false
    }

    #[inline]
    fn dispatch(&mut self, event: Event) {
        match event {
            Event::Push(edge) => self.push(edge),
            Event::Pull(edge) => self.pull(edge),
            Event::End(edge) => self.end(self.edges[edge as usize].clone()),
            Event::Cancel(edge) => self.cancel(self.edges[edge as usize].clone()),
            Event::Start(stage) => self.signal(stage, Signal::Start),
            Event::Wake(stage) => self.signal_if_live(stage, Signal::Wake),
            Event::Drain(stage) => self.signal_if_live(stage, Signal::Drain),
        }
    }

    /// Delivers an element, carrying it through any relays on the way.
    #[inline]
    fn push(&mut self, edge: u32) {
        let mut link = &self.edges[edge as usize].link;
        while link.deliver_push() {
            let to = link.downstream.get();
            let Some(run) = link.relays_ahead.get() else {
                if let Some(stage) = self.enter(to.stage) {
                    stage.pushed(to.port as usize);
                }
                return;
            };
            for (number, relay) in (to.stage..).zip(&mut self.stages[to.stage as usize..run.end as usize]) {
                self.active = number;
                match relay.as_mut().map_or(Pushed::Handled, |relay| relay.pushed(0)) {
                    Pushed::Relayed => {}
                    Pushed::Handled => return,
                    Pushed::Skipped => {
                        link.try_pull();
                        return;
                    }
                }
            }
            link = &self.edges[run.exit as usize].link;
            link.spend_demand();
        }
    }

    /// Delivers demand, past any relays on the way.
    #[inline]
    fn pull(&mut self, edge: u32) {
        let mut edge = &self.edges[edge as usize];
        while edge.deliver_pull() {
            let Some(entry) = edge.link.relays_entry.get() else {
                let to = edge.link.upstream.get();
                if let Some(stage) = self.enter(to.stage) {
                    stage.pulled(to.port as usize);
                }
                return;
            };
            edge = &self.edges[entry as usize];
            if !edge.link.mark_pulled() {
                return;
            }
        }
    }

    // A port's closing is the only way for `on_push` or `on_pull` to finish a stage, so the sender
    // is checked here, off the elements' path.
    fn end(&mut self, edge: AnyEdge) {
        let to = edge.link.downstream.get();
        self.stop_sender(edge.link.upstream.get().stage);
        if let Some(end) = edge.link.deliver_end() {
            self.signal(to.stage, Signal::UpstreamEnd(to.port as usize, end));
        }
    }

    fn cancel(&mut self, edge: AnyEdge) {
        let to = edge.link.upstream.get();
        self.stop_sender(edge.link.downstream.get().stage);
        if let Some(cause) = edge.link.deliver_cancel() {
            self.signal(to.stage, Signal::Cancel(to.port as usize, cause));
        }
    }

    /// Guarded, so that the signal still reaches its receiver if `post_stop` panics.
    fn stop_sender(&mut self, stage: u32) {
        self.guarded(|island| island.stop_if_finished(stage));
    }

    fn signal_if_live(&mut self, stage: u32, signal: Signal) {
        self.stop_if_finished(stage);
        self.signal(stage, signal);
    }

    fn signal(&mut self, stage: u32, signal: Signal) {
        if let Some(running) = self.enter(stage) {
            running.signal(signal);
            self.stop_if_finished(stage);
        }
    }

    #[inline]
    fn enter(&mut self, stage: u32) -> Option<&mut Box<dyn AnyStage>> {
        self.active = stage;
        self.stages[stage as usize].as_mut()
    }

    fn stop_if_finished(&mut self, stage: u32) {
        if let Some(finished) = self.stages[stage as usize].take_if(|running| running.is_finished()) {
            self.active = stage;
            self.running -= 1;
            finished.stop();
        }
    }
}
