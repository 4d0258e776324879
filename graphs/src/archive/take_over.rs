//! Going on where another consumer has stopped storing the same topics.

use std::collections::HashMap;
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
        let can_tell = self.plan.exactly_once && log.start <= offset && end <= log.end;
        let repeated_until = if can_tell { unknown } else { unknown.max(end) };
        if repeated_until > offset {
            tracing::warn!(
                pipeline = self.plan.consume.name,
                %partition,
                from = offset,
                until = repeated_until,
                "the connector has stored some of these offsets, and they will be stored again"
            );
        }
        if !can_tell || end <= offset {
            return Ok(beginning);
        }
        let (output, known) = (self.plan.output.clone(), Arc::new(known));
        let reading = assignment
            .source(offset)
            .via(self.decoding.flow())
            .map_concat(move |consumed| {
                let stop = (consumed.next_offset >= end).then_some(None);
                std::iter::once(Some(stored(&consumed, &output, &known))).chain(stop)
            })
            .take_while(Option::is_some)
            .collect(|offsets| offsets)
            .to_mat(Sink::fold(beginning, Beginning::without), Keep::right);
        let beginning = reading.run_scoped(&self.setting.workers).await?;
        match assignment.revocation() {
            // The reading may have stopped short, and the next owner does it again.
            Some(_) => Err("the partition was revoked while it was being taken over".into()),
            None => Ok(beginning),
        }
    }
}

/// The offsets, in order, of the records that lie before their folder's end.
fn stored(consumed: &Consumed, output: &Output, ends: &HashMap<String, u64>) -> Vec<u64> {
    let mut offsets = Vec::new();
    for group in
        consumed.records.iter().flatten().flat_map(|batch| output.rows(batch, Timestamp::now()).groups)
    {
        let end = ends.get(&group.folder).copied().unwrap_or(0);
        offsets.extend(group.ends.iter().map(|row| row.offset).filter(|&offset| offset < end));
    }
    offsets.sort_unstable();
    offsets
}
