//! Logs on standard error: text on a terminal, otherwise one JSON object a line.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::Failure;

const LEVEL_VARIABLE: &str = "SLUICEBOX_LOG";

pub(crate) fn init() -> Result<(), Failure> {
    let wrong = |_| Failure::Configuration(format!("{LEVEL_VARIABLE} must be error, warn, info or debug"));
    let level =
        std::env::var(LEVEL_VARIABLE).map_or(Ok(Level::INFO), |level| level.parse()).map_err(wrong)?;
    // Libraries stay silent: the SDK logs requests and credentials' details, and repeats each retry.
    let ours = Targets::new().with_target("sluicebox", level);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = if io::stderr().is_terminal() {
        lines.boxed()
    } else {
        lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
    Ok(())
}
