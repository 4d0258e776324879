//! `sluicebox run`.

use std::env;
use std::net::SocketAddr;

use sluicebox_graphs::{RunError, Worker};

use crate::file::PipelineFile;
use crate::{Failure, http, logs, memory, runtime};

/// Where to listen if the file does not say. The container image sets it.
fn http_from_environment() -> Result<Option<SocketAddr>, Failure> {
    let Ok(text) = env::var("SLUICEBOX_HTTP") else { return Ok(None) };
    let wrong = |_| format!("SLUICEBOX_HTTP is {text:?}, which is no address such as 0.0.0.0:9464");
    text.parse().map(Some).map_err(wrong).map_err(Failure::Configuration)
}

pub(crate) fn run(file: &PipelineFile) -> Result<(), Failure> {
    let recent = logs::for_worker()?;
    let config = file.config()?;
    let budget = memory::settle(&config.process);

    let stopped = |error: RunError| if error.is_configuration() { file.wrong(error) } else { error.into() };
    runtime::block_on(async {
        let (stop, address) = (runtime::stop_signal()?, config.http.or(http_from_environment()?));
        let is_public = config.http_public;
        let worker = Worker::new(config, budget).map_err(stopped)?;
        http::serve(address, is_public, worker.monitor(), recent).await?;
        worker.run(stop).await.map_err(stopped)
    })
}
