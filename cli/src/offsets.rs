//! `sluicebox offsets`.

use std::fmt::Write;

use clap::{Args, Subcommand};
use sluicebox_graphs::{
    Moved, Offsets, OffsetsError, PartitionOffsets, Partitions, Repair, Target, first_contact,
};
use sluicebox_record::Health;

use crate::file::PipelineFile;
use crate::{Failure, logs, runtime};

#[derive(Subcommand)]
pub(crate) enum Action {
    /// Show where each partition's archive stands, and what stops it
    Show(Scope),
    /// Have partitions go on from another offset. Files that are stored stay
    Set {
        #[command(flatten)]
        scope: Scope,
        /// An offset, earliest, latest, a time, or group:NAME
        #[arg(long)]
        to: Target,
    },
    /// Let stopped partitions go on
    Repair {
        #[command(flatten)]
        scope: Scope,
        /// Read the missing records again
        #[arg(long, required_unless_present = "accept", conflicts_with = "accept")]
        replay: bool,
        /// Go on without the missing records
        #[arg(long)]
        accept: bool,
    },
}

#[derive(Args)]
pub(crate) struct Scope {
    #[command(flatten)]
    file: PipelineFile,
    /// The pipeline, if the file has several from Kafka
    #[arg(long)]
    pipeline: Option<String>,
    /// Only this topic
    #[arg(long)]
    topic: Option<String>,
    /// Only this partition
    #[arg(long)]
    partition: Option<i32>,
}

impl From<OffsetsError> for Failure {
    fn from(error: OffsetsError) -> Self {
        if error.is_configuration() {
            Self::Configuration(error.to_string())
        } else {
            Self::Other(error.to_string())
        }
    }
}

pub(crate) fn offsets(action: &Action) -> Result<(), Failure> {
    let (Action::Show(scope) | Action::Set { scope, .. } | Action::Repair { scope, .. }) = action;
    let config = scope.file.config()?;
    logs::for_person(indicatif::ProgressBar::hidden())?;
    let which = Partitions { topic: scope.topic.clone(), partition: scope.partition };
    runtime::block_on(async {
        let health = Health::new("offsets");
        let open = Offsets::open(&config, scope.pipeline.as_deref(), &health);
        let offsets = first_contact(&health, open).await??;
        let outcomes = match action {
            Action::Show(_) => return crate::print(table(&offsets.show(&which).await?).as_bytes()),
            Action::Set { to, .. } => offsets
                .set(&which, to)
                .await?
                .into_iter()
                .map(|(partition, moved)| (partition, Ok(moved)))
                .collect(),
            Action::Repair { accept, .. } => {
                offsets.repair(&which, if *accept { Repair::Accept } else { Repair::Replay }).await?
            }
        };
        let (mut done, mut failed) = (String::new(), Vec::new());
        for (partition, outcome) in &outcomes {
            match outcome {
                Ok(moved) => done += &format!("{partition}: {}\n", describe(moved)),
                Err(error) => failed.push(error.to_string()),
            }
        }
        crate::print(if outcomes.is_empty() { b"no partition is stopped\n" } else { done.as_bytes() })?;
        if failed.is_empty() { Ok(()) } else { Err(Failure::Other(failed.join("\n"))) }
    })
}

fn describe(moved: &Moved) -> String {
    let from = moved.from.map(|offset| format!(" from {offset}")).unwrap_or_default();
    let replayed = moved.replayed.iter().map(|gap| format!("; {gap} will be read again"));
    let accepted = moved.accepted.iter().map(|gap| format!("; {gap} will stay missing"));
    format!("moved{from} to {}{}", moved.to, String::from_iter(replayed.chain(accepted)))
}

fn table(partitions: &[PartitionOffsets]) -> String {
    let header = ["TOPIC", "PARTITION", "LOG-START", "NEXT", "LOG-END", "LAG", "STATE"].map(str::to_owned);
    let rows = Vec::from_iter(std::iter::once(header).chain(partitions.iter().map(row)));
    let widths =
        Vec::from_iter((0..7).map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0)));
    let mut table = String::new();
    for [cells @ .., state] in &rows {
        for (cell, width) in cells.iter().zip(&widths) {
            let _ = write!(table, "{cell:width$}  ");
        }
        let _ = writeln!(table, "{state}");
    }
    table
}

fn row(PartitionOffsets { partition, log, marker, problem, .. }: &PartitionOffsets) -> [String; 7] {
    let next = marker.as_ref().map(|marker| marker.next_offset);
    let number = |number: Option<u64>| number.map_or("-".into(), |number| number.to_string());
    let state = match (problem, marker) {
        (Some(problem), _) => format!("stopped: {problem}"),
        (None, None) => "not begun".into(),
        (None, Some(marker)) if marker.pending.is_empty() => "ok".into(),
        (None, Some(marker)) => format!("uploads pending: {}", marker.pending.len()),
    };
    let lag = number(next.map(|next| log.end.saturating_sub(next)));
    let (topic, number_in_topic) = (partition.topic.to_string(), partition.partition.to_string());
    [topic, number_in_topic, log.start.to_string(), number(next), log.end.to_string(), lag, state]
}
