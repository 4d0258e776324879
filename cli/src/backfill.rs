//! `sluicebox backfill`.

use std::env;
use std::io::{self, IsTerminal};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use sluicebox_graphs::{Backfill, Backfilled};

use crate::maintenance::{Lines, Objects, Pipeline, summarise};
use crate::progress::plural;
use crate::{Failure, runtime};

pub(crate) const HELP: &str = "Examples:
  sluicebox backfill pipeline.toml s3://drops/2026/ --dry-run
  sluicebox backfill pipeline.toml s3://drops/ --since 2026-12-01 --until 2027-01-01 --rate 200

After an interruption, run the same command again. Under exactly-once no object is delivered twice. Under
at-least-once a backfill that has finished queues everything again if it is repeated.

Exit status: 0 all queued; 1 failed or interrupted; 2 wrong usage or configuration; 3 some objects were left \
out because the ledger may have forgotten them.";

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: Pipeline,
    #[command(flatten)]
    objects: Objects,
    /// Queue at most so many objects a second
    #[arg(long, value_name = "N")]
    rate: Option<NonZeroU32>,
    /// Print the objects that would be queued, and queue none
    #[arg(long)]
    dry_run: bool,
    /// Also queue objects so old that the ledger may have forgotten delivering them
    #[arg(long)]
    allow_duplicates: bool,
}

pub(crate) fn backfill(arguments: &Arguments) -> Result<(), Failure> {
    let &Arguments { rate, dry_run, allow_duplicates, .. } = arguments;
    let backfill = Backfill {
        stored: arguments.objects.stored()?,
        rate,
        dry_run,
        allow_duplicates,
        state: state_folder(),
    };
    let bar =
        if io::stderr().is_terminal() && !dry_run { ProgressBar::no_length() } else { ProgressBar::hidden() };
    bar.set_style(
        ProgressStyle::with_template("{spinner} {human_pos} queued, {per_sec:0}")
            .expect("the template is valid"),
    );
    let (pipeline, tally, mut lines) =
        (arguments.pipeline.open(&bar)?, Arc::<Backfilled>::default(), Lines::default());
    let outcome = runtime::block_on(async {
        let stop = runtime::stop_signal()?;
        let work = pipeline
            .backfill(&backfill, &tally, |object| if dry_run { lines.print(&object.id) } else { bar.inc(1) });
        tokio::select! {
            outcome = work => Ok(outcome?),
            () = stop => Err(Failure::Other("interrupted; run the same command again to go on".into())),
        }
    });
    bar.finish_and_clear();
    if outcome.is_ok() || tally.queued.get() > 0 {
        let (objects, bytes) = (plural(tally.queued.get(), "object"), HumanBytes(tally.bytes.get()));
        let known = if pipeline.is_exactly_once() {
            "delivered or begun already"
        } else {
            "queued by an earlier run"
        };
        let forgotten = "left out, which the ledger may have forgotten (`--allow-duplicates` queues them)";
        summarise(
            format!("{objects} ({bytes}) {}queued", if dry_run { "would be " } else { "" }),
            &[
                (tally.known.get(), known),
                (tally.excluded.get(), "excluded"),
                (tally.forgotten.get(), forgotten),
            ],
        );
    }
    outcome.and(lines.finish())?;
    if tally.forgotten.get() > 0 { Err(Failure::DeadLetters) } else { Ok(()) }
}

fn state_folder() -> PathBuf {
    let chosen = env::var_os("XDG_STATE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let home = || env::home_dir().filter(|home| home.is_dir()).map(|home| home.join(".local/state"));
    chosen.or_else(home).unwrap_or_else(env::temp_dir).join("sluicebox")
}
