//! What `backfill`, `audit` and `dead-letters` share.

use std::fmt::Display;
use std::io::{self, Write};

use clap::Args;
use indicatif::{HumanCount, ProgressBar};
use jiff::Timestamp;
use sluicebox_graphs::{Maintenance, Stored};

use crate::file::PipelineFile;
use crate::{Failure, logs, memory};

#[derive(Args)]
pub(crate) struct Pipeline {
    #[command(flatten)]
    file: PipelineFile,
    /// The pipeline, if the file has several into Kafka
    #[arg(long)]
    pipeline: Option<String>,
}

#[derive(Args)]
pub(crate) struct Objects {
    /// s3://bucket/prefix
    url: String,
    /// Only objects written at or after this time, such as 2027-01-02 or 2027-01-02T14:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Only objects written before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl Pipeline {
    /// Warnings go above `bar`.
    pub(crate) fn open(&self, bar: &ProgressBar) -> Result<Maintenance, Failure> {
        let config = self.file.config()?;
        logs::for_person(bar.clone())?;
        Ok(Maintenance::new(&config, self.pipeline.as_deref(), memory::settle(&config.process))?)
    }
}

impl Objects {
    pub(crate) fn stored(&self) -> Result<Stored, Failure> {
        let Self { url, since, until } = self;
        if since.zip(*until).is_some_and(|(since, until)| since >= until) {
            return Err(Failure::Configuration("`--since` must be before `--until`".into()));
        }
        let wrong = |_| Failure::Configuration("the objects must be given as `s3://bucket/prefix`".into());
        Ok(Stored { prefix: url.parse().map_err(wrong)?, since: *since, until: *until })
    }
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    sluicebox_record::parse_time(text).ok_or("expected a time such as 2027-01-02 or 2027-01-02T14:00Z")
}

/// Lines on standard output. The work goes on if nobody reads them.
#[derive(Default)]
pub(crate) struct Lines(Option<Failure>);

impl Lines {
    pub(crate) fn print(&mut self, line: impl Display) {
        if self.0.is_none() {
            self.0 = crate::print(format!("{line}\n").as_bytes()).err();
        }
    }

    pub(crate) fn finish(self) -> Result<(), Failure> {
        self.0.map_or(Ok(()), Err)
    }
}

/// Says `first` on standard error, followed by each count that is not zero.
pub(crate) fn summarise(first: impl Display, counts: &[(u64, &str)]) {
    let rest = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("; {} {what}", HumanCount(*count)));
    let _ = writeln!(io::stderr(), "{first}{}", String::from_iter(rest));
}
