//! The commands. The flags that stand for options come from `flags`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};
use clap_complete::Shell;
use sluicebox_graphs::Argument;

use crate::file::PipelineFile;
use crate::flags::Flags;

const STATUS: &str = "Exit status: 0 all delivered, or a clean stop; 1 failed; 2 wrong usage or configuration; \
3 finished with dead letters.";

const RUN_EXAMPLES: &str = "Examples:
  sluicebox run pipeline.toml
  sluicebox run s3-sink.properties --worker connect.properties
  SLUICEBOX_LOG=debug sluicebox run pipeline.toml";

const CP_EXAMPLES: &str = "Examples:
  sluicebox cp s3://drops/2027/01/ kafka://localhost:9092/logs
  sluicebox cp s3://drops/2026/ kafka://localhost:9092/logs --delivery exactly-once
  sluicebox cp orders.csv kafka://localhost:9092/orders --key value.id --validate object
  sluicebox cp s3://trail/AWSLogs/ kafka://localhost:9092/trail --format cloudtrail --provenance
  sluicebox cp exports/ kafka://localhost:9092/rows --include '*.parquet' --encode avro \\
    --set schema_registry.url=http://localhost:8081
  sluicebox cp kafka://localhost:9092/logs s3://lake/raw --format parquet --partition-by value.region,time:hour
  sluicebox cp kafka://localhost:9092/orders s3://backup/prod --envelope
  sluicebox cp s3://backup/prod kafka://localhost:9092/orders --envelope --topic orders --until 2027-01-02T14:00Z";

const CAT_EXAMPLES: &str = "Examples:
  sluicebox cat s3://drops/2027/01/02/ | head
  sluicebox cat orders.csv --encoding windows-1252
  sluicebox cat s3://lb-logs/AWSLogs/ --format alb --where 'value.elb_status_code >= 500'
  sluicebox cat orders.xml --start-tag '<order>' --end-tag '</order>' --envelope
  sluicebox cat kinesis://app-logs --format cloudwatch-logs --start 2027-01-02T14:00Z
  sluicebox cat kafka://localhost:9092/orders --start 2027-01-02 --envelope";

const OFFSETS_EXAMPLES: &str = "Examples:
  sluicebox offsets show pipeline.toml
  sluicebox offsets set pipeline.toml --topic logs --partition 3 --to 2027-01-02T14:00Z
  sluicebox offsets repair pipeline.toml --replay";

/// Moves data between S3 and Kafka.
#[derive(Parser)]
#[command(name = "sluicebox", version, after_help = STATUS)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the pipelines of a file until SIGTERM or Ctrl-C, then drain them
    #[command(after_help = RUN_EXAMPLES)]
    Run(PipelineFile),
    /// Probe all that a file's pipelines use, consuming nothing, and print the permissions that they need
    #[command(after_help = crate::check::EXAMPLES)]
    Check {
        #[command(flatten)]
        file: PipelineFile,
        /// Only validate the file and print the permissions
        #[arg(long)]
        offline: bool,
    },
    /// Copy the records at FROM to TO, then exit
    #[command(after_help = format!("{CP_EXAMPLES}\n\n{STATUS}"))]
    Cp {
        /// s3://bucket/prefix, kafka://host:port/topic, kinesis://stream, a file, a folder, or - for standard input
        #[arg(value_hint = ValueHint::AnyPath)]
        from: String,
        /// kafka://host:port/topic; or, from Kafka, s3://bucket/prefix, a folder or postgres://user@host/database
        to: String,
        /// Show no progress and no summary
        #[arg(short, long)]
        quiet: bool,
    },
    /// Print the records at FROM, one a line
    #[command(after_help = format!("{CAT_EXAMPLES}\n\n{STATUS}"))]
    Cat {
        /// s3://bucket/prefix, kafka://host:port/topic, kinesis://stream, a file, a folder, or - for standard input
        #[arg(value_hint = ValueHint::AnyPath)]
        from: String,
        /// Print each record as JSON, with its key, headers and position
        #[arg(long)]
        envelope: bool,
        /// Show no progress and no summary
        #[arg(short, long)]
        quiet: bool,
    },
    /// Hand objects that exist already to a pipeline's running workers, behind live traffic
    #[command(after_help = crate::backfill::HELP)]
    Backfill(crate::backfill::Arguments),
    /// Compare a bucket with the ledger of a pipeline that delivers exactly once
    #[command(after_help = crate::audit::HELP)]
    Audit(crate::audit::Arguments),
    /// List or replay the dead letters of a pipeline into Kafka
    #[command(after_help = crate::dead_letters::HELP)]
    DeadLetters {
        #[command(subcommand)]
        action: crate::dead_letters::Action,
    },
    /// Show what a running worker is doing and waiting for
    #[command(after_help = crate::status::HELP)]
    Status {
        /// The worker's `http` address [default: 127.0.0.1:9464]
        url: Option<String>,
    },
    /// Show, set or repair the positions of a pipeline from Kafka to files
    #[command(after_help = OFFSETS_EXAMPLES)]
    Offsets {
        #[command(subcommand)]
        action: crate::offsets::Action,
    },
    /// Print the TOML that a file of the Lenses S3 connector stands for
    #[command(
        after_help = "Example:\n  sluicebox convert s3-sink.json --worker connect.properties > pipeline.toml"
    )]
    Convert(PipelineFile),
    /// Print the JSON Schema of the pipeline file, for editors
    Schema,
    /// Print a shell's completions
    #[command(after_help = "Example:\n  source <(sluicebox completions bash)")]
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a man page for each command into a folder
    #[command(after_help = "Example:\n  sluicebox manual ~/.local/share/man/man1")]
    Manual {
        /// The folder, which is created if it is missing
        folder: PathBuf,
    },
}

pub(crate) fn command() -> clap::Command {
    with_flags(&Flags::new())
}

fn with_flags(flags: &Flags) -> clap::Command {
    Arguments::command().mut_subcommands(|command| flags.add_to(command))
}

/// The command that `words` give, and the options that its flags set.
pub(crate) fn read(
    words: impl IntoIterator<Item = impl Into<OsString> + Clone>,
) -> Result<(Command, Vec<Argument>), clap::Error> {
    let flags = Flags::new();
    let matches = with_flags(&flags).try_get_matches_from(words)?;
    let options = matches.subcommand().map(|(name, matches)| flags.read(name, matches));
    Ok((Arguments::from_arg_matches(&matches)?.command, options.unwrap_or_default()))
}
