//! Junctions that send each element to all of their outputs, or to one.

use std::slice;

use crate::interpreter::Direct;
use crate::{BoxError, CancelCause, Context, EngineError, FanOut, GraphStage, Inlet, Outlet, StageResult};

/// The junction that emits each element to every open output, when all of them have asked. It
/// backpressures when any does.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let graph = Graph::create_mat(|b| {
///     let (broadcast, [copy]) = b.fan_out(Broadcast::all());
///     let (sink, copies) = b.add_mat(Sink::seq());
///     b.add(Source::from_iter(1..=2) >> broadcast >> Sink::ignore());
///     b.add(copy >> sink);
///     ((), copies)
/// });
/// assert_eq!(graph.start().await?, [1, 2]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Broadcast {}

impl Broadcast {
    /// Cancels when all outputs have, so the stream runs on after one branch ends or fails.
    pub fn all<T: Clone + 'static>() -> FanOut<T> {
        fan_out("broadcast", Cancel::WithAll, ToAll)
    }

    /// Cancels, and ends the other outputs, when any output cancels.
    pub fn eager<T: Clone + 'static>() -> FanOut<T> {
        fan_out("broadcast", Cancel::WithAny, ToAll)
    }
}

/// The junction that emits each element to one output that has asked, taking turns among those. It
/// backpressures when all do.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let two_workers: Flow<u32, u32> = Graph::create(|b| {
///     let (balance, [second]) = b.fan_out(Balance::all());
///     let (merge, [result]) = b.fan_in(Merge::all());
///     let worker = Flow::identity().async_boundary().map(|n: u32| n * n).async_boundary();
///     b.add(second >> &worker >> result);
///     b.add(balance >> &worker >> merge)
/// });
/// assert_eq!(Source::from_iter(1..=3).via(two_workers).to_vec().await?.iter().sum::<u32>(), 14);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Balance {}

impl Balance {
    /// Cancels when all outputs have.
    pub fn all<T: 'static>() -> FanOut<T> {
        fan_out("balance", Cancel::WithAll, ToFree { next: 0 })
    }

    /// Cancels, and ends the other outputs, when any output cancels.
    pub fn eager<T: 'static>() -> FanOut<T> {
        fan_out("balance", Cancel::WithAny, ToFree { next: 0 })
    }
}

/// The junction that emits each element to the output whose number a function returns. It
/// backpressures when that output does, and fails with [`EngineError::NoSuchOutput`] if there is none.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let evens = Graph::create(|b| {
///     let (partition, [odd]) = b.fan_out(Partition::by(|n: &usize| n % 2));
///     b.add(odd >> Sink::ignore());
///     b.add(Source::from_iter(1..=4) >> partition)
/// });
/// assert_eq!(evens.to_vec().await?, [2, 4]);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Partition {}

impl Partition {
    /// Drops the elements for an output that has cancelled, and cancels when all have.
    pub fn by<T: 'static>(choose: impl FnMut(&T) -> usize + Clone + Send + Sync + 'static) -> FanOut<T> {
        fan_out("partition", Cancel::WithAll, ToChosen { choose, chosen: None })
    }

    /// Cancels, and ends the other outputs, when any output cancels.
    pub fn eager_by<T: 'static>(
        choose: impl FnMut(&T) -> usize + Clone + Send + Sync + 'static,
    ) -> FanOut<T> {
        fan_out("partition", Cancel::WithAny, ToChosen { choose, chosen: None })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cancel {
    WithAll,
    WithAny,
}

/// Where elements go.
trait Route<T>: Clone + Send + Sync + 'static {
    /// Whether to ask for an element.
    #[inline]
    fn wants(&self, outputs: &[Outlet<T>]) -> bool {
        outputs.iter().any(Outlet::is_available)
    }

    /// Gives the element back if it has to wait.
    fn deliver(&mut self, element: T, outputs: &[Outlet<T>]) -> Result<Option<T>, EngineError>;
}

#[derive(Clone)]
struct ToAll;

impl<T: Clone> Route<T> for ToAll {
    #[inline]
    fn wants(&self, outputs: &[Outlet<T>]) -> bool {
        !outputs.iter().any(Outlet::is_backpressuring)
    }

    #[inline(always)]
    fn deliver(&mut self, element: T, outputs: &[Outlet<T>]) -> Result<Option<T>, EngineError> {
        if let Some((last, others)) = outputs.split_last() {
            for output in others.iter().filter(|output| output.is_available()) {
                output.pass(element.clone());
            }
            last.pass(element);
        }
        Ok(None)
    }
}

#[derive(Clone)]
struct ToFree {
    next: usize,
}

impl<T> Route<T> for ToFree {
    #[inline]
    fn deliver(&mut self, element: T, outputs: &[Outlet<T>]) -> Result<Option<T>, EngineError> {
        let free =
            (self.next..outputs.len()).chain(0..self.next).find(|&outlet| outputs[outlet].is_available());
        let Some(outlet) = free else { return Ok(Some(element)) };
        outputs[outlet].pass(element);
        self.next = outlet + 1;
        Ok(None)
    }
}

#[derive(Clone)]
struct ToChosen<F> {
    choose: F,
    /// The output of the element that waits.
    chosen: Option<usize>,
}

impl<T, F: FnMut(&T) -> usize + Clone + Send + Sync + 'static> Route<T> for ToChosen<F> {
    #[inline]
    fn deliver(&mut self, element: T, outputs: &[Outlet<T>]) -> Result<Option<T>, EngineError> {
        let chosen = self.chosen.take().unwrap_or_else(|| (self.choose)(&element));
        let output =
            outputs.get(chosen).ok_or(EngineError::NoSuchOutput { chosen, outputs: outputs.len() })?;
        if output.is_backpressuring() {
            self.chosen = Some(chosen);
            return Ok(Some(element));
        }
        output.pass(element);
        Ok(None)
    }
}

fn fan_out<T: 'static>(name: &'static str, cancel: Cancel, route: impl Route<T>) -> FanOut<T> {
    FanOut::from_stage(name, move |input, outputs| Router { input, outputs, route, cancel, waiting: None })
}

struct Router<T, R> {
    input: Inlet<T>,
    outputs: Vec<Outlet<T>>,
    route: R,
    cancel: Cancel,
    waiting: Option<T>,
}

impl<T: 'static, R: Route<T>> Direct for Router<T, R> {
    type In = T;

    fn inputs(&self) -> &[Inlet<T>] {
        slice::from_ref(&self.input)
    }

    #[inline(always)]
    fn accept(&mut self, _: usize, element: T, _: &mut Context<Self>) -> Result<bool, BoxError> {
        self.waiting = self.route.deliver(element, &self.outputs)?;
        Ok(self.waiting.is_none() && self.route.wants(&self.outputs))
    }
}

impl<T: 'static, R: Route<T>> GraphStage for Router<T, R> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(0, ctx)
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if let Some(element) = self.waiting.take() {
            self.waiting = self.route.deliver(element, &self.outputs)?;
        }
        if self.waiting.is_some() {
            return Ok(());
        }
        if self.input.is_closed() {
            ctx.complete_stage();
        } else if self.route.wants(&self.outputs) {
            self.input.try_pull();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    fn on_downstream_finish(&mut self, _: usize, cause: CancelCause, ctx: &mut Context<Self>) -> StageResult {
        if self.cancel == Cancel::WithAny || self.outputs.iter().all(Outlet::is_closed) {
            ctx.end_stage(cause.into_result());
            return Ok(());
        }
        self.on_pull(0, ctx)
    }
}
