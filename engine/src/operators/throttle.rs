//! Limiting a stream's rate with a bucket of tokens.

use std::time::Duration;

use tokio::time::Instant;

use crate::{Chain, Context, EngineError, Flow, GraphStage, Inlet, Outlet, StageResult, TimerKey};

const PAID: TimerKey = "tokens are there";
const DEFAULT_BURST: Duration = Duration::from_millis(100);

/// The limit of a [`throttle`](crate::Graph::throttle).
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Rate {
    tokens: u64,
    per: Duration,
    burst: u64,
    enforcing: bool,
}

impl Rate {
    /// `tokens` in each `per`, evenly spread, with a burst of what 100 ms allow (at least one).
    pub fn new(tokens: u64, per: Duration) -> Self {
        assert!(tokens > 0 && !per.is_zero(), "a rate needs at least 1 token and a period above zero");
        let burst = u128::from(tokens) * DEFAULT_BURST.as_nanos() / per.as_nanos();
        Self { tokens, per, burst: burst.try_into().unwrap_or(u64::MAX).max(1), enforcing: false }
    }

    /// How many tokens can be saved up, and are there at the start.
    pub fn burst(self, burst: u64) -> Self {
        Self { burst, ..self }
    }

    /// Fails with [`EngineError::RateExceeded`] instead of backpressuring.
    pub fn enforcing(self) -> Self {
        Self { enforcing: true, ..self }
    }

    /// Scaled so that each nanosecond adds a whole number, `self.tokens`, and nothing is rounded.
    fn worth(&self, tokens: u64) -> i128 {
        i128::from(tokens).saturating_mul(self.per.as_nanos() as i128)
    }
}

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits an element for each token of `rate`, and backpressures while there is none.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let paced = Source::from_iter(1..=3).throttle(Rate::new(1, Duration::from_millis(2)).burst(1));
    /// assert_eq!(paced.to_vec().await?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    pub fn throttle(self, rate: Rate) -> Self {
        self.throttle_weighted(rate, |_| 1)
    }

    /// Like [`throttle`](Self::throttle), where an element takes `cost` tokens.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let bytes_a_second = Rate::new(1_000_000, Duration::from_secs(1));
    /// let paced = Source::single("text").throttle_weighted(bytes_a_second, |text| text.len() as u64);
    /// assert_eq!(paced.to_vec().await?, ["text"]);
    /// # Ok(()) }
    /// ```
    pub fn throttle_weighted(
        self,
        rate: Rate,
        cost: impl FnMut(&Out) -> u64 + Clone + Send + Sync + 'static,
    ) -> Self {
        self.via(Flow::from_stage("throttle", move |input, output| {
            let bucket = Bucket { rate, balance: rate.worth(rate.burst), updated: Instant::now() };
            Throttle { input, output, cost, bucket, waiting: None }
        }))
    }
}

struct Bucket {
    rate: Rate,
    balance: i128,
    updated: Instant,
}

impl Bucket {
    /// Takes `tokens`, on credit if need be, and says how long it takes to pay that back.
    fn take(&mut self, tokens: u64) -> Duration {
        let (now, rate) = (Instant::now(), &self.rate);
        let earned = ((now - self.updated).as_nanos() as i128).saturating_mul(rate.tokens.into());
        let saved = self.balance.saturating_add(earned).min(rate.worth(rate.burst));
        (self.balance, self.updated) = (saved.saturating_sub(rate.worth(tokens)), now);
        let nanos = self.balance.min(0).unsigned_abs().div_ceil(rate.tokens.into());
        Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }
}

struct Throttle<T, Cost> {
    input: Inlet<T>,
    output: Outlet<T>,
    cost: Cost,
    bucket: Bucket,
    waiting: Option<T>,
}

impl<T: 'static, Cost: FnMut(&T) -> u64 + 'static> GraphStage for Throttle<T, Cost> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let element = self.input.grab();
        let wait = self.bucket.take((self.cost)(&element));
        if wait.is_zero() {
            self.output.push(element);
        } else if self.bucket.rate.enforcing {
            return Err(EngineError::RateExceeded.into());
        } else {
            self.waiting = Some(element);
            ctx.schedule_once(PAID, wait);
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.output.emit_all(self.waiting.take());
        self.on_upstream_finish(0, ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.input.is_closed() && self.waiting.is_none() {
            ctx.complete_stage();
        }
        Ok(())
    }
}
