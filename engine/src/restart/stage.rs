//! The stage that runs each attempt as an inner graph. A source has no inlet and a sink no outlet.

use tokio::time::Instant;

use super::{RestartSettings, Restarts};
use crate::channel::{Receiver, Sender};
use crate::interpreter::OnDrain;
use crate::{
    CancelCause, Context, GraphStage, Inlet, Outlet, RunnableGraph, StageResult, StreamError, TimerKey,
};

const BACKOFF: TimerKey = "backoff is over";

/// The ways into and out of one attempt.
pub(super) struct Ends<In, Out>(pub(super) Option<Sender<In>>, pub(super) Option<Receiver<Out>>);

type Attempt<In, Out, Mat> = RunnableGraph<(Ends<In, Out>, Mat)>;

pub(super) struct Restart<In, Out, Mat> {
    input: Option<Inlet<In>>,
    output: Option<Outlet<Out>>,
    attempt: Attempt<In, Out, Mat>,
    settings: RestartSettings,
    restarts: Restarts<Mat>,
    /// Absent during a backoff.
    current: Option<(Ends<In, Out>, Instant)>,
    in_a_row: u32,
    drained: bool,
}

impl<In: Send + 'static, Out: Send + 'static, Mat: Send + 'static> Restart<In, Out, Mat> {
    /// The constructor and the materialized value of one run.
    #[allow(clippy::type_complexity, reason = "a closure's type cannot be given a name")]
    pub(super) fn prepare(
        attempt: &Attempt<In, Out, Mat>,
        settings: &RestartSettings,
    ) -> (impl FnOnce(Option<Inlet<In>>, Option<Outlet<Out>>) -> Self + Send + use<In, Out, Mat>, Restarts<Mat>)
    {
        let handle = Restarts::new();
        let (attempt, settings, restarts) = (attempt.clone(), settings.clone(), handle.clone());
        (
            |input, output| Self {
                input,
                output,
                attempt,
                settings,
                restarts,
                current: None,
                in_a_row: 0,
                drained: false,
            },
            handle,
        )
    }

    /// Moves elements in and out of the attempt, and returns how it ended, once it has.
    fn tend(&mut self, ctx: &Context<Self>) -> Option<Result<(), StreamError>> {
        let (Ends(sender, receiver), _) = self.current.as_mut()?;
        if let (Some(receiver), Some(output)) = (receiver, &self.output) {
            receiver.refresh(ctx.waker());
            if let Some(end) = receiver.forward(output, ctx.waker()) {
                return Some(end);
            }
        }
        let (sender, input) = (sender.as_mut()?, self.input.as_ref()?);
        let forwarded = sender.forward(input, ctx.waker());
        if input.is_exhausted() {
            sender.close(Ok(()));
        }
        match forwarded {
            // The cause tells a failure from a flow that needs no more input and may still have output.
            Err(CancelCause::Failed(error)) => Some(Err(error)),
            Err(CancelCause::Satisfied) => self.output.is_none().then_some(Ok(())),
            Ok(()) => (self.output.is_none() && input.is_exhausted()).then_some(Ok(())),
        }
    }

    fn attempt_ended(&mut self, end: Result<(), StreamError>, ctx: &mut Context<Self>) {
        if self.close_attempt(&end).is_some_and(|started| started.elapsed() > self.settings.reset_after) {
            self.in_a_row = 0;
        }
        if let Err(error) = &end {
            self.restarts.0.lock().last_failure = Some(error.clone());
        }
        match self.settings.delay(&end, self.in_a_row).filter(|_| !self.is_over()) {
            Some(delay) => ctx.schedule_once(BACKOFF, delay),
            None => ctx.end_stage(end),
        }
        self.in_a_row = self.in_a_row.saturating_add(1);
    }

    /// Returns when the attempt had started.
    fn close_attempt(&mut self, end: &Result<(), StreamError>) -> Option<Instant> {
        let (Ends(sender, receiver), started) = self.current.take()?;
        sender.into_iter().for_each(|mut sender| sender.close(end.clone()));
        receiver.into_iter().for_each(|mut receiver| receiver.cancel(CancelCause::of(end.clone().err())));
        Some(started)
    }

    /// Whether another attempt would have nothing to do.
    fn is_over(&self) -> bool {
        self.input.as_ref().map_or(self.drained, Inlet::is_exhausted)
    }
}

impl<In: Send + 'static, Out: Send + 'static, Mat: Send + 'static> GraphStage for Restart<In, Out, Mat> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        // A sink's last element may have to wait for the next attempt.
        ctx.set_keep_going(true);
        let (ends, value) = ctx.run_inner(&self.attempt, OnDrain::Drain)?;
        let crossings = ends.0.iter().map(Sender::crossing).chain(ends.1.iter().map(Receiver::crossing));
        crossings.for_each(|crossing| ctx.show(crossing));
        self.restarts.0.lock().latest = Some(value);
        self.current = Some((ends, Instant::now()));
        self.on_wake(ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if let Some(end) = self.tend(ctx) {
            self.attempt_ended(end, ctx);
        } else if self.current.is_none() && self.is_over() {
            ctx.complete_stage();
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.restarts.0.lock().restarts += 1;
        self.pre_start(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_drain(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.drained = true;
        self.on_wake(ctx)
    }

    fn post_stop(mut self, outcome: Result<(), StreamError>) {
        self.close_attempt(&outcome);
    }
}
