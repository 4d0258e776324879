//! Stages that turn each element into at most one, at once, as `map` and `filter` do.
//!
//! Such a *relay* never holds an element and only passes demand on. So the interpreter carries an
//! element through a whole run of them in one loop, and demand past them in one step. Each keeps its
//! own name, counter and supervision, and ends and cancellations travel edge by edge as usual.

use super::running::{AnyStage, Pushed, Signal};
use super::{Link, Wiring};
use crate::channel::Crossing;
use crate::{BoxError, CancelCause, Flow, Graph, Inlet, Linear, Outlet, StreamError, Supervisor};

/// A flow of one relay. `apply` returns `None` to skip an element.
pub(crate) fn relay<In: 'static, Out: 'static>(
    name: &'static str,
    apply: impl FnMut(In, &Supervisor) -> Result<Option<Out>, BoxError> + Clone + Send + Sync + 'static,
) -> Flow<In, Out> {
    Graph::create(move |builder| {
        let apply = apply.clone();
        let (input, output) = builder.plan(name, 0, |(input, output), wiring: &mut Wiring| {
            let supervisor = wiring.supervisor();
            wiring.install_relay(Box::new(Relay { input, output, apply, supervisor }));
        });
        Linear { input, output }
    })
}

/// Relays that follow each other both on the stream and in the island's list of stages.
#[derive(Clone, Copy)]
pub(super) struct RelayRun {
    /// The stage after the last of them.
    pub(super) end: u32,
    /// The edge that leaves the last of them.
    pub(super) exit: u32,
}

/// A relay's place in its island.
pub(super) struct Placed {
    pub(super) stage: u32,
    pub(super) inlet: u32,
    pub(super) outlet: u32,
}

/// Tells the edges at both ends of each run about it.
pub(super) fn join_runs(relays: &[Placed], links: &[Link]) {
    for run in relays.chunk_by(|left, right| left.stage + 1 == right.stage && left.outlet == right.inlet) {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let ahead = RelayRun { end: last.stage + 1, exit: last.outlet };
        links[first.inlet as usize].relays_ahead.set(Some(ahead));
        links[last.outlet as usize].relays_entry.set(Some(first.inlet));
    }
}

struct Relay<In, Out, F> {
    input: Inlet<In>,
    output: Outlet<Out>,
    apply: F,
    supervisor: Supervisor,
}

impl<In, Out, F> Relay<In, Out, F> {
    #[cold]
    fn close(&self, failure: Option<StreamError>) {
        self.input.cancel(CancelCause::of(failure.clone()));
        self.output.0.close_outlet(failure);
    }
}

impl<In, Out, F: FnMut(In, &Supervisor) -> Result<Option<Out>, BoxError>> AnyStage for Relay<In, Out, F> {
    fn pushed(&mut self, _: usize) -> Pushed {
        let Some(element) = self.input.0.take_silently() else { return Pushed::Skipped };
        match (self.apply)(element, &self.supervisor) {
            Ok(Some(result)) => {
                self.output.0.put_silently(result);
                Pushed::Relayed
            }
            Ok(None) => Pushed::Skipped,
            Err(error) => {
                self.close(Some(StreamError::new(error)));
                Pushed::Handled
            }
        }
    }

    fn pulled(&mut self, _: usize) {
        unreachable!("demand goes past a relay")
    }

    fn signal(&mut self, signal: Signal) {
        match signal {
            Signal::Start | Signal::Wake | Signal::Drain => {}
            Signal::UpstreamEnd(_, end) => self.close(end.err()),
            Signal::Cancel(_, cause) => self.close(cause.into_failure()),
            Signal::Fail(error) => self.close(Some(error)),
        }
    }

    fn is_finished(&self) -> bool {
        self.input.is_closed() && self.output.is_closed()
    }

    fn crossings(&self) -> &[Crossing] {
        &[]
    }

    fn stop(self: Box<Self>) {}
}
