//! From a stretch of the log into open files.

use std::sync::Arc;

use jiff::Timestamp;
use sluicebox_formats::{FileFacts, Group, KeyTemplate, RowEnd};
use sluicebox_record::{Cause, Consumed, DeadLetter, RecordBatch, Rejection};

use super::{Address, File, Files};
use crate::names::Name;
use crate::{ArchiveError, Report};

/// After this many dead letters of a partition, only each thousandth is logged.
const LOGGED_IN_FULL: u64 = 100;

impl Files {
    /// Puts every record that is not stored yet into a file, or among the dead letters.
    pub(crate) async fn add(&mut self, consumed: Consumed) -> Result<Report, ArchiveError> {
        let (now, mut records, mut tombstones) = (Timestamp::now(), 0, 0);
        let mut letters = Vec::new();
        for element in consumed.records {
            let rejections = match self.replay.sift(element) {
                None => continue,
                Some(Err(rejection)) => vec![rejection],
                Some(Ok(batch)) => {
                    let rows = self.shared.settings.output.rows(&batch, now);
                    let (groups, rejections) = self.screen(&batch, rows.groups, rows.rejections);
                    let times = self.times(&batch);
                    drop(batch);
                    tombstones += rows.tombstones;
                    let _held = self.tenant.charge(groups.iter().map(|group| group.rows.capacity()).sum());
                    for Group { folder, kind, rows, ends } in groups {
                        records += ends.len() as u64;
                        self.append(Address::Data { folder, kind }, &rows, &ends, &times).await?;
                    }
                    rejections
                }
            };
            records += rejections.len() as u64;
            letters.extend(rejections);
        }
        // All at once, so that no file ends between two of one offset.
        self.reject(letters, now).await?;
        self.position = self.position.max(consumed.next_offset);
        self.limit_tracking();
        Ok(Report::Taken { records, tombstones })
    }

    /// The offset and timestamp of each record that has one, if names need them.
    fn times(&self, batch: &RecordBatch) -> Vec<(u64, i64)> {
        let are_needed = self.shared.settings.output.file_name().is_some_and(KeyTemplate::has_times);
        let labels =
            batch.labels().filter(|_| are_needed).into_iter().flat_map(|labels| labels.iter().enumerate());
        labels.filter_map(|(index, label)| Some((batch.position(index).offset, label.timestamp()?))).collect()
    }

    /// Rejects the groups whose file could have no key. Gives the others, and all rejections in order.
    fn screen(
        &self,
        batch: &RecordBatch,
        mut groups: Vec<Group>,
        mut rejections: Vec<Rejection>,
    ) -> (Vec<Group>, Vec<Rejection>) {
        let (output, longest_key) =
            (&self.shared.settings.output, self.shared.destination.store().longest_key());
        let mut refused = Vec::new();
        groups.retain(|Group { folder, kind, ends, .. }| {
            let (offsets, times) = ((u64::MAX, u64::MAX), Some((i64::MAX, i64::MAX)));
            let longest = FileFacts { source: &self.partition, folder, offsets, times };
            let name = || Name::data(output, longest, kind.extension());
            let fault = Name::may_be_faulty(output, folder, longest_key)
                .then(name)
                .and_then(|name| name.fault(longest_key));
            refused
                .extend(fault.into_iter().flat_map(|fault| ends.iter().map(move |row| (row.offset, fault))));
            fault.is_none()
        });
        refused.sort_unstable();
        let mut indexes = 0..batch.len();
        for (offset, fault) in refused {
            let index = indexes.find(|&index| batch.position(index).offset == offset);
            let message = format!("the record cannot be stored, because {fault}; change `partition_by`");
            let rejection =
                batch.reject(index.expect("rows come from their batch"), Cause::BadField, message);
            rejections.push(output.redact(rejection));
        }
        rejections.sort_by_key(|rejection| rejection.position.map(|position| position.offset));
        (groups, rejections)
    }

    async fn reject(&mut self, rejections: Vec<Rejection>, time: Timestamp) -> Result<(), ArchiveError> {
        let (mut rows, mut ends) = (Vec::new(), Vec::new());
        for rejection in rejections {
            let offset = rejection.position.map_or(self.position, |position| position.offset);
            let (pipeline, partition) = (self.shared.settings.pipeline.clone(), &self.partition);
            self.dead_letters += 1;
            if self.dead_letters <= LOGGED_IN_FULL || self.dead_letters.is_multiple_of(1000) {
                let (cause, problem) = (rejection.cause, &rejection.message);
                tracing::warn!(pipeline, %partition, offset, %cause, problem, "dead letter");
            }
            DeadLetter { pipeline, time, object: None, rejection }.write_line(partition, offset, &mut rows);
            ends.push(RowEnd { offset, end: rows.len() });
        }
        self.append(Address::DeadLetters, &rows, &ends, &[]).await
    }

    async fn append(
        &mut self,
        address: Address,
        rows: &[u8],
        mut ends: &[RowEnd],
        times: &[(u64, i64)],
    ) -> Result<(), ArchiveError> {
        let (shared, mut start) = (self.shared.clone(), 0);
        let (flush, workspace) = (&shared.settings.flush, &shared.workspace);
        while !ends.is_empty() {
            let file = match self.open.get_mut(&address) {
                Some(file) => file,
                None => {
                    let (address, is_tracked) = (Arc::new(address.clone()), self.tracks);
                    let file = File::new(address.clone(), is_tracked, &self.tenant, workspace.capacity());
                    self.oldest.get_or_insert(file.opened);
                    self.open.entry(address).or_insert(Box::new(file))
                }
            };
            self.tracking_size -= file.tracking_size();
            let taken = file.append(rows, start, ends, flush);
            if !times.is_empty() {
                file.note_times(times_of(&ends[..taken], times));
            }
            (start, ends) = (ends[taken - 1].end, &ends[taken..]);
            let has_block = file.has_block(flush);
            let earlier = if has_block { file.encode(workspace).await? } else { None };
            self.tracking_size += file.tracking_size();
            let is_full = file.is_full(flush);
            self.closed.extend(earlier.map(Box::new));
            if is_full {
                self.close(&address);
            }
            if has_block {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }
}

/// Those of `times` that are of these `rows`. Both are in the order of their offsets.
fn times_of(rows: &[RowEnd], mut times: &[(u64, i64)]) -> impl Iterator<Item = i64> {
    rows.iter().filter_map(move |row| {
        if times.first()?.0 != row.offset {
            times = &times[times.partition_point(|&(offset, _)| offset < row.offset)..];
        }
        let (&(_, time), rest) = times.split_first().filter(|((offset, _), _)| *offset == row.offset)?;
        times = rest;
        Some(time)
    })
}
