//! The `sluicebox` binary: arguments, signals, logs and the HTTP port.
//!
//! Each command has a module that words its input and its outcome. The work is in `sluicebox-graphs`.

mod arguments;
mod audience;
mod audit;
mod backfill;
mod check;
mod convert;
mod dead_letters;
#[cfg(test)]
mod documented;
mod file;
mod flags;
mod http;
mod job;
mod logs;
mod maintenance;
mod manual;
mod memory;
mod metrics;
mod offsets;
mod panics;
mod progress;
mod recent;
mod run;
mod runtime;
mod status;

use std::io::{self, Write};
use std::process::ExitCode;

use arguments::Command;
use sluicebox_graphs::{ConfigError, JobConfig, RunError};

/// Why the program did not do all that it was asked, which decides its exit status.
enum Failure {
    Other(String),
    Configuration(String),
    /// Or other input that was not delivered. The summary has said so already.
    DeadLetters,
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        Self::Configuration(error.to_string())
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        if error.is_configuration() {
            Self::Configuration(error.to_string())
        } else {
            Self::Other(error.to_string())
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Other(error.to_string())
    }
}

fn main() -> ExitCode {
    panics::exit_with_vital_threads();
    let (status, message) = match execute() {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Other(message)) => (1, message),
        Err(Failure::Configuration(message)) => (2, message),
        Err(Failure::DeadLetters) => return ExitCode::from(3),
    };
    let _ = writeln!(io::stderr(), "error: {message}");
    ExitCode::from(status)
}

fn execute() -> Result<(), Failure> {
    match arguments::read(std::env::args_os()).unwrap_or_else(|error| error.exit()) {
        (Command::Run(file), _) => run::run(&file),
        (Command::Cp { from, to, quiet }, options) => {
            job::copy(JobConfig::copy(&from, &to, &options)?, quiet)
        }
        (Command::Cat { from, envelope, quiet }, options) => {
            job::print(JobConfig::print(&from, envelope, &options)?, quiet)
        }
        (Command::Backfill(arguments), _) => backfill::backfill(&arguments),
        (Command::Audit(arguments), _) => audit::audit(&arguments),
        (Command::DeadLetters { action }, _) => dead_letters::dead_letters(&action),
        (Command::Status { url }, _) => status::status(url.as_deref()),
        (Command::Check { file, offline }, _) => check::check(&file, offline),
        (Command::Offsets { action }, _) => offsets::offsets(&action),
        (Command::Convert(file), _) => convert::convert(&file),
        (Command::Schema, _) => print(format!("{:#}\n", sluicebox_graphs::json_schema()).as_bytes()),
        (Command::Manual { folder }, _) => manual::write(&folder),
        (Command::Completions { shell }, _) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut arguments::command(), "sluicebox", &mut script);
            print(&script)
        }
    }
}

fn print(text: &[u8]) -> Result<(), Failure> {
    match io::stdout().write_all(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
