//! The one stage that drives every format: it feeds a [`Reader`] chunks and grants it memory.

use bytes::{Bytes, BytesMut};
use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult, StreamError};
use sluicebox_record::{Account, Budget, Cause, MIB, Rejection, Reservation};

/// A synchronous state machine over a stream of bytes.
pub(crate) trait Reader: 'static {
    type Out;

    /// Does a bounded amount of work on `input`.
    fn step(&mut self, input: &mut Input) -> Result<Step<Self::Out>, Rejection>;

    /// The stream ends in `rejection`: gives the last element, or the stream's failure.
    fn reject(&mut self, rejection: Rejection) -> Result<Self::Out, Rejection> {
        Err(rejection)
    }
}

pub(crate) enum Step<T> {
    Emit(T),
    /// Nothing to show for this step; call again after others have had a turn.
    Yield,
    /// More bytes must follow those left in the input. Once it has ended: the reader is done.
    NeedInput,
    /// The reader is about to hold this many bytes in all, for this purpose.
    NeedMemory(usize, &'static str),
}

/// The bytes that have arrived and are not consumed yet.
#[derive(Default)]
pub(crate) struct Input {
    pub(crate) bytes: Bytes,
    /// No more will come, and the stream ended well.
    pub(crate) ended: bool,
}

impl Input {
    /// Whether a decision that needs `length` bytes has to wait.
    pub(crate) fn lacks(&self, length: usize) -> bool {
        self.bytes.len() < length && !self.ended
    }

    /// Copies only when a reader left bytes behind, as it does when a header spans two chunks.
    pub(crate) fn append(&mut self, chunk: Bytes) {
        self.bytes = if self.bytes.is_empty() {
            chunk
        } else {
            let mut joined = BytesMut::from(std::mem::take(&mut self.bytes));
            joined.extend_from_slice(&chunk);
            joined.freeze()
        };
    }
}

pub(crate) fn flow<R: Reader>(
    name: &'static str,
    memory: &Account,
    new_reader: impl FnOnce() -> R + Clone + Send + Sync + 'static,
) -> Flow<Bytes, R::Out> {
    let memory = memory.clone();
    Flow::from_stage(name, |inlet, outlet| Drive {
        inlet,
        outlet,
        reader: new_reader(),
        input: Input::default(),
        failure: None,
        memory,
        reservations: Vec::new(),
        reserved: 0,
        waiting: false,
    })
}

struct Drive<R: Reader> {
    inlet: Inlet<Bytes>,
    outlet: Outlet<R::Out>,
    reader: R,
    input: Input,
    /// Upstream's failure, held back until the bytes before it have been read.
    failure: Option<StreamError>,
    memory: Account,
    reservations: Vec<Reservation>,
    reserved: usize,
    waiting: bool,
}

impl<R: Reader> Drive<R> {
    fn advance(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if !self.outlet.is_available() || self.waiting {
            return Ok(());
        }
        match self.reader.step(&mut self.input) {
            Ok(Step::Emit(element)) => self.outlet.push(element),
            Ok(Step::Yield) => ctx.waker().wake_by_ref(),
            Ok(Step::NeedMemory(total, purpose)) => return self.reserve(total, purpose, ctx),
            Ok(Step::NeedInput) => return self.refill(ctx),
            Err(rejection) => return self.reject(rejection, ctx),
        }
        Ok(())
    }

    fn refill(&mut self, ctx: &mut Context<Self>) -> StageResult {
        if let Some(failure) = self.failure.take() {
            let Some(rejection) = failure.downcast_ref::<Rejection>() else { return Err(failure.into()) };
            return self.reject(rejection.clone(), ctx);
        }
        if self.input.ended {
            ctx.complete_stage();
        }
        self.inlet.try_pull();
        Ok(())
    }

    fn reserve(&mut self, total: usize, purpose: &str, ctx: &mut Context<Self>) -> StageResult {
        let more = total.saturating_sub(self.reserved);
        if more == 0 {
            ctx.waker().wake_by_ref();
            return Ok(());
        }
        let required = self.memory.required().saturating_add(more);
        if required > self.memory.capacity() {
            let message =
                format!("{purpose} needs {} MiB; {}", required.div_ceil(MIB), Budget::advice(required));
            return self.reject(Rejection::new(Cause::NeedsMemory, message), ctx);
        }
        (self.reserved, self.waiting) = (total, true);
        let memory = self.memory.clone();
        ctx.spawn(async move { memory.reserve(more).await }, |stage, reservation, _| {
            stage.reservations.push(reservation);
            stage.waiting = false;
            Ok(())
        });
        Ok(())
    }

    fn reject(&mut self, rejection: Rejection, ctx: &mut Context<Self>) -> StageResult {
        self.outlet.push(self.reader.reject(rejection)?);
        ctx.complete_stage();
        Ok(())
    }
}

impl<R: Reader> GraphStage for Drive<R> {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.input.append(self.inlet.grab());
        self.advance(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.input.ended = true;
        self.advance(ctx)
    }

    fn on_upstream_failure(&mut self, _: usize, error: StreamError, ctx: &mut Context<Self>) -> StageResult {
        self.failure = Some(error);
        self.advance(ctx)
    }
}
