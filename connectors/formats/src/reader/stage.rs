//! The one stage that drives every format: it feeds a [`Reader`] chunks and grants it memory.

use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use futures::stream::{LocalBoxStream, StreamExt};
use sluicebox_engine::{CancelCause, Context, Flow, GraphStage, Inlet, Outlet, StageResult, StreamError};
use sluicebox_record::{Account, Rejection, Reservation};

use super::limit::lack_of_memory;
use super::{Input, Reader, Step};

/// Any range of an object's bytes, for the formats that are read from their end.
pub trait RandomAccess: Send + Sync + 'static {
    /// The object's size. It is asked once the first bytes have come.
    fn size(&self) -> Option<u64>;

    /// The bytes of `range`, which lies within the object.
    fn read(&self, range: Range<u64>) -> LocalBoxStream<'static, Result<Bytes, Rejection>>;
}

pub(crate) fn flow<R: Reader>(
    name: &'static str,
    memory: &Account,
    new_reader: impl FnOnce() -> R + Clone + Send + Sync + 'static,
) -> Flow<Bytes, R::Out> {
    flow_with_access(name, memory, None, new_reader)
}

pub(crate) fn flow_with_access<R: Reader>(
    name: &'static str,
    memory: &Account,
    access: Option<Arc<dyn RandomAccess>>,
    new_reader: impl FnOnce() -> R + Clone + Send + Sync + 'static,
) -> Flow<Bytes, R::Out> {
    let memory = memory.clone();
    Flow::from_stage(name, |inlet, outlet| Drive {
        inlet,
        outlet,
        reader: new_reader(),
        input: Input::default(),
        access,
        range: None,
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
    access: Option<Arc<dyn RandomAccess>>,
    /// What takes upstream's place after a seek.
    range: Option<LocalBoxStream<'static, Result<Bytes, Rejection>>>,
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
            Ok(Step::Seek(range)) => return self.seek(range, ctx),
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
            return Ok(());
        }
        let Some(range) = &mut self.range else {
            self.inlet.try_pull();
            return Ok(());
        };
        match range.poll_next_unpin(&mut ctx.task()) {
            Poll::Ready(Some(Ok(chunk))) => self.input.append(chunk),
            Poll::Ready(Some(Err(rejection))) => return self.reject(rejection, ctx),
            Poll::Ready(None) => self.input.ended = true,
            Poll::Pending => return Ok(()),
        }
        ctx.waker().wake_by_ref();
        Ok(())
    }

    fn seek(&mut self, range: Range<u64>, ctx: &mut Context<Self>) -> StageResult {
        self.inlet.cancel(CancelCause::Satisfied);
        self.range = Some(self.access.as_ref().ok_or("a reader sought in a stream")?.read(range));
        (self.input, self.failure) = (Input { size: self.input.size, ..Input::default() }, None);
        ctx.waker().wake_by_ref();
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
            return self.reject(lack_of_memory(required, purpose), ctx);
        }
        self.reserved = total;
        if let Some(reservation) = self.memory.try_reserve(more) {
            self.reservations.push(reservation);
            ctx.waker().wake_by_ref();
            return Ok(());
        }
        self.waiting = true;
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
        self.input.size = self.input.size.or_else(|| self.access.as_ref()?.size());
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
