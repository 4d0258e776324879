//! `sluicebox run`.

use std::fmt::Display;
use std::path::Path;
use std::{env, fs};

use sluicebox_graphs::{Config, RunError, Worker};

use crate::{Failure, http, logs, memory, runtime};

fn wrong(file: &Path, problem: impl Display) -> Failure {
    Failure::Configuration(format!("{}: {problem}", file.display()))
}

pub(crate) fn read_config(file: &Path) -> Result<Config, Failure> {
    let text = fs::read_to_string(file).map_err(|error| wrong(file, error))?;
    Config::parse(&text, |name| env::var(name).ok()).map_err(|error| wrong(file, error))
}

pub(crate) fn run(file: &Path) -> Result<(), Failure> {
    let config = read_config(file)?;
    let recent = logs::for_worker()?;
    let budget = memory::settle(&config.process);

    let stopped = |error: RunError| if error.is_configuration() { wrong(file, error) } else { error.into() };
    runtime::block_on(async {
        let (stop, address) = (runtime::stop_signal()?, config.http);
        let worker = Worker::new(config, budget).map_err(stopped)?;
        http::serve(address, worker.monitor(), recent).await?;
        worker.run(stop).await.map_err(stopped)
    })
}
