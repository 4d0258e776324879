//! `sluicebox dead-letters`.

use std::sync::Arc;

use clap::{Args, Subcommand};
use indicatif::ProgressBar;
use sluicebox_graphs::{Letter, LetterFilter, Maintenance, Replayed};
use sluicebox_record::Cause;

use crate::maintenance::{Lines, Pipeline, summarise};
use crate::progress::plural;
use crate::{Failure, runtime};

pub(crate) const HELP: &str = "Examples:
  sluicebox dead-letters list pipeline.toml
  sluicebox dead-letters list pipeline.toml --object s3://drops/2027/01/ --json
  sluicebox dead-letters replay pipeline.toml --cause record-too-large --dry-run

A replay reads the objects again with the file's present settings, and sends only what had failed, once.

Exit status: 0 done; 1 failed or interrupted; 2 wrong usage or configuration; 3 a replay has left or written \
dead letters.";

#[derive(Subcommand)]
pub(crate) enum Action {
    /// Print the dead letters that have not been replayed
    #[command(after_help = HELP)]
    List {
        #[command(flatten)]
        scope: Scope,
        /// Print each as it is stored, with its bytes
        #[arg(long)]
        json: bool,
    },
    /// Send what they stand for, with the present settings
    #[command(after_help = HELP)]
    Replay {
        #[command(flatten)]
        scope: Scope,
        /// Print the letters that would be replayed, and send nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub(crate) struct Scope {
    #[command(flatten)]
    pipeline: Pipeline,
    /// Only letters of this object or folder: a key or an s3:// URL
    #[arg(long)]
    object: Option<String>,
    /// Only letters with one of these causes
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    cause: Vec<Cause>,
}

pub(crate) fn dead_letters(action: &Action) -> Result<(), Failure> {
    let (Action::List { scope, .. } | Action::Replay { scope, .. }) = action;
    let pipeline = scope.pipeline.open(&ProgressBar::hidden())?;
    let filter = LetterFilter { object: scope.object.clone(), causes: scope.cause.clone() };
    runtime::block_on(async {
        match *action {
            Action::List { json, .. } => list(&pipeline, &filter, json).await,
            Action::Replay { dry_run: true, .. } => rehearse(&pipeline, &filter).await,
            Action::Replay { dry_run: false, .. } => replay(&pipeline, &filter).await,
        }
    })
}

fn line(Letter { letter, .. }: &Letter) -> String {
    format!("{:.0} {letter}", letter.time)
}

async fn list(pipeline: &Maintenance, filter: &LetterFilter, json: bool) -> Result<(), Failure> {
    let mut lines = Lines::default();
    let show = |letter: Letter| {
        if json { lines.print(String::from_utf8_lossy(&letter.json)) } else { lines.print(line(&letter)) }
    };
    let count = pipeline.dead_letters(filter, show).await?;
    summarise(
        plural(count.open, "dead letter"),
        &[(count.replayed, "replayed before"), (count.foreign, "not of this pipeline")],
    );
    lines.finish()
}

async fn rehearse(pipeline: &Maintenance, filter: &LetterFilter) -> Result<(), Failure> {
    let (mut lines, mut left) = (Lines::default(), 0);
    let show = |letter: Letter| match letter.obstacle() {
        None => lines.print(line(&letter)),
        Some(why) => {
            left += 1;
            tracing::warn!("{}; this letter would stay, because {why}", letter.letter);
        }
    };
    let count = pipeline.dead_letters(filter, show).await?;
    summarise(
        format!("{} would be replayed", plural(count.open - left, "dead letter")),
        &[(left, "would stay")],
    );
    lines.finish()
}

async fn replay(pipeline: &Maintenance, filter: &LetterFilter) -> Result<(), Failure> {
    let tally = Arc::<Replayed>::default();
    let outcome = pipeline.replay(filter, &tally, runtime::stop_signal()?).await;
    let [letters, records, failed, left] =
        [&tally.letters, &tally.records, &tally.failed, &tally.left].map(|it| it.get());
    if outcome.is_ok() || letters + records > 0 {
        summarise(
            format!("{} replayed; {} delivered", plural(letters, "dead letter"), plural(records, "record")),
            &[
                (failed, "failed again"),
                (tally.handed_over.get(), "handed to the workers"),
                (left, "left as before"),
            ],
        );
    }
    outcome?;
    if failed + left > 0 { Err(Failure::DeadLetters) } else { Ok(()) }
}
