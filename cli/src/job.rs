//! `sluicebox cp` and `sluicebox cat`.

use std::io::{self, IsTerminal, Write};
use std::time::Instant;

use indicatif::ProgressBar;
use sluicebox_graphs::{Job, JobConfig, RunError};

use crate::{Failure, logs, memory, progress, runtime};

pub(crate) fn copy(config: JobConfig, quiet: bool) -> Result<(), Failure> {
    let show = Show { bar: !quiet && io::stderr().is_terminal(), summary: !quiet, verb: "delivered" };
    runtime::block_on(async { show.run(config, runtime::stop_signal()?).await })
}

/// Records on a terminal are their own progress, and a signal ends the process as it ends `cat`.
pub(crate) fn print(config: JobConfig, quiet: bool) -> Result<(), Failure> {
    let watched = !quiet && io::stderr().is_terminal() && is_file(io::stdout());
    let show = Show { bar: watched, summary: watched, verb: "printed" };
    runtime::block_on(show.run(config, std::future::pending()))
}

/// What reads from a pipe may write to the terminal, where a bar would garble it.
fn is_file(output: impl std::os::fd::AsFd) -> bool {
    use std::os::unix::fs::FileTypeExt;
    let file = output.as_fd().try_clone_to_owned().map(std::fs::File::from);
    file.is_ok_and(|file| !file.is_terminal() && file.metadata().is_ok_and(|it| !it.file_type().is_fifo()))
}

struct Show {
    bar: bool,
    summary: bool,
    verb: &'static str,
}

impl Show {
    async fn run(&self, config: JobConfig, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        let bar = if self.bar { ProgressBar::no_length() } else { ProgressBar::hidden() };
        logs::for_person(bar.clone())?;
        let (budget, start) = (memory::settle(&config.process), Instant::now());
        let ledger = config.ledger();
        let job = Job::new(config, budget)?.measured(self.bar);
        let progress = job.progress();
        let following = self.bar.then(|| tokio::spawn(progress::follow(bar.clone(), progress.clone())));
        let outcome = job.run(stop).await;
        following.inspect(|task| task.abort());
        bar.finish_and_clear();

        let counters = &progress.counters;
        let began = matches!(outcome, Ok(()) | Err(RunError::Interrupted)) || counters.records_read.get() > 0;
        let has_dead_letters = counters.dead_letters.get() > 0;
        if began && (self.summary || has_dead_letters) {
            let _ = writeln!(io::stderr(), "{}", progress::summary(&progress, self.verb, start.elapsed()));
        }
        if let Some([ledger, work]) = ledger.filter(|_| began && self.summary) {
            let advice = match outcome {
                Ok(()) => "delete both once this copy is not to be run again",
                Err(_) => "run the same command again to go on",
            };
            let _ = writeln!(io::stderr(), "progress is kept in topics `{ledger}` and `{work}`; {advice}");
        }
        outcome?;
        if has_dead_letters { Err(Failure::DeadLetters) } else { Ok(()) }
    }
}
