//! A pipeline's dead letters, less those that have been dealt with.

use bytes::Bytes;
use futures::TryStreamExt;
use jiff::Timestamp;
use sluicebox_engine::Source;
use sluicebox_kafka::{Assignment, Consumer, ConsumerOptions, Fleet, Topics};
use sluicebox_record::{Cause, Consumed, DeadLetter, MIB, ObjectId, Pool};

use super::Maintenance;
use super::replay::{Part, Replays};
use crate::RunError;
use crate::exactly_once::{Fate, Ledger, Operation};
use crate::poll::{Listed, last_listed};

const FETCHED: usize = 8 * MIB;

/// Which letters are meant. By default, all.
#[derive(Clone, Debug, Default)]
pub struct LetterFilter {
    /// The key or the `s3://` URL of an object or a folder.
    pub object: Option<String>,
    /// Any of these, unless there are none.
    pub causes: Vec<Cause>,
}

/// A dead letter that has not been dealt with.
pub struct Letter {
    /// What it says, less the rejected bytes.
    pub letter: DeadLetter,
    /// All of it, as it is stored.
    pub json: Bytes,
    pub(super) remedy: Remedy,
}

pub(super) enum Remedy {
    /// Reading this part of the object again.
    Read(ObjectId, Part, Option<Operation>),
    /// The workers go on where the ledger says.
    Resume(ObjectId),
    /// None, for this reason.
    None(&'static str),
}

/// What the dead-letter topic holds, as far as the filter takes it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct LetterCount {
    /// Letters that have not been dealt with.
    pub open: u64,
    /// Letters that have.
    pub replayed: u64,
    /// Records that are no letters of this pipeline.
    pub foreign: u64,
}

/// The topic up to its present end, and the ledgers as they are now.
pub(super) struct Letters<'a> {
    maintenance: &'a Maintenance,
    filter: &'a LetterFilter,
    partitions: Vec<Assignment>,
    replays: Replays,
    pub(super) fleet: Option<Fleet>,
    pub(super) ledger: Option<Ledger>,
}

impl LetterFilter {
    fn takes(&self, DeadLetter { object, rejection, .. }: &DeadLetter) -> bool {
        let is_named = |wanted: &String| {
            let Some(ObjectId { bucket, key, .. }) = object else { return false };
            let name = if wanted.starts_with("s3://") { &format!("s3://{bucket}/{key}") } else { key };
            let rest = name.strip_prefix(wanted.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || wanted.ends_with('/'))
        };
        self.object.as_ref().is_none_or(is_named)
            && (self.causes.is_empty() || self.causes.contains(&rejection.cause))
    }
}

impl Letter {
    /// Why a replay would send nothing for it, if that is known beforehand.
    pub fn obstacle(&self) -> Option<&'static str> {
        if let Remedy::None(why) = self.remedy { Some(why) } else { None }
    }
}

impl Maintenance {
    /// Gives `each` the letters that have not been dealt with.
    pub async fn dead_letters(
        &self,
        filter: &LetterFilter,
        mut each: impl FnMut(Letter),
    ) -> Result<LetterCount, RunError> {
        let visit = async |letter| {
            each(letter);
            Ok(())
        };
        self.letters(filter).await?.for_each(visit).await
    }

    pub(super) async fn letters<'a>(&'a self, filter: &'a LetterFilter) -> Result<Letters<'a>, RunError> {
        let Some((topic, replays)) = self.kafka.dead_letter_topic.clone().zip(self.replay_fleet()) else {
            let problem =
                "with `dead_letter = \"redrive\"` there are no letters; redrive the messages in SQS instead";
            return Err(RunError::Input(problem.into()));
        };
        let (options, memory) =
            (ConsumerOptions { topics: Topics::Named(vec![topic]), group: replays.name }, Pool::new(FETCHED));
        let open = async {
            Consumer::open(&self.kafka.cluster, options, &memory, &self.setting.health)
                .await?
                .partitions()
                .await
        };
        // The ledgers are read later, so that they know of every letter.
        let partitions = self.setting.first_contact(open).await??;
        let (replays, fleet) = tokio::try_join!(self.replays(), self.fleet())?;
        let ledger = futures::future::OptionFuture::from(fleet.as_ref().map(|it| self.ledger(it)))
            .await
            .transpose()?;
        Ok(Letters { maintenance: self, filter, partitions, replays, fleet, ledger })
    }
}

impl Letters<'_> {
    pub(super) async fn for_each(
        &self,
        mut each: impl AsyncFnMut(Letter) -> Result<(), RunError>,
    ) -> Result<LetterCount, RunError> {
        let stretches =
            Source::from_iter(self.partitions.clone()).flat_map_concat(|it| it.source(it.log().start));
        let (mut records, mut count) =
            (self.maintenance.stream(stretches.map_concat(values)), LetterCount::default());
        while let Some(json) = records.try_next().await? {
            let Some(letter) =
                DeadLetter::from_json(&json).filter(|it| it.pipeline == self.maintenance.plan.name)
            else {
                count.foreign += 1;
                continue;
            };
            if !self.filter.takes(&letter) {
                continue;
            }
            let Some(remedy) = self.remedy(&letter)? else {
                count.replayed += 1;
                continue;
            };
            count.open += 1;
            each(Letter { letter, json, remedy }).await?;
        }
        Ok(count)
    }

    /// Absent if `letter` has been dealt with.
    fn remedy(
        &self,
        DeadLetter { object, rejection, time, .. }: &DeadLetter,
    ) -> Result<Option<Remedy>, RunError> {
        let Some(object) = object.clone().filter(|object| !object.bucket.is_empty()) else {
            return Ok(Some(Remedy::None("it names no object in S3")));
        };
        let remedy = match (self.ledger.as_ref().filter(|_| rejection.resumable), Part::of(rejection)) {
            (Some(ledger), _) => match ledger.of_letter(&object, *time)? {
                Fate::Done { .. } => return Ok(None),
                Fate::Stopped { cause, .. } if cause != rejection.cause => return Ok(None),
                Fate::Stopped { .. } | Fate::Unfinished { .. } => Remedy::Resume(object.clone()),
                Fate::Absent | Fate::Forgotten => {
                    Remedy::None("the ledger no longer says what was delivered of the object")
                }
            },
            (None, Err(why)) => Remedy::None(why),
            (None, Ok(part)) if self.replays.has(&object, &part, rejection.replays)? => return Ok(None),
            (None, Ok(part)) => self.reading(&object, part, *time)?,
        };
        let is_read = self.maintenance.plan.reads(&object);
        Ok(Some(if is_read { remedy } else { Remedy::None("no route takes the object, or it is excluded") }))
    }

    fn reading(&self, object: &ObjectId, part: Part, time: Timestamp) -> Result<Remedy, RunError> {
        let poll = self.maintenance.poll.as_ref().filter(|poll| poll.all_changes);
        let Some((poll, ledger)) = poll.zip(self.ledger.as_ref()) else {
            return Ok(Remedy::Read(object.clone(), part, None));
        };
        let operation = match last_listed(ledger, poll, object)? {
            Listed::As(change) => change.operation,
            // A backfill has named it.
            Listed::Not if !matches!(ledger.of_letter(object, time)?, Fate::Absent | Fate::Forgotten) => {
                Operation::Snapshot
            }
            _ => return Ok(Remedy::None("the object has changed since, and changes to a key stay in order")),
        };
        Ok(Remedy::Read(object.clone(), part, Some(operation)))
    }
}

/// Copies, so that what is buffered holds none of the consumer's memory.
fn values(Consumed { records, .. }: Consumed) -> Vec<Bytes> {
    records.iter().flatten().flat_map(|batch| batch.records().map(Bytes::copy_from_slice)).collect()
}
