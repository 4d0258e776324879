//! What the interpreter does for a stage: its life cycle, timers, futures and callbacks.

use std::rc::{Rc, Weak};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use futures::channel::mpsc;
use futures::stream::{self, LocalBoxStream, SelectAll};
use futures::{Stream, StreamExt};

use super::timers::Timers;
use crate::channel::Crossing;
use crate::interpreter::{Berth, Host, Link, OnDrain, PortLinks, StageWaker};
use crate::{
    AsyncCallback, CancelCause, EngineError, GraphStage, RunnableGraph, StageResult, StreamError, Supervisor,
    TimerKey,
};

type Handler<S> = Box<dyn FnOnce(&mut S, &mut Context<S>) -> StageResult>;

/// A stage's handle on itself, passed to each of its handlers.
pub struct Context<S> {
    berth: Weak<Berth<S>>,
    ports: PortLinks,
    waker: StageWaker,
    supervisor: Supervisor,
    host: Rc<dyn Host>,
    crossings: Vec<Crossing>,
    timers: Timers,
    // Most stages wait for nothing, and graphs are materialized often.
    inputs: Option<SelectAll<LocalBoxStream<'static, Handler<S>>>>,
    keep_going: bool,
    failure: Option<StreamError>,
}

impl<S: GraphStage> Context<S> {
    pub(crate) fn new(
        berth: Weak<Berth<S>>,
        ports: PortLinks,
        waker: StageWaker,
        supervisor: Supervisor,
        host: Rc<dyn Host>,
    ) -> Self {
        let (crossings, timers) = (Vec::new(), Timers::default());
        Self {
            berth,
            ports,
            waker,
            supervisor,
            host,
            crossings,
            timers,
            inputs: None,
            keep_going: false,
            failure: None,
        }
    }

    /// Cancels every inlet, and completes every outlet after what it has emitted.
    pub fn complete_stage(&mut self) {
        self.keep_going = false;
        self.ports.inlets().for_each(|link| link.cancel(CancelCause::Satisfied));
        self.ports.outlets().for_each(Link::complete);
    }

    /// Cancels every inlet and fails every outlet, at once.
    pub fn fail_stage(&mut self, error: StreamError) {
        self.keep_going = false;
        self.ports.inlets().for_each(|link| link.cancel(CancelCause::Failed(error.clone())));
        self.ports.outlets().for_each(|link| link.close_outlet(Some(error.clone())));
        self.failure.get_or_insert(error);
    }

    /// Completes the stage if `end` is `Ok`, and fails it otherwise.
    pub fn end_stage(&mut self, end: Result<(), StreamError>) {
        match end {
            Ok(()) => self.complete_stage(),
            Err(error) => self.fail_stage(error),
        }
    }

    /// Keeps the stage alive after its ports have closed, until it completes or fails.
    pub fn set_keep_going(&mut self, keep_going: bool) {
        self.keep_going = keep_going;
    }

    /// Calls `on_timer` once after `delay`, replacing any timer with this key.
    pub fn schedule_once(&mut self, key: TimerKey, delay: Duration) {
        self.timers.schedule(key, delay, None);
        self.waker().wake_by_ref();
    }

    /// Calls `on_timer` again and again, `period` apart, replacing any timer with this key.
    pub fn schedule_with_fixed_delay(&mut self, key: TimerKey, period: Duration) {
        self.timers.schedule(key, period, Some(period));
        self.waker().wake_by_ref();
    }

    /// Stops a timer. It does not fire afterwards, even if it was due.
    pub fn cancel_timer(&mut self, key: TimerKey) {
        self.timers.cancel(key);
    }

    /// Runs `future` on the island and hands its output to `handler`. Stopping the stage drops it.
    pub fn spawn<F, H>(&mut self, future: F, handler: H)
    where
        F: Future + 'static,
        H: FnOnce(&mut S, F::Output, &mut Self) -> StageResult + 'static,
    {
        self.listen(stream::once(async move {
            let output = future.await;
            move |stage: &mut S, ctx: &mut Self| handler(stage, output, ctx)
        }));
    }

    /// Makes a handle with which any thread can run `handler` inside this stage.
    pub fn async_callback<M, H>(&mut self, handler: H) -> AsyncCallback<M>
    where
        M: Send + 'static,
        H: Fn(&mut S, M, &mut Self) -> StageResult + Copy + 'static,
    {
        let (sender, messages) = mpsc::unbounded();
        self.listen(
            messages.map(move |message| move |stage: &mut S, ctx: &mut Self| handler(stage, message, ctx)),
        );
        AsyncCallback { sender }
    }

    /// Wakes this stage into `on_wake`. For stages that poll futures of their own.
    #[inline]
    pub fn waker(&self) -> &Waker {
        self.waker.get()
    }

    /// The context to poll with, so that progress calls `on_wake`.
    pub fn task(&self) -> task::Context<'_> {
        task::Context::from_waker(self.waker())
    }

    /// Applies the [`Supervision`](crate::Supervision) that this stage is under to its own errors.
    pub fn supervisor(&self) -> &Supervisor {
        &self.supervisor
    }

    pub(crate) fn berth(&self) -> Rc<Berth<S>> {
        self.berth.upgrade().expect("a context lies in its berth")
    }

    /// Runs `graph` as part of this stage's run, under its name and supervision.
    pub(crate) fn run_inner<M: 'static>(
        &self,
        graph: &RunnableGraph<M>,
        on_drain: OnDrain,
    ) -> Result<M, EngineError> {
        let (islands, value) = graph.plan(self.supervisor.attributes())?;
        self.host.start(islands, on_drain);
        Ok(value)
    }

    /// Has snapshots show that this stage holds one end of a channel.
    pub(crate) fn show(&mut self, crossing: Crossing) {
        if self.crossings.len() == self.crossings.capacity() {
            self.crossings.retain(Crossing::exists);
        }
        self.crossings.push(crossing);
    }

    pub(crate) fn crossings(&self) -> &[Crossing] {
        &self.crossings
    }

    fn listen<H>(&mut self, handlers: impl Stream<Item = H> + 'static)
    where
        H: FnOnce(&mut S, &mut Self) -> StageResult + 'static,
    {
        let handlers = handlers.map(|handler| Box::new(handler) as Handler<S>);
        self.inputs.get_or_insert_default().push(handlers.boxed_local());
        self.waker().wake_by_ref();
    }

    /// Runs at most one timer and one input, so that the ports get their turn in between.
    pub(crate) fn handle_wake(&mut self, stage: &mut S) -> StageResult {
        if let Some(key) = self.timers.poll_due(&mut task::Context::from_waker(self.waker.get())) {
            self.waker().wake_by_ref();
            stage.on_timer(key, self)?;
        }
        if !self.is_finished()
            && let Some(inputs) = &mut self.inputs
            && let Poll::Ready(Some(handler)) =
                inputs.poll_next_unpin(&mut task::Context::from_waker(self.waker.get()))
        {
            self.waker().wake_by_ref();
            handler(stage, self)?;
        }
        if self.is_finished() { Ok(()) } else { stage.on_wake(self) }
    }

    #[inline]
    pub(crate) fn pull_idle_inlets(&self) {
        for link in self.ports.inlets() {
            if !link.has_element() {
                link.try_pull();
            }
        }
    }

    /// For the default `on_pull`, which the interpreter can do by itself once it has seen it run.
    pub(super) fn relay_demand(&self, outlet: usize) {
        self.pull_idle_inlets();
        self.ports.relay_demand(outlet);
    }

    pub(super) fn is_source(&self) -> bool {
        self.ports.inlets().len() == 0
    }

    pub(crate) fn is_finished(&self) -> bool {
        !self.keep_going
            && self.ports.inlets().all(Link::is_inlet_closed)
            && self.ports.outlets().all(Link::is_outlet_closed)
    }

    /// Drops the timers and futures, and says how the stage ended.
    pub(crate) fn into_outcome(self: Box<Self>) -> Result<(), StreamError> {
        self.failure.map_or(Ok(()), Err)
    }
}
