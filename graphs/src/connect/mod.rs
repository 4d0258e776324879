//! The files of the Lenses S3 connector, translated to TOML. Nothing here outlives the start.

mod client;
mod converters;
mod document;
mod files;
mod kcql;
mod options;
mod references;
mod remark;
mod sink;
mod source;
mod text;
mod translate;

use std::collections::BTreeMap;
use std::path::Path;

use document::Rendered;
pub use files::read_settings;
pub use references::look_up;
pub(crate) use references::not_found;
pub use remark::Remark;
use text::Text;

use crate::{Config, ConfigError};

const KCQL: &str = "connect.s3.kcql";
/// It gives the brokers of a file that names none.
const BROKERS: &str = "KAFKA_BROKERS";

/// The files that describe a connector, each as properties or as JSON.
#[derive(Clone, Copy)]
pub struct ConnectorFiles<'a> {
    /// The connector's own.
    pub connector: &'a str,
    /// The Connect worker's, for brokers, security and converters.
    pub worker: Option<&'a str>,
}

/// A connector file, translated.
pub struct Connector {
    rendered: Rendered,
    notices: Vec<Remark>,
    secrets: BTreeMap<String, Text>,
}

impl Connector {
    /// Whether the file at `path`, which holds `text`, is a connector's and not TOML.
    pub fn recognises(path: &Path, text: &str) -> bool {
        let is_telling =
            |line: &str| ["connector.class", KCQL].iter().any(|key| line.trim().starts_with(key));
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => false,
            Some("properties" | "json") => true,
            _ => text.trim_start().starts_with('{') || text.lines().any(is_telling),
        }
    }

    /// `variable` gives the values of references, as [`look_up`] does. One without a value is an error
    /// only where the translation depends on it.
    pub fn translate(
        files: ConnectorFiles<'_>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Remark> {
        let (document, mut notes) = translate::translate(files, &variable)?;
        if !notes.idle.is_empty() {
            let names = Vec::from_iter(notes.idle).join("`, `");
            notes.notices.push(Remark::whole(format!("these have no effect in Sluicebox: `{names}`")));
        }
        Ok(Self { rendered: document.render(), notices: notes.notices, secrets: notes.secrets })
    }

    /// The pipeline file. References are still references, and no secret is in it.
    pub fn toml(&self) -> &str {
        &self.rendered.text
    }

    /// What is ignored, and what will not be as it was under Lenses.
    pub fn notices(&self) -> &[Remark] {
        &self.notices
    }

    /// The variables that [`toml`](Self::toml) has in place of secrets, and the key that held each.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &str)> {
        self.secrets.iter().map(|(variable, text)| (variable.as_str(), text.key()))
    }

    /// Reads [`toml`](Self::toml) with the secrets in their places. An error names the connector's key.
    pub fn config(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Config, Remark> {
        self.rendered.origins.iter().flatten().try_for_each(|origin| origin.plain().map(drop))?;
        self.parse(variable).map_err(|error| self.blame(&error))
    }

    /// As [`config`](Self::config), on a machine that may lack the variables and files.
    pub fn check_anywhere(&self) -> Result<(), Remark> {
        let Err(error) = self.parse(|_| Some("value".into())) else { return Ok(()) };
        let is_local = |origin: &Text| origin.template().contains("${") || origin.key().contains("ssl.");
        let is_secret = |origin: &Text| self.secrets.values().any(|secret| secret.key() == origin.key());
        match self.origin(&error) {
            Some(origin) if !is_local(origin) && !is_secret(origin) => Err(self.blame(&error)),
            None if !self.toml().replace(&format!("${{{BROKERS}}}"), "").contains("${") => {
                Err(self.blame(&error))
            }
            _ => Ok(()),
        }
    }

    fn parse(&self, variable: impl Fn(&str) -> Option<String>) -> Result<Config, ConfigError> {
        let secret = |name: &str| self.secrets.get(name).map(|secret| secret.raw().to_owned());
        Config::parse(self.toml(), |name| secret(name).or_else(|| variable(name)))
    }

    fn origin(&self, error: &ConfigError) -> Option<&Text> {
        if let Some(line) = error.line() {
            return self.rendered.origins.get(line - 1)?.as_ref();
        }
        // An error about a whole sink has no line, but may quote the value at fault.
        let (_, cause) = error.message().split_once("`: ")?;
        self.rendered.origins.iter().flatten().find(|it| cause.starts_with(&format!("`{}` is", it.raw())))
    }

    fn blame(&self, error: &ConfigError) -> Remark {
        let whole = || Remark::whole(format!("as `sluicebox convert` translates it, {}", error.message()));
        self.origin(error).map_or_else(whole, |origin| origin.remark(error.message()))
    }
}
