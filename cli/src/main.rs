//! The `sluicebox` binary: arguments, signals, logs and the HTTP port.

mod http;
mod logs;
mod memory;
mod run;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Moves data between S3 and Kafka.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 a clean stop, 1 failed, 2 wrong usage or configuration.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the pipelines of a file until SIGTERM or Ctrl-C, then drain them
    Run {
        /// The pipeline file, in TOML
        file: PathBuf,
    },
}

/// Why the program stops short, which decides its exit status.
enum Failure {
    Configuration(String),
    Other(String),
}

fn main() -> ExitCode {
    let Command::Run { file } = Arguments::parse().command;
    let (status, message) = match run::run(&file) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::Other(message)) => (1, message),
        Err(Failure::Configuration(message)) => (2, message),
    };
    eprintln!("error: {message}");
    ExitCode::from(status)
}
