//! Going on where another consumer has stopped storing the same topics.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use sluicebox_archive::{Beginning, FolderEnds, LensesIndex};
use sluicebox_engine::{BoxError, Keep, Sink};
use sluicebox_formats::Output;
use sluicebox_kafka::{Assignment, Consumer};
use sluicebox_record::Consumed;

use super::{Archiver, destination_at};
use crate::RunError;
use crate::config::{ArchivePlan, Place};
use crate::copy::Setting;

/// Whoever has stored the topics until now.
pub(super) struct Predecessor {
    group: String,
    index: Option<LensesIndex>,
}

impl Predecessor {
    /// Refuses one that is still at work, since both would store the same records.
    pub(super) async fn find(
        plan: &ArchivePlan,
        consumer: &Consumer,
        setting: &Setting,
    ) -> Result<Option<Self>, RunError> {
        let Some(take_over) = &plan.take_over else { return Ok(None) };
        let group = take_over.group.clone();
        if consumer.members_of(&group).await > 0 {
            return Err(RunError::Input(format!(
                "pipeline `{}` takes over from consumer group `{group}`, which is still active; stop or delete \
                 its connector (pausing is not enough), and start again",
                plan.consume.name
            )));
        }
        let mut index = None;
        if let Some((bucket, folder)) = &take_over.index {
            let place = Place::Bucket(bucket.clone());
            let bucket = destination_at(&place, plan, &setting.health, setting.attended).await;
            index = Some(LensesIndex::new(bucket, folder));
        }
        Ok(Some(Self { group, index }))
    }

    /// The offset before which it has stored all of the partition, if it has left one.
    pub(super) async fn next_offset(&self, assignment: &Assignment) -> Result<Option<u64>, BoxError> {
        let indexed = match &self.index {
            Some(index) => index.next_offset(assignment.partition()).await?,
            None => None,
        };
        // The group's offset moves past records that made no file, which may have expired since.
        Ok(match indexed {
            Some(offset) if offset >= assignment.log().start => indexed,
            _ => indexed.max(assignment.offset_of(&self.group).await),
        })
    }
}

impl Archiver {
    /// Begins at `offset`, without the later records that the predecessor has in some of its folders.
    /// Only the records tell which those are, so that stretch of the log is read once beforehand.
    pub(super) async fn beginning(
        &self,
        assignment: &Assignment,
        offset: u64,
    ) -> Result<Beginning, BoxError> {
        let (partition, beginning) = (assignment.partition(), Beginning::at(offset));
        let Some(index) = self.predecessor.as_ref().and_then(|it| it.index.as_ref()) else {
            return Ok(beginning);
        };
        let FolderEnds { known, unknown } = index.folder_ends(partition, &self.plan.output).await?;
        let (end, log) = (known.values().copied().max().unwrap_or(0), assignment.current_log().await?);
        // Under a wrong zone a record seems to be in a folder that has come further than its own, and
        // nothing in the log or the index need show that.
        let knows_zone = !self.plan.output.folders_depend_on_zone()
            || self.plan.take_over.as_ref().is_some_and(|it| it.trust_time_zone);
        let can_tell = knows_zone && self.plan.exactly_once && log.start <= offset && end <= log.end;
        let without_stored = if can_tell && end > offset {
            self.without_stored(assignment, offset, known).await?
        } else {
            None
        };
        let repeated_until = if without_stored.is_some() { unknown } else { unknown.max(end) };
        if repeated_until > offset {
            tracing::warn!(
                pipeline = self.plan.consume.name,
                %partition,
                from = offset,
                until = repeated_until,
                "the connector has stored some of these offsets, and they will be stored again, since its folders \
                 cannot be matched with those of `partition_by`, or depend on its time zone"
            );
        }
        Ok(without_stored.unwrap_or(beginning))
    }

    /// Nothing if the log shows that the predecessor chose its folders in another way.
    async fn without_stored(
        &self,
        assignment: &Assignment,
        offset: u64,
        ends: HashMap<String, u64>,
    ) -> Result<Option<Beginning>, BoxError> {
        let (output, end) = (self.plan.output.clone(), ends.values().copied().max().unwrap_or(0));
        let ends = Arc::new(Ends { all: ends.values().copied().collect(), by_folder: ends });
        let leave_out =
            |beginning: Option<Beginning>, stored: Option<Vec<u64>>| Some(beginning?.without(stored?));
        let reading = assignment
            .source(offset)
            .via(self.subscription.decoding.flow())
            .map_concat(move |consumed| {
                let stop = (consumed.next_offset >= end).then_some(None);
                std::iter::once(Some(ends.stored(&consumed, &output))).chain(stop)
            })
            .take_while(Option::is_some)
            .collect(|offsets| offsets)
            .to_mat(Sink::fold(Some(Beginning::at(offset)), leave_out), Keep::right);
        let beginning = reading.run_scoped(&self.setting.workers).await?;
        match assignment.revocation() {
            // The reading may have stopped short, and the next owner does it again.
            Some(_) => Err("the partition was revoked while it was being taken over".into()),
            None => Ok(beginning),
        }
    }
}

/// The offset after the last record that the predecessor has in each folder.
struct Ends {
    by_folder: HashMap<String, u64>,
    all: HashSet<u64>,
}

impl Ends {
    /// The offsets, in order, of the records that lie before their folder's end. Nothing if the last
    /// record of one folder is put in another here.
    fn stored(&self, consumed: &Consumed, output: &Output) -> Option<Vec<u64>> {
        let mut offsets = Vec::new();
        for group in
            consumed.records.iter().flatten().flat_map(|batch| output.rows(batch, Timestamp::now()).groups)
        {
            let end = self.by_folder.get(&group.folder).copied().unwrap_or(0);
            if group.ends.iter().any(|row| row.offset + 1 != end && self.all.contains(&(row.offset + 1))) {
                return None;
            }
            offsets.extend(group.ends.iter().map(|row| row.offset).filter(|&offset| offset < end));
        }
        offsets.sort_unstable();
        Some(offsets)
    }
}
