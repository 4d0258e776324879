//! Runs one island of fused stages: a synchronous state machine over a queue of events.
//!
//! It knows nothing of actors. Its owner calls [`Interpreter::run`] whenever it is woken.

mod direct;
mod edge;
mod elements;
mod events;
mod linger;
mod link;
mod relay;
mod report;
mod running;
mod wake;
mod wiring;

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

pub(crate) use direct::{Callee, Direct};
use edge::AnySlot;
pub(crate) use edge::Edge;
use elements::Route;
use events::{Event, EventQueue, Kind};
use linger::Linger;
pub(crate) use link::Link;
pub(crate) use relay::relay;
pub(crate) use running::Berth;
use running::{AnyStage, Signal};
use tokio::task::coop::has_budget_remaining;
pub(crate) use wake::StageWaker;
use wake::WakeList;
pub(crate) use wiring::{PlannedStage, PortLinks, Wiring};

use crate::StreamError;
use crate::graph::StageName;

/// How long an island keeps its thread before its neighbours, sockets and timers get a turn.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Events between two looks at the clock and the wake list.
const EVENTS_PER_ROUND: isize = 64;
/// How many events an element that goes by direct calls counts for. It may do the work of many, so
/// it is cheap only once the rounds have proved quick.
const TURN_COST: isize = 8;
const QUICK_TURN_COST: isize = 2;

/// While two readings of the clock are this close, it is a noticeable cost, and a few rounds go without.
const QUICK: Duration = Duration::from_micros(8);
const UNTIMED_ROUNDS: u32 = 3;

/// What an island needs from whoever runs it.
pub(crate) trait Host {
    /// Starts an inner graph as part of the same run.
    fn start(&self, islands: Vec<Vec<PlannedStage>>, on_drain: OnDrain);
    /// The error that the run was aborted with, even if this island has not been told yet.
    fn aborted(&self) -> Option<StreamError>;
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

pub(crate) struct Interpreter {
    stages: Vec<Option<Rc<dyn AnyStage>>>,
    names: Vec<StageName>,
    /// The two parts of each edge.
    routes: Vec<Route>,
    slots: Vec<Rc<dyn AnySlot>>,
    events: Rc<EventQueue>,
    woken: Arc<WakeList>,
    /// Swapped with the wake list's own, so that neither allocates again.
    waking: Vec<u32>,
    /// Woken when tokio's budget was spent, so that their timers and sockets could not answer. They
    /// go first in the next run, or one stage could take the whole budget every time.
    owed_a_wake: Vec<u32>,
    linger: Linger,
    host: Rc<dyn Host>,
    started: bool,
    /// Whether the last run used up its time slice.
    yielded: bool,
    running: usize,
    /// The stage to blame for a panic.
    active: u32,
    /// Set in tests, to deliver events in any order that the protocol allows.
    shuffle: Option<fastrand::Rng>,
}

impl Interpreter {
    pub(crate) fn new(stages: Vec<PlannedStage>, host: Rc<dyn Host>, shuffle_seed: Option<u64>) -> Self {
        let mut island = Wiring::build(stages, host);
        if let Some(seed) = shuffle_seed {
            let random = island.shuffle.insert(fastrand::Rng::with_seed(seed));
            island.routes.iter().for_each(|route| route.link.queued_only.set(random.bool()));
        }
        island
    }

    fn empty(stages: usize, edges: usize, host: Rc<dyn Host>) -> Self {
        Self {
            stages: Vec::with_capacity(stages),
            names: Vec::with_capacity(stages),
            routes: Vec::with_capacity(edges),
            slots: Vec::with_capacity(edges),
            events: Rc::new(EventQueue::for_edges(edges)),
            woken: Arc::default(),
            waking: Vec::new(),
            owed_a_wake: Vec::new(),
            linger: Linger::default(),
            host,
            started: false,
            yielded: false,
            running: 0,
            active: 0,
            shuffle: None,
        }
    }

    pub(crate) fn run(&mut self, waker: &Waker) -> Pause {
        // Most runs are over after one round, and need no clock.
        let mut began = mem::take(&mut self.yielded).then(Instant::now);
        let (mut spent, mut untimed, mut turn_cost) = (Duration::ZERO, 0, TURN_COST);
        self.start();
        for _ in 0..self.owed_a_wake.len() {
            let stage = self.owed_a_wake.remove(0);
            self.wake(stage);
        }
        loop {
            self.wake_stages();
            self.guarded(|island| island.run_round(turn_cost));
            if self.running == 0 {
                return Pause::Finished;
            }
            if self.events.len() == 0 && !self.woken_soon() && self.woken.sleep(waker) {
                return Pause::Idle;
            }
            if untimed > 0 {
                untimed -= 1;
                continue;
            }
            let Some(began) = began else {
                began = Some(Instant::now());
                continue;
            };
            let before = mem::replace(&mut spent, began.elapsed());
            if spent >= TIME_SLICE {
                self.yielded = true;
                return Pause::Yielded;
            }
            let quick = self.events.len() > 0 && spent - before < QUICK;
            (untimed, turn_cost) = if quick { (UNTIMED_ROUNDS, QUICK_TURN_COST) } else { (0, TURN_COST) };
        }
    }

    pub(crate) fn drain(&mut self) {
        self.start();
        (0..self.stages.len() as u32).for_each(|stage| self.signal_if_live(stage, Signal::Drain));
    }

    pub(crate) fn abort(&mut self, error: &StreamError) {
        for stage in 0..self.stages.len() as u32 {
            self.guarded(|island| island.signal(stage, Signal::Fail(error.clone())));
        }
    }

    /// Starts every stage before any event is delivered, sinks first.
    fn start(&mut self) {
        if !mem::replace(&mut self.started, true) {
            for stage in (0..self.stages.len() as u32).rev() {
                self.guarded(|island| island.signal(stage, Signal::Start));
            }
        }
    }

    fn wake_stages(&mut self) {
        if self.woken.has_any() {
            let mut waking = mem::take(&mut self.waking);
            self.woken.take(&mut waking);
            waking.drain(..).for_each(|stage| self.wake(stage));
            self.waking = waking;
        }
    }

    fn wake(&mut self, stage: u32) {
        if !has_budget_remaining() && !self.owed_a_wake.contains(&stage) {
            self.owed_a_wake.push(stage);
        }
        self.signal_if_live(stage, Signal::Wake);
    }

    fn woken_soon(&mut self) -> bool {
        let has_channel = || self.stages.iter().flatten().any(|stage| !stage.crossings().is_empty());
        self.woken.has_any() || self.linger.wait(has_channel, || self.woken.has_any())
    }

    /// Turns a panic into the failure of the stage that was running.
    fn guarded(&mut self, work: impl FnOnce(&mut Self)) {
        let Err(panic) = catch_unwind(AssertUnwindSafe(|| work(self))) else { return };
        let stage = self.active;
        let error = StreamError::from_panic(&self.names[stage as usize], &*panic);
        // Its `post_stop` may panic as well, but it has left the island by then.
        let _ = catch_unwind(AssertUnwindSafe(|| self.signal(stage, Signal::Fail(error))));
    }

    fn run_round(&mut self, turn_cost: isize) {
        let mut budget = EVENTS_PER_ROUND;
        if let Some(random) = &mut self.shuffle {
            self.events.promote_any(random);
            budget = 1;
        }
        self.events.begin_round(budget, turn_cost);
        while let Some(closing) = self.move_elements() {
            if closing.is(Kind::End) { self.end(closing) } else { self.cancel(closing) }
        }
    }

    // A port's closing is the only way for `on_push` or `on_pull` to finish a stage, so the sender
    // is checked here, off the elements' path.
    fn end(&mut self, event: Event) {
        // An abort that comes in through a boundary must not pass for a failure to recover from.
        if let Some(error) = self.host.aborted() {
            self.abort(&error);
        }
        self.stop_sender(self.routes[event.edge()].link.upstream.get().stage);
        let link = &self.routes[event.edge()].link;
        if let (to, Some(end)) = (link.downstream.get(), link.deliver_end()) {
            self.signal(to.stage, Signal::UpstreamEnd(to.port as usize, end));
        }
    }

    fn cancel(&mut self, event: Event) {
        self.stop_sender(self.routes[event.edge()].link.downstream.get().stage);
        let link = &self.routes[event.edge()].link;
        if let (to, Some(cause)) = (link.upstream.get(), link.deliver_cancel()) {
            self.signal(to.stage, Signal::Cancel(to.port as usize, cause));
        }
        self.slots[event.edge()].clear();
    }

    /// Guarded, so that the signal still reaches its receiver if `post_stop` panics.
    fn stop_sender(&mut self, stage: u32) {
        self.guarded(|island| island.stop_if_finished(stage));
    }

    fn signal_if_live(&mut self, stage: u32, signal: Signal) {
        self.guarded(|island| {
            island.stop_if_finished(stage);
            island.signal(stage, signal);
        });
    }

    fn signal(&mut self, stage: u32, signal: Signal) {
        if let Some(running) = &self.stages[stage as usize] {
            self.active = stage;
            running.signal(signal);
            self.stop_if_finished(stage);
        }
    }

    fn stop_if_finished(&mut self, stage: u32) {
        if let Some(finished) = self.stages[stage as usize].take_if(|running| running.is_finished()) {
            self.active = stage;
            self.running -= 1;
            finished.stop();
        }
    }
}

// A stage that is called directly and its inlet's edge hold each other.
impl Drop for Interpreter {
    fn drop(&mut self) {
        self.stages.iter().flatten().for_each(|stage| stage.discard());
    }
}
