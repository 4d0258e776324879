//! One row group: how its bytes are fetched, and its rows.

use std::ops::Range;

use bytes::Bytes;
use sluicebox_record::{BatchBuilder, Cause, Decoded, Position, Rejection};

use super::codec::Codec;
use super::column::{Column, Flaws};
use super::footer::{Chunk, Layout};
use super::pages::Source;
use super::plan::{Levels, Plan};
use super::rows::RowWriter;
use super::store::{Charge, Store, Window};
use super::strip::Strip;
use super::{Damage, unsupported};
use crate::reader::{Input, Step, Stop};

/// A row up to this size needs no reservation.
const FREE_ROW: usize = 64 << 10;
/// A request is worth at least this many bytes.
const MIN_WINDOW: u64 = 64 << 10;
/// Early versions of parquet-mr left the dictionary's header out of a column's size.
const UNCOUNTED_HEADER: u64 = 100;

pub(super) struct Group {
    layout: Layout,
    /// From its first page to its last.
    place: Range<u64>,
    first_line: u64,
    /// The index of the next row, and of the first that some strip lacks.
    row: u64,
    ready: u64,
    columns: Vec<Column>,
    strips: Vec<Strip>,
    /// The column whose strip is being filled.
    filling: Option<usize>,
    flaws: Flaws,
    charge: Charge,
    row_charge: Charge,
}

impl Group {
    pub(super) fn new(layout: Layout, first_line: u64, store: &mut Store) -> Self {
        store.start_group(layout.chunks.len());
        let places = || layout.chunks.iter().map(|chunk| &chunk.place);
        let start = places().map(|place| place.start).min().unwrap_or(0);
        let end = places().map(|place| place.end).max().unwrap_or(0);
        let (columns, strips, flaws, charge, row_charge) = Default::default();
        let (row, ready, filling) = (0, 0, None);
        Self {
            layout,
            place: start..end,
            first_line,
            row,
            ready,
            columns,
            strips,
            filling,
            flaws,
            charge,
            row_charge,
        }
    }

    pub(super) fn position(&self) -> Position {
        Position { line: self.first_line + self.row, offset: self.place.start }
    }

    /// Where the next group starts.
    pub(super) fn end(&self) -> Position {
        const MOST_ROWS: u64 = i64::MAX as u64;
        Position { line: (self.first_line + self.layout.rows).min(MOST_ROWS), offset: self.place.end }
    }

    /// Makes `rejection` stand for the rest of the group.
    pub(super) fn give_up(&self, rejection: Rejection) -> Rejection {
        let message = match self.layout.rows - self.row {
            0 => rejection.message,
            rows => format!("{rows} rows from here to the end of their row group are not read: {rejection}"),
        };
        Rejection::new(rejection.cause, message).at(self.position()).for_rows(self.layout.rows - self.row)
    }

    /// Adds rows to `batch` until there is something to report, or the group has ended.
    pub(super) fn read(
        &mut self,
        plan: &Plan,
        store: &mut Store,
        input: &mut Input,
        batch: &mut BatchBuilder,
    ) -> Result<Option<Step<Decoded>>, Stop> {
        while self.row < self.layout.rows {
            if batch.is_full() {
                return Ok(Some(Step::Yield));
            }
            if self.row == self.ready {
                self.fill(plan, store, input)?;
            }
            if let Some(rejection) = self.write_row(plan, store, batch)? {
                return Ok(Some(Step::Emit(Err(rejection))));
            }
        }
        let all_read = match self.row {
            0 => self.layout.chunks.iter().all(|chunk| chunk.values == 0),
            rows => self.columns.iter().all(|column| column.is_finished() && column.rows() == rows),
        };
        if all_read { Ok(None) } else { Err(Damage("a row group has more rows than the footer says").into()) }
    }

    fn open(&mut self, plan: &Plan, store: &mut Store, input: &mut Input) -> Result<(), Stop> {
        let (chunks, data_end) = (&self.layout.chunks, self.layout.data_end);
        if chunks.iter().any(|chunk| chunk.in_other_file) {
            return Err(unsupported(
                "the Parquet file only sums up other files, which hold the rows; exclude it",
            ));
        }
        if chunks.len() != plan.columns.len() || chunks.is_empty() || self.place.end > data_end {
            return Err(Damage("a row group does not fit the schema or the file").into());
        }
        let codecs =
            chunks.iter().map(|chunk| Codec::numbered(chunk.codec)).collect::<Result<Vec<_>, _>>()?;
        let decoder = codecs.iter().map(|codec| codec.memory()).max().unwrap_or(0);
        let (size, room) = (self.place.end - self.place.start, store.quarter() as u64);
        let mut group = Window { start: self.place.start, bytes: Bytes::new() };
        store.charge(&mut self.charge, decoder + if size <= room { size as usize } else { 0 })?;
        if size <= room {
            // The request runs on, because the next groups are likely to be as small.
            group.bytes = store.ranges.gather(input, self.place.clone(), data_end, &[])?;
        }
        let windows = windows(chunks, size, room);
        for (index, (chunk, (window_size, first_until))) in chunks.iter().zip(windows).enumerate() {
            let (place, bound) = (chunk.place.clone(), data_end.min(chunk.place.end + UNCOUNTED_HEADER));
            let source =
                Source { place, bound, codec: codecs[index], window_size, first_until, group: group.clone() };
            self.columns.push(Column::new(index, &plan.columns, source, chunk.values));
        }
        self.strips.resize_with(chunks.len(), Strip::default);
        Ok(())
    }

    /// Sees to it that every strip holds the next row.
    fn fill(&mut self, plan: &Plan, store: &mut Store, input: &mut Input) -> Result<(), Stop> {
        if self.columns.is_empty() {
            self.open(plan, store, input)?;
        }
        let resumed = self.filling;
        for index in resumed.unwrap_or(0)..self.columns.len() {
            if self.columns[index].rows() <= self.row || resumed == Some(index) {
                self.filling = Some(index);
                self.fill_column(index, store, input)?;
            }
        }
        (self.ready, self.filling) = (self.columns.iter().map(Column::rows).min().unwrap_or(0), None);
        if self.ready <= self.row {
            return Err(Damage("a row group has fewer rows than the footer says").into());
        }
        Ok(())
    }

    fn fill_column(&mut self, index: usize, store: &mut Store, input: &mut Input) -> Result<(), Stop> {
        match self.columns[index].fill(self.row, &mut self.strips[index], &mut self.flaws, store, input) {
            Err(Stop::Failed(rejection)) => Err(self.make_room(rejection, Some(index), store)),
            outcome => outcome,
        }
    }

    /// Memory is only refused once no other column holds a page.
    fn make_room(&mut self, rejection: Rejection, needy: Option<usize>, store: &mut Store) -> Stop {
        let mut others = self.columns.iter_mut().enumerate().filter(|(index, _)| Some(*index) != needy);
        if rejection.cause == Cause::NeedsMemory && others.any(|(_, column)| column.turn_lean(store)) {
            return Stop::Yield;
        }
        rejection.into()
    }

    /// Commits the next row, or gives its rejection.
    fn write_row(
        &mut self,
        plan: &Plan,
        store: &mut Store,
        batch: &mut BatchBuilder,
    ) -> Result<Option<Rejection>, Stop> {
        let (start, position) = (batch.output().len(), self.position());
        let ceiling = start + FREE_ROW + self.row_charge.bytes();
        let mut writer = RowWriter { strips: &mut self.strips, output: batch.output(), ceiling, dropped: 0 };
        writer.node(&plan.root, Levels::default())?;
        let (dropped, written) = (writer.dropped, (writer.output.len() - start) as u64);
        let flaw = self.flaws.rows.first_entry().filter(|flaw| *flaw.key() == self.row);
        let size = written + dropped + flaw.as_ref().map_or(0, |flaw| flaw.get().dropped);
        let fits = size <= store.limit.bytes() as u64;
        if fits && dropped > 0 {
            batch.abandon();
            self.strips.iter_mut().for_each(Strip::rewind);
            return match store.charge(&mut self.row_charge, size as usize) {
                Err(Stop::Failed(rejection)) => Err(self.make_room(rejection, None, store)),
                outcome => outcome.map(|()| None),
            };
        }
        self.row += 1;
        let rejection = match flaw.and_then(|flaw| flaw.remove().fault) {
            _ if !fits => store.limit.exceeded("a row", size),
            Some((fault, column)) => {
                let (cause, problem) = fault.explain();
                let message = format!("a value in the column `{}` {problem}", plan.fields[column]);
                Rejection::new(cause, message).with_data(Bytes::copy_from_slice(batch.pending()))
            }
            None => {
                batch.commit(position);
                return Ok(None);
            }
        };
        Ok(Some(rejection.at(position)))
    }
}

/// For each column, the size of its windows and how far its first request runs. Windows are in
/// proportion, so they last about as many rows, and columns that fit in theirs share a request.
fn windows(chunks: &[Chunk], total: u64, room: u64) -> Vec<(u64, u64)> {
    let least = MIN_WINDOW.min(room / 4 / chunks.len() as u64);
    let mut windows = vec![(0, 0); chunks.len()];
    for (index, Chunk { place, .. }) in chunks.iter().enumerate().rev() {
        let size = place.end - place.start;
        let window = ((u128::from(size) * u128::from(room) / u128::from(total.max(1))) as u64).max(least);
        let next_adjoins = chunks.get(index + 1).is_some_and(|next| next.place.start >= place.end);
        let until = if window >= size && next_adjoins {
            windows[index + 1].1
        } else {
            place.start + window.min(size)
        };
        windows[index] = (window, until);
    }
    windows
}
