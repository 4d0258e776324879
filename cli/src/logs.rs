//! Logs on standard error.

use std::io::{self, IsTerminal, Write};

use indicatif::ProgressBar;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::Failure;
use crate::recent::Recent;

const LEVEL_VARIABLE: &str = "SLUICEBOX_LOG";
const TARGET: &str = "sluicebox";

/// Text on a terminal, otherwise one JSON object a line. Warnings are also kept, whatever the level.
pub(crate) fn for_worker() -> Result<Recent, Failure> {
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = if io::stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
    };
    let recent = Recent::default();
    let kept = recent.clone().with_filter(Targets::new().with_target(TARGET, Level::WARN));
    tracing_subscriber::registry().with(lines.with_filter(ours(Level::INFO)?)).with(kept).init();
    Ok(recent)
}

/// Warnings as plain lines, above `bar`.
pub(crate) fn for_person(bar: ProgressBar) -> Result<(), Failure> {
    let lines = tracing_subscriber::fmt::layer().with_writer(move || Above(bar.clone()));
    let lines =
        lines.with_target(false).with_level(false).with_ansi(false).without_time().log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(ours(Level::WARN)?).init();
    Ok(())
}

/// Libraries stay silent: the SDK logs requests and credentials' details, and repeats each retry.
fn ours(default: Level) -> Result<Targets, Failure> {
    let wrong = |_| Failure::Configuration(format!("{LEVEL_VARIABLE} must be error, warn, info or debug"));
    let level = std::env::var(LEVEL_VARIABLE).map_or(Ok(default), |level| level.parse()).map_err(wrong)?;
    Ok(Targets::new().with_target(TARGET, level))
}

struct Above(ProgressBar);

impl Write for Above {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
