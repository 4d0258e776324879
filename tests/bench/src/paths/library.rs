//! A user's program on the crates' public parts. It is this program, started again, so that its CPU
//! time and memory are its own.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use sluicebox_engine::{BoxError, Materializer, Sink, Source};
use sluicebox_formats::{Format, ShapeOptions, Shaper, records};
use sluicebox_record::{Budget, Decoded, MIB};

use super::{Case, cases};

const CASE_VARIABLE: &str = "SLUICEBOX_BENCH_LIBRARY_CASE";

/// A command that prints the records of the files in `folder`.
pub fn command(case: &Case, folder: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.env(CASE_VARIABLE, case.to_string()).arg(folder);
    Ok(command)
}

/// Does the work of [`command`], if this process was started by it.
pub fn serve_if_asked() -> Option<Result<()>> {
    let (name, folder) = (std::env::var(CASE_VARIABLE).ok()?, std::env::args_os().nth(1)?);
    let case = cases::ALL.iter().find(|case| case.to_string() == name).context("no such path");
    Some(case.and_then(|case| print(case, folder.as_ref()).map_err(|error| anyhow!(error))))
}

fn print(case: &Case, folder: &Path) -> Result<(), BoxError> {
    let (shaper, settings) = (shaper(case)?, Arc::new(Format::Auto.into()));
    let (budget, files) =
        (Budget::new(256 * MIB), sluicebox_file::list(folder).collect::<io::Result<Vec<_>>>()?);
    let batches = Source::from_iter(files).flat_map_concat(move |file| {
        let (object, shaper) = (file.object(), shaper.clone());
        let read = file.source().via(records(&object.key, &settings, None, &budget.decoding.account()));
        read.map_concat(move |batch| match &shaper {
            Some(shaper) => shaper.apply(batch, &object),
            None => vec![batch],
        })
    });
    let mut text = Vec::new();
    let printed = batches.try_map(|batch: Decoded| batch).try_map(move |batch| {
        text.clear();
        for record in batch.records() {
            text.extend_from_slice(record);
            text.push(b'\n');
        }
        io::stdout().write_all(&text)
    });
    let materializer = Materializer::new("library", 1)?;
    Ok(sluicebox_harness::block_on(printed.run_with(Sink::ignore(), &materializer))?)
}

fn shaper(case: &Case) -> Result<Option<Shaper>, BoxError> {
    let mut options = ShapeOptions::default();
    for (_, name, value) in case.settings() {
        match name {
            "where" => options.condition = Some(value.parse()?),
            "select" => options.select = value.split(',').map(str::parse).collect::<Result<_, _>>()?,
            _ => return Err(format!("the program does not set `{name}`").into()),
        }
    }
    Ok(Shaper::new(options)?)
}
