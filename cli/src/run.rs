//! `sluicebox run`.

use sluicebox_graphs::{RunError, Worker};

use crate::file::PipelineFile;
use crate::{Failure, http, logs, memory, runtime};

pub(crate) fn run(file: &PipelineFile) -> Result<(), Failure> {
    let recent = logs::for_worker()?;
    let config = file.config()?;
    let budget = memory::settle(&config.process);

    let stopped = |error: RunError| if error.is_configuration() { file.wrong(error) } else { error.into() };
    runtime::block_on(async {
        let (stop, address) = (runtime::stop_signal()?, config.http);
        let worker = Worker::new(config, budget).map_err(stopped)?;
        http::serve(address, worker.monitor(), recent).await?;
        worker.run(stop).await.map_err(stopped)
    })
}
