//! The options of the PostgreSQL sink.

use std::num::NonZeroU8;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::values::{At, List};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(crate) struct PostgresSink {
    /// The database, such as `postgres://user@host:5432/shop?sslrootcert=ca.pem`. Unless it is on this machine,
    /// `sslmode` is `verify-full` by default.
    pub(crate) url: At<String>,
    /// The password, if `url` has none. Default: the variable `PGPASSWORD`.
    pub(crate) password: Option<String>,
    /// The table, as `name` or `schema.name`.
    pub(crate) table: At<String>,
    /// The columns that identify a row. With them, a record updates the row that has its key, and a tombstone
    /// deletes it. Default: each record is inserted.
    pub(crate) primary_key: Option<At<List<String>>>,
    /// A column such as a version or a time. A record with a lower value than the stored row's is left out.
    pub(crate) newer_by: Option<At<String>>,
    /// What an update does to a column that the record has no field for. `null` spares those with a default.
    /// Default: `keep`.
    pub(crate) missing_fields: Option<At<MissingFields>>,
    /// Create a missing table from the first records. Default: `false`.
    #[serde(default)]
    pub(crate) create_table: bool,
    /// Add a column for a field that has none. Otherwise its record is a dead letter. Default: as `create_table`.
    pub(crate) add_columns: Option<bool>,
    /// The most connections that a worker opens for this pipeline. Default: `4`.
    pub(crate) connections: Option<NonZeroU8>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum MissingFields {
    Keep,
    Null,
}
