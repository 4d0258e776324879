//! Operators that queue elements.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

use crate::{Chain, Context, EngineError, Flow, GraphStage, Inlet, Outlet, StageResult, TimerKey};

const DUE: TimerKey = "oldest is due";

/// What a full buffer does about one more element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Does not ask for it until there is room.
    Backpressure,
    /// Drops the oldest element.
    DropHead,
    /// Drops the newest element that it holds.
    DropTail,
    /// Drops every element that it holds.
    DropBuffer,
    /// Drops the one that came.
    DropNew,
    /// Fails with [`EngineError::BufferOverflow`].
    Fail,
}

impl<Head: 'static, Out: 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Reads up to `size` elements ahead and emits the oldest on demand. Backpressures only when it
    /// is full and `overflow` says so. A failure discards what it holds.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// assert_eq!(Source::from_iter(1..=3).buffer(2, Overflow::Backpressure).to_vec().await?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    pub fn buffer(self, size: usize, overflow: Overflow) -> Self {
        self.via(buffer("buffer", size, overflow, None))
    }

    /// Emits each element `delay` after it came, or on the first demand after that. Up to `size`
    /// wait at once, as in a [`buffer`](Self::buffer).
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let late = Source::from_iter(1..=3).delay(Duration::from_millis(5), 16, Overflow::Backpressure);
    /// assert_eq!(late.to_vec().await?, [1, 2, 3]);
    /// # Ok(()) }
    /// ```
    pub fn delay(self, delay: Duration, size: usize, overflow: Overflow) -> Self {
        self.via(buffer("delay", size, overflow, Some(delay)))
    }
}

fn buffer<T: 'static>(
    name: &'static str,
    size: usize,
    overflow: Overflow,
    delay: Option<Duration>,
) -> Flow<T, T> {
    assert!(size > 0, "`{name}` needs a size of at least 1");
    Flow::from_stage(name, move |input, output| Buffer {
        input,
        output,
        size,
        overflow,
        delay,
        queue: VecDeque::new(),
        timer_set: false,
    })
}

struct Buffer<T> {
    input: Inlet<T>,
    output: Outlet<T>,
    size: usize,
    overflow: Overflow,
    delay: Option<Duration>,
    /// With the time of arrival, if there is a delay.
    queue: VecDeque<(T, Option<Instant>)>,
    timer_set: bool,
}

impl<T: 'static> Buffer<T> {
    fn make_room(&mut self) -> Result<(), EngineError> {
        match self.overflow {
            Overflow::DropHead => drop(self.queue.pop_front()),
            Overflow::DropTail => drop(self.queue.pop_back()),
            Overflow::DropBuffer => self.queue.clear(),
            Overflow::DropNew => {}
            Overflow::Fail | Overflow::Backpressure => return Err(EngineError::BufferOverflow(self.size)),
        }
        Ok(())
    }

    fn push_oldest(&mut self, ctx: &mut Context<Self>) {
        let arrived = self.queue.front().and_then(|(_, arrived)| *arrived);
        let wait =
            self.delay.zip(arrived).map_or(Duration::ZERO, |(delay, at)| delay.saturating_sub(at.elapsed()));
        if !wait.is_zero() {
            self.timer_set = true;
            ctx.schedule_once(DUE, wait);
        } else if let Some((oldest, _)) = self.queue.pop_front() {
            self.output.push(oldest);
        }
    }
}

impl<T: 'static> GraphStage for Buffer<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let element = self.input.grab();
        if self.queue.len() == self.size {
            self.make_room()?;
        }
        if self.queue.len() < self.size {
            self.queue.push_back((element, self.delay.map(|_| Instant::now())));
        }
        self.on_pull(0, ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.output.is_available() && !self.timer_set {
            self.push_oldest(ctx);
        }
        if self.input.is_closed() && self.queue.is_empty() {
            ctx.complete_stage();
        } else if self.overflow != Overflow::Backpressure || self.queue.len() < self.size {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, ctx: &mut Context<Self>) -> StageResult {
        self.timer_set = false;
        self.on_pull(0, ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}
