//! `sluicebox run`.

use std::fmt::Display;
use std::path::Path;
use std::{env, fs, io, process};

use sluicebox_graphs::{Config, RunError, Worker};
use tokio::signal::unix::{SignalKind, signal};

use crate::{Failure, http, logs, memory};

pub(crate) fn run(file: &Path) -> Result<(), Failure> {
    let wrong = |problem: &dyn Display| Failure::Configuration(format!("{}: {problem}", file.display()));
    let text = fs::read_to_string(file).map_err(|error| wrong(&error))?;
    let config = Config::parse(&text, |name| env::var(name).ok()).map_err(|error| wrong(&error))?;
    logs::init()?;
    let budget = config.memory_within(memory::container_limit());
    memory::fit_allocator_to(budget);

    let failed = |error: io::Error| Failure::Other(error.to_string());
    let stopped = |error: RunError| {
        if error.is_configuration() { wrong(&error) } else { Failure::Other(error.to_string()) }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let outcome = runtime.block_on(async {
        let (stop, address) = (stop_signal().map_err(failed)?, config.http);
        let worker = Worker::new(config, budget).map_err(stopped)?;
        http::serve(address, worker.readiness()).await?;
        worker.run(stop).await.map_err(stopped)
    });
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Ready at the first SIGTERM or Ctrl-C. Ctrl-C after that ends the process without waiting.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tokio::spawn(async move {
            interrupt.recv().await;
            tracing::warn!("interrupted; unfinished messages will reappear in the queue");
            process::exit(1)
        });
    })
}
