//! `sluicebox audit`.

use clap::Args;
use indicatif::ProgressBar;
use sluicebox_graphs::{Audited, Finding, Fix, State};

use crate::maintenance::{Lines, Objects, Pipeline, summarise};
use crate::progress::plural;
use crate::{Failure, runtime};

pub(crate) const HELP: &str = "Examples:
  sluicebox audit pipeline.toml s3://drops/2027/01/
  sluicebox audit pipeline.toml s3://drops/ --since 2027-01-01 --fix

Each line is a state, an object and a detail, between tabs. The states are missing, unfinished, stopped,
dead-letters and unknown.

Exit status: 0 every object is wholly delivered; 1 failed; 2 wrong usage or configuration; 3 some are not.";

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: Pipeline,
    #[command(flatten)]
    objects: Objects,
    /// Hand the missing and the stopped objects to the running workers
    #[arg(long)]
    fix: bool,
    /// With --fix: also the unknown ones, which something else may have delivered
    #[arg(long, requires = "fix")]
    allow_duplicates: bool,
}

pub(crate) fn audit(
    Arguments { pipeline, objects, fix, allow_duplicates }: &Arguments,
) -> Result<(), Failure> {
    let fix = match (fix, allow_duplicates) {
        (false, _) => Fix::Nothing,
        (true, false) => Fix::Undelivered,
        (true, true) => Fix::UnknownToo,
    };
    let (stored, pipeline, mut lines) =
        (objects.stored()?, pipeline.open(&ProgressBar::hidden())?, Lines::default());
    let audited = runtime::block_on(async {
        Ok(pipeline.audit(&stored, fix, |finding| lines.print(line(&finding))).await?)
    })?;
    report(&audited);
    lines.finish()?;
    if audited.is_clean() { Ok(()) } else { Err(Failure::DeadLetters) }
}

fn line(Finding { object, state }: &Finding) -> String {
    let (state, detail) = match *state {
        State::Missing => ("missing", "no worker has begun it".into()),
        State::Unfinished(records) => {
            ("unfinished", format!("{} delivered so far", plural(records, "record")))
        }
        State::Stopped(cause, records) => ("stopped", format!("{cause} after {}", plural(records, "record"))),
        State::DeadLetters(letters) => ("dead-letters", plural(letters, "dead letter")),
        State::Older => ("unknown", "it is older than the ledger".into()),
        State::Forgotten => ("unknown", "the ledger may have forgotten it".into()),
    };
    format!("{state}\t{object}\t{detail}")
}

fn report(audited: &Audited) {
    let &Audited { missing, older, forgotten, waiting, created, .. } = audited;
    let counts = [
        (missing, "missing"),
        (audited.half_done, "half done"),
        (audited.with_letters, "with dead letters"),
        (older + forgotten, "unknown"),
        (audited.excluded, "excluded"),
        (audited.queued, "queued now"),
    ];
    summarise(format!("{} delivered", plural(audited.delivered, "object")), &counts);
    let note = |text: String| summarise(format!("note: {text}"), &[]);
    if missing + older > 0 && waiting > 0 {
        note(format!("work is still queued (about {waiting}), so what is missing may be on its way"));
    }
    let reach = audited.expired_before.filter(|_| forgotten > 0).or((older > 0).then_some(created));
    if let Some(limit) = reach {
        note(format!(
            "the ledger reaches back only to {limit:.0}, so it cannot tell whether what is older was \
             delivered; `--fix --allow-duplicates` queues that"
        ));
    }
}
