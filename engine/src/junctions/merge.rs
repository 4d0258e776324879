//! Junctions that emit from whichever input is ready, or least.

use std::cmp::Ordering;
use std::collections::VecDeque;

use crate::interpreter::Direct;
use crate::{BoxError, Context, FanIn, GraphStage, Inlet, Outlet, StageResult};

/// Junctions that join streams of one type. Each reads one element ahead on every input,
/// backpressures when downstream does, and fails when any input does.
///
/// ```
/// # use sluicebox_engine::*;
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let merged = Graph::create(|b| {
///     let (merge, [second, third]) = b.fan_in(Merge::all());
///     b.add(Source::single(2) >> second);
///     b.add(Source::single(3) >> third);
///     b.add(Source::single(1) >> merge)
/// });
/// assert_eq!(merged.to_vec().await?.iter().sum::<i32>(), 6);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub enum Merge {}

impl Merge {
    /// Emits from the input that has waited longest. Completes when all inputs have.
    pub fn all<T: 'static>() -> FanIn<T> {
        ready_first("merge", false, None)
    }

    /// Like [`all`](Self::all), but completes when any input has.
    pub fn eager<T: 'static>() -> FanIn<T> {
        ready_first("merge", true, None)
    }

    /// Like [`all`](Self::all), but when the input numbered `inlet` has an element, that goes first.
    /// It is read two ahead, so that a loop which feeds back into it keeps moving without a buffer.
    pub fn preferred<T: 'static>(inlet: usize) -> FanIn<T> {
        ready_first("merge_preferred", false, Some(inlet))
    }

    /// Emits the least element once every open input has one, so sorted inputs give a sorted
    /// output. Completes when all inputs have.
    pub fn sorted<T: Ord + 'static>() -> FanIn<T> {
        Self::sorted_by(T::cmp)
    }

    /// Like [`sorted`](Self::sorted), in the order of `compare`. Of equals, the lower input goes first.
    pub fn sorted_by<T: 'static>(
        compare: impl FnMut(&T, &T) -> Ordering + Clone + Send + Sync + 'static,
    ) -> FanIn<T> {
        FanIn::from_stage("merge_sorted", |inputs, output| LeastFirst {
            heads: inputs.iter().map(|_| None).collect(),
            inputs,
            output,
            compare,
        })
    }
}

fn ready_first<T: 'static>(name: &'static str, eager: bool, preferred: Option<usize>) -> FanIn<T> {
    FanIn::from_stage(name, move |inputs, output| {
        assert!(preferred.is_none_or(|inlet| inlet < inputs.len()), "the preferred inlet does not exist");
        ReadyFirst { inputs, output, eager, preferred, ready: VecDeque::new() }
    })
}

struct ReadyFirst<T> {
    inputs: Vec<Inlet<T>>,
    output: Outlet<T>,
    eager: bool,
    preferred: Option<usize>,
    /// The inlets that hold an element, in the order in which they will be served.
    ready: VecDeque<usize>,
}

impl<T> ReadyFirst<T> {
    /// Returns whether `inlet` has room for another.
    #[inline(never)]
    fn hold(&mut self, inlet: usize, element: T) -> bool {
        let preferred = self.preferred == Some(inlet);
        if preferred && self.output.is_backpressuring() && !self.output.0.link.has_backlog() {
            self.output.emit(element);
            return true;
        }
        self.inputs[inlet].0.put_back(element);
        if preferred {
            self.ready.push_front(inlet);
        } else {
            self.ready.push_back(inlet);
        }
        false
    }
}

impl<T: 'static> Direct for ReadyFirst<T> {
    type In = T;

    fn inputs(&self) -> &[Inlet<T>] {
        &self.inputs
    }

    // While the output has demand, no inlet holds an element.
    #[inline(always)]
    fn accept(&mut self, inlet: usize, element: T, _: &mut Context<Self>) -> Result<bool, BoxError> {
        if self.output.is_available() {
            self.output.pass(element);
            Ok(true)
        } else {
            Ok(self.hold(inlet, element))
        }
    }
}

impl<T: 'static> GraphStage for ReadyFirst<T> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.open_inputs(ctx);
        ctx.pull_idle_inlets();
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, inlet: usize, ctx: &mut Context<Self>) -> StageResult {
        self.accept_pushed(inlet, ctx)
    }

    #[inline]
    fn on_pull(&mut self, _: usize, _: &mut Context<Self>) -> StageResult {
        while let Some(inlet) = self.ready.pop_front() {
            let wants_more = self.output.pass(self.inputs[inlet].grab());
            self.inputs[inlet].try_pull();
            if !wants_more {
                break;
            }
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        if self.eager || self.inputs.iter().all(Inlet::is_closed) {
            self.output.emit_all(self.ready.drain(..).map(|inlet| self.inputs[inlet].grab()));
            ctx.complete_stage();
        }
        Ok(())
    }
}

struct LeastFirst<T, F> {
    inputs: Vec<Inlet<T>>,
    output: Outlet<T>,
    compare: F,
    heads: Vec<Option<T>>,
}

impl<T: 'static, F: FnMut(&T, &T) -> Ordering + 'static> GraphStage for LeastFirst<T, F> {
    fn pre_start(&mut self, ctx: &mut Context<Self>) -> StageResult {
        ctx.pull_idle_inlets();
        Ok(())
    }

    #[inline]
    fn on_push(&mut self, inlet: usize, ctx: &mut Context<Self>) -> StageResult {
        self.heads[inlet] = Some(self.inputs[inlet].grab());
        self.on_pull(0, ctx)
    }

    #[inline]
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        let known =
            self.heads.iter().zip(&self.inputs).all(|(head, input)| head.is_some() || input.is_closed());
        let heads = self.heads.iter().enumerate().filter_map(|(inlet, head)| Some((inlet, head.as_ref()?)));
        if known
            && self.output.is_available()
            && let Some((least, _)) = heads.min_by(|left, right| (self.compare)(left.1, right.1))
        {
            self.output.emit_all(self.heads[least].take());
            self.inputs[least].try_pull();
        }
        if self.inputs.iter().all(Inlet::is_closed) && self.heads.iter().all(Option::is_none) {
            ctx.complete_stage();
        }
        Ok(())
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }
}
