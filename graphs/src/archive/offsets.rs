//! Showing, setting and repairing where a pipeline's partitions stand.

use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};
use sluicebox_archive::{ArchiveError, Log, Markers, Moved, Problem, Repair, Standing};
use sluicebox_kafka::{Assignment, ConsumeError, Start};
use sluicebox_record::{Budget, Health, TopicPartition};

use super::{LOOKUPS_AT_ONCE, destination, identity};
use crate::config::{ArchivePlan, Pipeline};
use crate::{Config, RunError, consume};

/// The markers of one pipeline. A change fences the running worker that has the partition, which then
/// goes on from the marker.
pub struct Offsets {
    markers: Markers,
    partitions: Vec<Assignment>,
}

/// Which of a pipeline's partitions are meant. By default, all.
#[derive(Clone, Debug, Default)]
pub struct Partitions {
    /// Only those of this topic.
    pub topic: Option<String>,
    /// Only those with this number.
    pub partition: Option<i32>,
}

/// Where a partition is to go on.
#[derive(Clone, Debug)]
pub enum Target {
    /// At this offset.
    Offset(u64),
    /// Where it would begin with this `start`.
    Start(Start),
}

impl std::str::FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let start = |_| text.parse().map(Self::Start).map_err(|error| format!("{error}; or an offset"));
        text.parse().map(Self::Offset).or_else(start)
    }
}

/// Where one partition stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PartitionOffsets {
    /// The partition.
    pub partition: TopicPartition,
    /// From its log's first offset to its end.
    pub log: Range<u64>,
    /// What its marker says, if it has one that can be read.
    pub marker: Option<Standing>,
    /// Why the log cannot be read from there, if it cannot.
    pub problem: Option<Problem>,
}

/// Why offsets cannot be shown or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OffsetsError {
    /// The file does not make clear which pipeline is meant.
    #[error("name one pipeline from Kafka to files; the file has {}", if .0.is_empty() { "none".into() } else { .0.join(", ") })]
    Pipeline(Vec<String>),
    /// The pipeline keeps no markers.
    #[error("an at-least-once pipeline has no markers; its offsets are those of consumer group `{0}`")]
    NoMarkers(String),
    /// No partition matches.
    #[error("the pipeline reads no such topic or partition")]
    NoPartition,
    /// The topics cannot be reached as the settings say.
    #[error(transparent)]
    Connect(#[from] RunError),
    /// A target cannot be resolved.
    #[error(transparent)]
    Target(#[from] ConsumeError),
    /// The store, or a marker, refuses.
    #[error(transparent)]
    Archive(#[from] ArchiveError),
}

impl OffsetsError {
    /// Whether the user has to change a setting or an argument.
    pub fn is_configuration(&self) -> bool {
        match self {
            Self::Connect(error) => error.is_configuration(),
            other => matches!(other, Self::Pipeline(_) | Self::NoMarkers(_) | Self::NoPartition),
        }
    }
}

impl Offsets {
    /// Connects to the pipeline of this name, or to the only one that writes files. It waits for as
    /// long as Kafka is out of reach, and so do the other calls for the store; `health` says why.
    pub async fn open(
        config: &Config,
        pipeline: Option<&str>,
        health: &Health,
    ) -> Result<Self, OffsetsError> {
        let archives = config.pipelines.iter().filter_map(|pipeline| match pipeline {
            Pipeline::Archive(plan) => Some(&**plan),
            _ => None,
        });
        let named = archives.clone().filter(|plan| pipeline.is_none_or(|name| plan.consume.name == name));
        match Vec::from_iter(named)[..] {
            [plan] => Self::connect(plan, health).await,
            _ => Err(OffsetsError::Pipeline(archives.map(|plan| plan.consume.name.clone()).collect())),
        }
    }

    pub(crate) async fn connect(plan: &ArchivePlan, health: &Health) -> Result<Self, OffsetsError> {
        if !plan.exactly_once {
            return Err(OffsetsError::NoMarkers(plan.consume.group.clone()));
        }
        let consumer = consume::open(&plan.consume, &Budget::new(Budget::MINIMUM).downloads, health).await?;
        let partitions = consumer.partitions().await.map_err(RunError::from)?;
        Ok(Self { markers: Markers::new(destination(plan, health, true).await), partitions })
    }

    /// Where each partition stands, in order. Changes nothing.
    pub async fn show(&self, which: &Partitions) -> Result<Vec<PartitionOffsets>, OffsetsError> {
        let shown = self.select(which)?.into_iter().map(async |assignment| {
            let (partition, mut log) = (assignment.partition().clone(), log(assignment));
            let marker = self.markers.show(&partition).await;
            // A running worker may have passed the end that was known.
            if matches!(&marker, Ok(Some(standing)) if standing.problem(&log).is_some()) {
                log.offsets = assignment.current_log().await?;
            }
            let (marker, problem) = match marker {
                Ok(marker) => (marker.clone(), marker.and_then(|standing| standing.problem(&log))),
                Err(ArchiveError::Stopped(_, problem)) => (None, Some(problem)),
                Err(error) => return Err(error.into()),
            };
            Ok(PartitionOffsets { partition, log: log.offsets, marker, problem })
        });
        stream::iter(shown).buffered(LOOKUPS_AT_ONCE).try_collect().await
    }

    /// Has the partitions go on from `target`. If it lies outside any of their logs, none is changed.
    pub async fn set(
        &self,
        which: &Partitions,
        target: &Target,
    ) -> Result<Vec<(TopicPartition, Moved)>, OffsetsError> {
        let mut targets = Vec::new();
        for assignment in self.select(which)? {
            let offset = match target {
                Target::Offset(offset) => *offset,
                Target::Start(start) => assignment.resolve(start).await?,
            };
            let log = Log { identity: identity(assignment), offsets: assignment.current_log().await? };
            log.check_offset(assignment.partition(), offset)?;
            targets.push((assignment.partition().clone(), log, offset));
        }
        let moves = targets.into_iter().map(async |(partition, log, offset)| {
            self.markers.set(&partition, &log, offset).await.map(|moved| (partition, moved))
        });
        Ok(stream::iter(moves).buffered(LOOKUPS_AT_ONCE).try_collect().await?)
    }

    /// Lets the stopped ones among the partitions go on, and gives what became of each of those.
    pub async fn repair(
        &self,
        which: &Partitions,
        repair: Repair,
    ) -> Result<Vec<(TopicPartition, Result<Moved, ArchiveError>)>, OffsetsError> {
        let mut outcomes = Vec::new();
        for assignment in self.select(which)? {
            let current = async || Log {
                identity: identity(assignment),
                offsets: assignment.current_log().await.unwrap_or_else(|_| assignment.log()),
            };
            let outcome = self.markers.repair(assignment.partition(), current, repair).await;
            outcomes.extend(outcome.transpose().map(|outcome| (assignment.partition().clone(), outcome)));
        }
        Ok(outcomes)
    }

    fn select(&self, which: &Partitions) -> Result<Vec<&Assignment>, OffsetsError> {
        let selected = Vec::from_iter(self.partitions.iter().filter(|assignment| {
            let TopicPartition { topic, partition } = assignment.partition();
            which.topic.as_deref().is_none_or(|it| it == &**topic)
                && which.partition.is_none_or(|it| it == *partition)
        }));
        if selected.is_empty() { Err(OffsetsError::NoPartition) } else { Ok(selected) }
    }
}

fn log(assignment: &Assignment) -> Log {
    Log { identity: identity(assignment), offsets: assignment.log() }
}
