//! The graph for one shard. Its records are gathered into steps, each with the checkpoint that follows it.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use jiff::Timestamp;
use sluicebox_engine::{Keep, Sink, Source, StreamError};
use sluicebox_formats::{Format, records};
use sluicebox_kinesis::{Page, Position, Record, Start};
use sluicebox_record::{Cause, Decoded, Rejection};
use tokio::sync::Mutex;

use super::Connectors;
use super::draft::Draft;
use super::outlet::Outlet;
use super::stored::Checkpoint;
use crate::copy::internal;
use crate::exactly_once::{Cursor, Fresh};
use crate::status::ShardGauge;

const WHOLE: sluicebox_record::Position = sluicebox_record::Position::START;

pub(super) struct Reading {
    connectors: Arc<Connectors>,
    outlet: Outlet,
    gauge: Arc<ShardGauge>,
    /// Shared with the graph that splits a record.
    state: Mutex<State>,
}

struct State {
    draft: Draft,
    /// That of the last step, and when it was made.
    checkpoint: Checkpoint,
    stored: Instant,
    /// In the record that is being split.
    cursor: Cursor,
}

/// A record that is being split, apart from its page and its data.
struct Whole {
    key: Option<Vec<u8>>,
    sequence: String,
    arrived: Option<i64>,
    index: Option<u32>,
    before: Position,
}

impl Reading {
    pub(super) fn new(
        connectors: &Arc<Connectors>,
        shard: &str,
        checkpoint: Checkpoint,
        outlet: Outlet,
    ) -> Arc<Self> {
        let draft =
            Draft::new(connectors.stream.name(), shard, connectors.plan.provenance, checkpoint.records);
        let state = State { draft, checkpoint, stored: Instant::now(), cursor: Cursor::default() };
        let gauge = connectors.copier.counters.work.follow(shard);
        Arc::new(Self { connectors: connectors.clone(), outlet, gauge, state: state.into() })
    }

    /// Reads to the shard's end, or else until it has all records of the time `until`. Returns the time that
    /// its checkpoint has reached.
    pub(super) async fn run(self: Arc<Self>, until: Option<i64>) -> Result<i64, StreamError> {
        let (connectors, reading, state) = (&self.connectors, self.clone(), self.state.lock().await);
        let pages = connectors.stream.pages(state.draft.shard(), state.checkpoint.position.clone(), until);
        drop(state);
        let graph = (pages.named("kinesis"))
            .try_map_async(1, move |page| reading.clone().page(page))
            .to_mat(Sink::ignore(), Keep::right)
            .named("transaction");
        graph.run_scoped(&connectors.copier.workers).await?;
        Ok(self.state.lock().await.checkpoint.position.through)
    }

    async fn page(self: Arc<Self>, page: Page) -> Result<(), StreamError> {
        let Connectors { plan, copier, .. } = &*self.connectors;
        self.gauge.note(page.behind());
        copier.counters.bytes_read.add(page.bytes() as u64);
        let (read, mut state) = (copier.routes[0].read(), self.state.lock().await);
        if let Some(lost) = &page.lost {
            state.draft.reject(None, expired(lost.start, lost.end));
        }
        let is_plain = matches!(read.format, Format::Bytes) && !read.decompress;
        let mut half_read =
            state.checkpoint.frames.map(|frames| (state.checkpoint.position.start.clone(), frames));
        for record in page.records() {
            let frames =
                half_read.take().filter(|(start, _)| *start == page.before(&record).start).map(|it| it.1);
            if state.draft.is_full() {
                self.step(&mut state, page.before(&record), frames, false).await?;
            }
            if is_plain && frames.is_none() {
                state.draft.push(&record, record.data, WHOLE);
                continue;
            }
            state.cursor = frames.map_or_else(Cursor::default, |(frames, mark)| Cursor::after(frames, mark));
            drop(state);
            Box::pin(self.split(&record, page.before(&record))).await?;
            state = self.state.lock().await;
        }
        let has_news =
            page.is_last || state.draft.has_letters() || page.after.start != state.checkpoint.position.start;
        if has_news || state.stored.elapsed() >= plan.commit_interval {
            let frames = state.checkpoint.frames.filter(|_| matches!(page.after.start, Start::Within(..)));
            let (after, is_last) = (page.after.clone(), page.is_last);
            self.step(&mut state, after, frames, is_last).await?;
        }
        Ok(())
    }

    /// Reads a record as an object is read, so that a large one is never held unpacked.
    async fn split(self: &Arc<Self>, record: &Record<'_>, before: Position) -> Result<(), StreamError> {
        let Record { key, sequence, arrived, index, data } = *record;
        let whole =
            Arc::new(Whole { key: key.map(Vec::from), sequence: sequence.into(), arrived, index, before });
        let (copier, data, reading) = (&self.connectors.copier, Bytes::copy_from_slice(data), self.clone());
        let graph = Source::single(data)
            .via(records("", copier.routes[0].read(), None, &copier.budget.decoding.account()))
            // A fault of ours while decoding one record must not stop its shard for ever.
            .recover(|error| Ok(Err(internal(&error))))
            .try_map_async(1, move |frames| reading.clone().gather(whole.clone(), frames))
            .take_while(|goes_on| *goes_on)
            .to_mat(Sink::ignore(), Keep::right)
            .named("records");
        graph.run_scoped(&copier.workers).await?;
        let mut state = self.state.lock().await;
        if state.cursor.is_skipping() {
            state.draft.reject(Some(record), cannot_resume());
        }
        Ok(())
    }

    /// Returns whether the record's reading goes on.
    async fn gather(self: Arc<Self>, whole: Arc<Whole>, frames: Decoded) -> Result<bool, StreamError> {
        let Whole { key, sequence, arrived, index, before } = &*whole;
        let record = Record { key: key.as_deref(), data: &[], arrived: *arrived, sequence, index: *index };
        let mut state = self.state.lock().await;
        let Fresh { decoded, frames, mark } = match state.cursor.advance(frames) {
            Ok(Some(fresh)) => fresh,
            outcome => return Ok(outcome.is_ok()),
        };
        match decoded {
            Ok(batch) => {
                state.draft.skip(batch.skipped());
                (0..batch.len())
                    .for_each(|it| state.draft.push(&record, batch.record(it), batch.position(it)));
            }
            Err(rejection) => state.draft.reject(Some(&record), rejection),
        }
        if let Some(mark) = mark.filter(|_| state.draft.is_full()) {
            self.step(&mut state, before.clone(), Some((frames, mark)), false).await?;
        }
        Ok(true)
    }

    async fn step(
        &self,
        state: &mut State,
        position: Position,
        frames: Option<(u64, u32)>,
        ended: bool,
    ) -> Result<(), StreamError> {
        state.checkpoint = Checkpoint { position, frames, records: state.draft.records(), ended };
        state.stored = Instant::now();
        Box::pin(self.outlet.send(&self.connectors.copier, state.draft.take(), &state.checkpoint)).await
    }
}

fn expired(from: i64, to: i64) -> Rejection {
    let [from, to] = [from, to].map(|time| Timestamp::from_millisecond(time).unwrap_or_default());
    let message = format!(
        "any records that arrived from {from:.0} to {to:.0} have expired unread, and reading goes on after them; \
         raise the stream's retention, or add workers"
    );
    Rejection::new(Cause::ObjectMissing, message)
}

fn cannot_resume() -> Rejection {
    let message =
        "the record was half delivered when the settings for reading it changed, so its rest is not";
    Rejection::new(Cause::CannotResume, message)
}
