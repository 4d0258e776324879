//! `sluicebox convert`.

use crate::Failure;
use crate::file::{Contents, PipelineFile};

/// A translation that would not run is printed too, since the error may speak of it.
pub(crate) fn convert(file: &PipelineFile) -> Result<(), Failure> {
    let Contents::Connector(connector) = file.read()? else {
        return Err(file.wrong("expected a connector's .properties or .json, with `connector.class`"));
    };
    let mut comments = String::new();
    for (variable, key) in connector.secrets() {
        let advice = format!("set {variable} to the secret from `{}`", key.escape_debug());
        comments += &format!("# Before running this, {advice}.\n");
        file.note(format!("no secret is printed; {advice}"));
    }
    crate::print((comments + connector.toml()).as_bytes())?;
    connector.check_anywhere().map_err(|error| file.wrong(error))
}
