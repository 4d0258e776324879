//! Avro.

use crate::reader::{Limit, Records};

pub(crate) fn reader(_: Limit, _keep_original: bool) -> Records {
    todo!()
}

/// Whether `text` is a valid Avro schema.
pub fn check_avro_schema(text: &str) -> Result<(), crate::InvalidSetting> {
    let parsed = apache_avro::Schema::parse_str(text);
    parsed.map(drop).map_err(|error| crate::InvalidSetting(format!("not a valid Avro schema: {error}")))
}
