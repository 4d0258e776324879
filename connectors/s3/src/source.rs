//! The source of an object's bytes: its ranges in order, some fetched ahead.

use std::collections::VecDeque;
use std::ops::Range;
use std::task::{self, Poll};

use bytes::Bytes;
use futures::stream::{LocalBoxStream, StreamExt};
use sluicebox_engine::{Context, GraphStage, Outlet, Source, StageResult};
use sluicebox_record::{Account, Rejection, Reservation};

use crate::download::PART;
use crate::{Download, range};

const FEWEST_AHEAD: usize = 1;
const MOST_AHEAD: usize = 16;

impl Download {
    /// Emits the object's bytes, in order, all from one version.
    ///
    /// A broken connection resumes at the byte reached, and outages are retried for ever. Ranges of
    /// a large object are fetched ahead while `memory`'s pool has room to spare. If the object is
    /// missing, changed, archived or refused, the stream fails with a [`Rejection`].
    pub fn source(&self, memory: &Account) -> Source<Bytes> {
        self.metered_source(memory, |_| {})
    }

    /// Like [`source`](Self::source), and tells `meter` the length of each chunk.
    pub fn metered_source(
        &self,
        memory: &Account,
        meter: impl Fn(usize) + Clone + Send + Sync + 'static,
    ) -> Source<Bytes> {
        let (download, memory) = (self.clone(), memory.clone());
        Source::from_stage("s3", |output| {
            let parts = VecDeque::from([Part::new(&download, 0, None)]);
            Parts { output, meter, download, memory, parts, planned: None, ahead: FEWEST_AHEAD, began: false }
        })
    }

    /// The bytes of `range`, from the version that [`source`](Self::source) has begun to read, and
    /// with its guarantees.
    pub fn range(&self, range: Range<u64>) -> LocalBoxStream<'static, Result<Bytes, Rejection>> {
        range::chunks(self.clone(), range.start, range.end)
    }
}

struct Part {
    /// Absent once it has ended.
    chunks: Option<LocalBoxStream<'static, Result<Bytes, Rejection>>>,
    fetched: VecDeque<Result<Bytes, Rejection>>,
    /// With room for all of it, a part is fetched without waiting for demand.
    room: Option<Reservation>,
}

impl Part {
    fn new(download: &Download, start: u64, room: Option<Reservation>) -> Self {
        Self {
            chunks: Some(range::chunks(download.clone(), start, start + PART)),
            fetched: VecDeque::new(),
            room,
        }
    }

    fn fetch(&mut self, demanded: bool, cx: &mut task::Context<'_>) {
        while (self.room.is_some() || (demanded && self.fetched.is_empty()))
            && let Some(chunks) = &mut self.chunks
        {
            match chunks.poll_next_unpin(cx) {
                Poll::Ready(Some(chunk)) => self.fetched.push_back(chunk),
                Poll::Ready(None) => self.chunks = None,
                Poll::Pending => return,
            }
        }
    }

    fn is_done(&self) -> bool {
        self.chunks.is_none() && self.fetched.is_empty()
    }
}

struct Parts<Meter> {
    output: Outlet<Bytes>,
    meter: Meter,
    download: Download,
    memory: Account,
    parts: VecDeque<Part>,
    /// Where the next part starts, once the first reply has told.
    planned: Option<u64>,
    ahead: usize,
    /// Whether a chunk has gone downstream, where a decoder then took the memory that it needs.
    began: bool,
}

impl<Meter> Parts<Meter> {
    fn plan(&mut self) {
        let (first_part_end, size) = {
            let state = self.download.0.state.lock();
            (state.first_part_end, state.size.unwrap_or(0))
        };
        while let Some(start) = self.planned.or(first_part_end).filter(|&start| start < size)
            && self.parts.len() <= self.ahead
        {
            let room = self.memory.try_reserve_spare(PART.min(size - start) as usize);
            if room.is_none() && !self.parts.is_empty() {
                return;
            }
            self.parts.push_back(Part::new(&self.download, start, room));
            self.planned = Some(start + PART);
        }
    }
}

impl<Meter: Fn(usize) + 'static> GraphStage for Parts<Meter> {
    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        loop {
            let demanded = self.output.is_available();
            if self.began && (demanded || self.parts.is_empty()) {
                self.plan();
            }
            for (index, part) in self.parts.iter_mut().enumerate() {
                part.fetch(demanded && index == 0, &mut ctx.task());
            }
            let Some(first) = self.parts.front_mut() else {
                ctx.complete_stage();
                return Ok(());
            };
            if demanded && let Some(chunk) = first.fetched.pop_front() {
                self.output.push(chunk.inspect(|chunk| (self.meter)(chunk.len()))?);
                self.began = true;
            }
            if !first.is_done() {
                return Ok(());
            }
            self.parts.pop_front();
            // The next part should have been ready by now: look further ahead.
            if self.parts.front().is_some_and(|next| next.chunks.is_some()) {
                self.ahead = (self.ahead * 2).min(MOST_AHEAD);
            }
        }
    }

    fn on_wake(&mut self, ctx: &mut Context<Self>) -> StageResult {
        self.on_pull(0, ctx)
    }

    // Half an object is not a clean end.
    fn on_drain(&mut self, _: &mut Context<Self>) -> StageResult {
        Ok(())
    }
}
