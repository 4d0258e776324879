//! The file that a command is given: TOML, or a connector's with its worker's.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use sluicebox_graphs::{Config, Connector, ConnectorFiles, look_up, read_settings};

use crate::Failure;

#[derive(Args)]
pub(crate) struct PipelineFile {
    /// The pipeline file, in TOML; or the .properties or .json of a Lenses S3 connector
    #[arg(value_name = "FILE")]
    pub(crate) path: PathBuf,
    /// For a connector: the Connect worker's properties, with its brokers, security and converters
    #[arg(long, value_name = "FILE")]
    worker: Option<PathBuf>,
}

pub(crate) enum Contents {
    Toml(String),
    Connector(Connector),
}

impl PipelineFile {
    pub(crate) fn config(&self) -> Result<Config, Failure> {
        match self.read()? {
            Contents::Toml(text) => Config::parse(&text, look_up).map_err(|error| self.wrong(error)),
            Contents::Connector(connector) => connector.config(look_up).map_err(|error| self.wrong(error)),
        }
    }

    /// Tells a connector's notices on the way.
    pub(crate) fn read(&self) -> Result<Contents, Failure> {
        let read = |path: &Path| read_settings(path).map_err(|error| wrong(path, error));
        let (text, worker) = (read(&self.path)?, self.worker.as_deref().map(read).transpose()?);
        if !Connector::recognises(&self.path, &text) {
            let idle = || self.wrong("`--worker` is for a connector's file, and this is TOML");
            return if worker.is_some() { Err(idle()) } else { Ok(Contents::Toml(text)) };
        }
        let files = ConnectorFiles { connector: &text, worker: worker.as_deref() };
        let connector = Connector::translate(files, look_up).map_err(|error| self.wrong(error))?;
        connector.notices().iter().for_each(|notice| self.note(notice));
        Ok(Contents::Connector(connector))
    }

    /// In the log, if there is one.
    pub(crate) fn note(&self, notice: impl Display) {
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::warn!(file = %self.path.display(), "{notice}");
        } else {
            let _ = writeln!(io::stderr(), "note: {}: {notice}", self.path.display());
        }
    }

    pub(crate) fn wrong(&self, problem: impl Display) -> Failure {
        wrong(&self.path, problem)
    }
}

fn wrong(path: &Path, problem: impl Display) -> Failure {
    Failure::Configuration(format!("{}: {problem:#}", path.display()))
}
