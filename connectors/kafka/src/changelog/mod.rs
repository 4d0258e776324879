//! From a partition of upserts and tombstones to every change of its rows.

mod changes;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use changes::{Past, Stretch};
use sluicebox_engine::{Context, Flow, GraphStage, Inlet, Outlet, StageResult};
use sluicebox_record::{Consumed, MIB};
pub use store::RowSpace;
use store::{Rows, Stores};

/// The changelog of a single partition, with 8 MiB of memory and a file in `scratch`: see [`Changelogs::flow`].
pub fn changelog(from: u64, scratch: PathBuf) -> Flow<Consumed, Consumed> {
    let space = RowSpace { folder: scratch, memory: 8 * MIB, expected_size: u64::MAX };
    Changelogs::new(space).flow(from, Forgets::Nothing)
}

/// The changelogs of any number of partitions, which share one file and one amount of memory. So do clones.
#[derive(Clone)]
pub struct Changelogs(Arc<Stores>);

/// Which records a partition may have lost since they were first read.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Forgets {
    /// None.
    Nothing,
    /// To compaction, those that a record of at least this age has replaced.
    Replaced(Duration),
    /// Any, because its start has been cut off.
    Anything,
}

impl Changelogs {
    /// Nothing is created until a flow has records.
    pub fn new(space: RowSpace) -> Self {
        Self(Arc::new(Stores::new(space)))
    }

    /// Turns one partition, read from its first offset, into its changes from offset `from` on. Each has the
    /// key, offset, time and headers of the record that made it, and a last header
    /// [`CHANGE_HEADER`](sluicebox_record::CHANGE_HEADER).
    ///
    /// | The key's row | The record | Emitted |
    /// |---|---|---|
    /// | None | A value | `insert`, with the value |
    /// | Another value | A value | `update-before` with the old one, then `update-after` with the new |
    /// | Any | A tombstone | `delete`, with the old value |
    /// | Perhaps among what the partition `forgets` | A tombstone | `delete`, empty, with [`LOST_ROW_HEADER`](sluicebox_record::LOST_ROW_HEADER) |
    /// | The same bytes, or none | The same bytes, or a tombstone | Nothing; it counts as skipped |
    ///
    /// A record without a key is a rejection. Each run rebuilds the rows from the records before `from`.
    ///
    /// - **Emits** stretches of a bounded size, which never part the two changes of one offset.
    /// - **Backpressures** when downstream does.
    /// - **Completes** when upstream has. It fails with [`Scratch`](crate::ConsumeError::Scratch) if the file does.
    /// - **Cancels** when downstream does.
    pub fn flow(&self, from: u64, forgets: Forgets) -> Flow<Consumed, Consumed> {
        let stores = self.0.clone();
        Flow::from_stage("changelog", move |input, output| Changelog {
            input,
            output,
            past: Past::new(from, forgets),
            stores,
            rows: None,
            stretch: None,
        })
    }
}

struct Changelog {
    input: Inlet<Consumed>,
    output: Outlet<Consumed>,
    past: Past,
    stores: Arc<Stores>,
    rows: Option<Rows>,
    stretch: Option<Stretch>,
}

impl Changelog {
    fn advance(&mut self, ctx: &mut Context<Self>) -> StageResult {
        while self.output.is_available() {
            let grabbed = || self.input.try_grab().map(Stretch::from);
            let Some(mut stretch) = self.stretch.take().or_else(grabbed) else {
                self.input.try_pull();
                break;
            };
            let rows = self.rows.get_or_insert_with(|| self.stores.rows());
            let piece = rows.change(|table| stretch.next_piece(table, &mut self.past, rows.piece_size()))?;
            self.stretch = Some(stretch).filter(|rest| !rest.is_done());
            if piece.next_offset > self.past.end {
                self.output.push(piece);
            }
        }
        if self.stretch.is_none() && self.input.is_exhausted() {
            ctx.complete_stage();
        }
        Ok(())
    }
}

impl GraphStage for Changelog {
    fn on_push(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_pull(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }

    fn on_upstream_finish(&mut self, _: usize, ctx: &mut Context<Self>) -> StageResult {
        self.advance(ctx)
    }
}
