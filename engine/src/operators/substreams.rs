//! Operators that divide a stream into sources of their own.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem;
use std::time::Duration;

use crate::channel::{Receive, Sender};
use crate::{
    CancelCause, Chain, Context, EngineError, Flow, GraphStage, Inlet, OfferError, Outlet, Source,
    StageResult, StreamError, TimerKey,
};

const SWEEP: TimerKey = "close idle substreams";

impl<Head: 'static, Out: Send + 'static, Mat: 'static> Chain<Head, Out, Mat> {
    /// Emits each new key with the source of its elements, which can be run once. Backpressures
    /// while the next element's substream does, so run them all at once, as
    /// [`flat_map_merge`](Self::flat_map_merge) with a breadth of `max` does. Fails with
    /// [`EngineError::TooManySubstreams`] if more than `max` would be open.
    ///
    /// A substream that is cancelled or dropped is forgotten, and its key's next element opens a new
    /// one. If downstream cancels, the open substreams go on.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let by_parity = Source::from_iter(1..=5).group_by(2, |n| n % 2);
    /// let sums = by_parity.flat_map_merge(2, |(key, group)| group.reduce(|a, b| a + b).map(move |sum| (key, sum)));
    /// let mut sums = sums.to_vec().await?;
    /// sums.sort();
    /// assert_eq!(sums, [(0, 6), (1, 9)]);
    /// # Ok(()) }
    /// ```
    pub fn group_by<K: Hash + Eq + Clone + 'static>(
        self,
        max: usize,
        key: impl FnMut(&Out) -> K + Clone + Send + Sync + 'static,
    ) -> Chain<Head, (K, Source<Out>), Mat> {
        self.via(divide("group_by", Division::ByKey { max, idle: None }, key))
    }

    /// Like [`group_by`](Self::group_by), but completes a substream that has had no element for
    /// between one and two times `idle`, so that keys can come and go for ever.
    ///
    /// ```
    /// # use {sluicebox_engine::*, std::time::Duration};
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let clicks = Source::from_iter(["ann", "ann"]).concat(Source::never());
    /// let sessions = clicks.group_by_evicting(100, Duration::from_millis(100), |user| *user);
    /// let lengths = sessions.flat_map_merge(100, |(_, session)| session.fold(0, |count, _| count + 1));
    /// assert!(lengths.start_with(Sink::head()).await? > 0);
    /// # Ok(()) }
    /// ```
    pub fn group_by_evicting<K: Hash + Eq + Clone + 'static>(
        self,
        max: usize,
        idle: Duration,
        key: impl FnMut(&Out) -> K + Clone + Send + Sync + 'static,
    ) -> Chain<Head, (K, Source<Out>), Mat> {
        assert!(!idle.is_zero(), "`group_by_evicting` needs an idle time above zero");
        self.via(divide("group_by_evicting", Division::ByKey { max, idle: Some(idle) }, key))
    }

    /// Emits a source, which can be run once, for the first element and for each that matches. It
    /// has that element and those before the next match. Backpressures while the current substream
    /// does; if that is cancelled, the rest of its elements are dropped.
    ///
    /// ```
    /// # use sluicebox_engine::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let parts = Source::from_iter([1, 2, 0, 3]).split_when(|n| *n == 0);
    /// assert_eq!(parts.flat_map_concat(|part| part.grouped(9)).to_vec().await?, [[1, 2], [0, 3]]);
    /// # Ok(()) }
    /// ```
    pub fn split_when(
        self,
        mut matches: impl FnMut(&Out) -> bool + Clone + Send + Sync + 'static,
    ) -> Chain<Head, Source<Out>, Mat> {
        let mut part = 0u64;
        let key = move |element: &Out| {
            part += u64::from(matches(element));
            part
        };
        self.via(divide("split_when", Division::InTurn, key)).map(|(_, source)| source)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Division {
    ByKey {
        max: usize,
        idle: Option<Duration>,
    },
    /// A new key ends the substream before it.
    InTurn,
}

fn divide<T: Send + 'static, K: Hash + Eq + Clone + 'static>(
    name: &'static str,
    division: Division,
    key: impl FnMut(&T) -> K + Clone + Send + Sync + 'static,
) -> Flow<T, (K, Source<T>)> {
    assert!(!matches!(division, Division::ByKey { max: 0, .. }), "`{name}` needs a maximum of at least 1");
    Flow::from_stage(name, move |input, output| Divide {
        input,
        output,
        key,
        division,
        open: HashMap::new(),
        held: None,
    })
}

struct Substream<T> {
    sender: Sender<T>,
    /// Whether an element came for it since the last sweep.
    active: bool,
}

struct Divide<T, K, F> {
    input: Inlet<T>,
    output: Outlet<(K, Source<T>)>,
    key: F,
    division: Division,
    open: HashMap<K, Substream<T>>,
    /// The element that waits for its substream, or for demand for a new one.
    held: Option<(K, T)>,
}

impl<T: Send + 'static, K: Hash + Eq + Clone + 'static, F: FnMut(&T) -> K + 'static> Divide<T, K, F> {
    fn place(&mut self, key: K, element: T, ctx: &mut Context<Self>) -> StageResult {
        let Some(substream) = self.open.get_mut(&key) else { return self.open_substream(key, element, ctx) };
        substream.active = true;
        match substream.sender.offer(element, ctx.waker()) {
            Err(OfferError::Full(element)) => self.held = Some((key, element)),
            Err(OfferError::Closed(element)) if self.division != Division::InTurn => {
                self.open.remove(&key);
                return self.open_substream(key, element, ctx);
            }
            Ok(()) | Err(OfferError::Closed(_)) => {}
        }
        Ok(())
    }

    fn open_substream(&mut self, key: K, first: T, ctx: &mut Context<Self>) -> StageResult {
        match self.division {
            Division::InTurn => self.close_all(&Ok(())),
            Division::ByKey { max, .. } if self.open.len() >= max && !self.output.is_closed() => {
                self.forget_cancelled(ctx);
                if self.open.len() >= max {
                    return Err(EngineError::TooManySubstreams(max).into());
                }
            }
            Division::ByKey { .. } => {}
        }
        if self.output.is_available() {
            let (mut sender, source) = Receive::substream();
            // Without credit, so that other keys need not wait until this source is run.
            sender.send(first, ctx.waker()).or_else(CancelCause::into_result)?;
            ctx.show(sender.crossing());
            self.open.insert(key.clone(), Substream { sender, active: true });
            self.output.push((key, source));
        } else if !self.output.is_closed() {
            self.held = Some((key, first));
        }
        Ok(())
    }

    fn forget_cancelled(&mut self, ctx: &Context<Self>) {
        self.open.retain(|_, substream| substream.sender.exchange(ctx.waker()).is_ok());
    }

    fn close_all(&mut self, end: &Result<(), StreamError>) {
        self.open.drain().for_each(|(_, mut substream)| substream.sender.close(end.clone()));
    }
}

impl<T: Send + 'static, K: Hash + Eq + Clone + 'static, F: FnMut(&T) -> K + 'static> GraphStage
    for Divide<T, K, F>
{
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.set_keep_going(true);
        if let Division::ByKey { idle: Some(idle), .. } = self.division {
            ctx.schedule_with_fixed_delay(SWEEP, idle);
        }
        Ok(())
    }

    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let element = self.input.grab();
        self.held = Some(((self.key)(&element), element));
        self.on_wake(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if let Some((key, element)) = self.held.take() {
            self.place(key, element, ctx)?;
        }
        if self.output.is_closed() {
            self.forget_cancelled(ctx);
        }
        if (self.input.is_closed() && self.held.is_none())
            || (self.output.is_closed() && self.open.is_empty())
        {
            ctx.complete_stage();
        } else if self.held.is_none() {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_timer(&mut self, _: TimerKey, _: &mut Context<Self>) -> StageResult {
        // A substream that an element is waiting for is slow, not idle.
        let held = self.held.as_ref().map(|(key, _)| key);
        let idle =
            self.open.extract_if(|key, substream| !mem::take(&mut substream.active) && held != Some(key));
        idle.for_each(|(_, mut substream)| substream.sender.close(Ok(())));
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_wake(ctx)
    }

    fn on_downstream_finish(&mut self, _: usize, cause: CancelCause, ctx: &mut Context<Self>) -> StageResult {
        cause.into_result()?;
        self.on_wake(ctx)
    }

    fn post_stop(mut self, outcome: Result<(), StreamError>) {
        self.close_all(&outcome);
    }
}
