//! Operators that act when no element has passed for a while.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Chain, Context, EngineError, Flow, GraphStage, Inlet, Outlet, StageResult, TimerKey};

const CHECK: TimerKey = "check for idleness";

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits each element, and fails with [`EngineError::IdleTimeout`] when none has passed for
    /// `limit`, whichever side is the cause.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let error = Source::<u8>::never().idle_timeout(Duration::from_millis(5)).to_vec().await.unwrap_err();
    /// assert_eq!(error.to_string(), "no element passed for 5ms");
    /// # Ok(()) }
    /// ```
    pub fn idle_timeout(self, limit: Duration) -> Self {
        self.via(idle("idle_timeout", limit, move |_| Err(EngineError::IdleTimeout(limit).into())))
    }

    /// Emits each element, and what `filler` makes whenever downstream waits and none has passed for
    /// `limit`.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let beats = Source::never().keep_alive(Duration::from_millis(2), || "ping").take(2);
    /// assert_eq!(beats.to_vec().await?, ["ping", "ping"]);
    /// # Ok(()) }
    /// ```
    pub fn keep_alive(
        self,
        limit: Duration,
        mut filler: impl FnMut() -> Out + Clone + Send + Sync + 'static,
    ) -> Self {
        self.via(idle("keep_alive", limit, move |output| {
            output.emit_all(output.is_available().then(&mut filler));
            Ok(())
        }))
    }
}

fn idle<T: 'static>(
    name: &'static str,
    limit: Duration,
    on_idle: impl FnMut(&Outlet<T>) -> StageResult + Clone + Send + Sync + 'static,
) -> Flow<T, T> {
    assert!(!limit.is_zero(), "`{name}` needs a limit above zero");
    Flow::from_stage(name, move |input, output| Idle {
        input,
        output,
        limit,
        on_idle,
        since: Instant::now(),
        overdue: false,
    })
}

struct Idle<T, F> {
    input: Inlet<T>,
    output: Outlet<T>,
    limit: Duration,
    on_idle: F,
    since: Instant,
    /// The limit passed without demand, so no timer is set.
    overdue: bool,
}

impl<T: 'static, F: FnMut(&Outlet<T>) -> StageResult + 'static> GraphStage for Idle<T, F> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.schedule_once(CHECK, self.limit);
        Ok(())
    }

    // A filler may have used up the demand. The timer is left alone, which is cheaper than moving it.
    fn on_push(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        self.output.emit(self.input.grab());
        self.since = Instant::now();
        Ok(())
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.input.try_pull();
        if std::mem::take(&mut self.overdue) {
            // Not at once: upstream gets its chance first.
            ctx.schedule_once(CHECK, Duration::ZERO);
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        let left = self.limit.saturating_sub(self.since.elapsed());
        if !left.is_zero() {
            ctx.schedule_once(CHECK, left);
            return Ok(());
        }
        self.overdue = !self.output.is_available();
        if !self.overdue {
            self.since = Instant::now();
            ctx.schedule_once(CHECK, self.limit);
        }
        (self.on_idle)(&self.output)
    }
}
